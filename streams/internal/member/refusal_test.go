package member_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
)

func TestAResultThatTheBrokerWouldRefuseIsABadRecord(t *testing.T) {
	t.Parallel()
	for setting, c := range map[string]struct {
		value string
		bad   kgo.Record
	}{
		"cleanup.policy":                  {"compact,delete", kgo.Record{}},
		"message.timestamp.after.max.ms":  {"3600000", kgo.Record{Key: []byte("k"), Timestamp: time.Now().Add(2 * time.Hour)}},
		"message.timestamp.before.max.ms": {"3600000", kgo.Record{Key: []byte("k"), Timestamp: time.Now().Add(-2 * time.Hour)}},
	} {
		t.Run(setting, func(t *testing.T) {
			r := newRig(t)
			limits := map[string]*string{"message.timestamp.after.max.ms": new("3600000"), "message.timestamp.before.max.ms": new("3600000")}
			for topic, settings := range map[string]map[string]*string{
				"in":      {"message.timestamp.after.max.ms": new("86400000")},
				"out":     {setting: &c.value},
				"dead":    limits,
				"stamped": {"message.timestamp.type": new("LogAppendTime"), "message.timestamp.before.max.ms": new("0")},
			} {
				_, err := r.admin.CreateTopic(r.ctx, 1, 1, settings, topic)
				r.must(err)
			}
			r.write("in", "a")
			c.bad.Topic, c.bad.Value = "in", []byte("bad")
			r.must(r.client.ProduceSync(r.ctx, &c.bad).FirstErr())
			r.write("in", "b")
			build := func(i *instance) {
				i.from("in").To("stamped")
				copying(i)
			}

			app := r.start(build)
			app.fails(setting)
			if bad, ok := errors.AsType[*streams.RecordError](app.err); !ok || bad.Topic != "in" || bad.Offset != 1 || bad.Step != "To(out)" {
				t.Fatalf("Run returned %v", app.err)
			}
			r.start(build, deadLetters)
			r.drained("in")
			r.wantValues("out", "a b")
			r.wantValues("dead", "bad")
			r.wantValues("stamped", "a bad b")
		})
	}
}
