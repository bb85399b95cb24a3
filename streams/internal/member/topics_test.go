package member_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
)

func joining(i *instance) {
	table := streams.TableFrom(i.App, "other", streams.String(), streams.String())
	streams.JoinTable(i.from("in"), table, "join", streams.String(), func(_, a, b string) (string, error) { return a + b, nil }).To("out")
}

func TestMistakesAreReportedAtTheStart(t *testing.T) {
	r := newRig(t)
	r.create(2, "in", "out")
	r.create(3, "other")
	r.start(joining).fails("other has 3")
	r.start(func(i *instance) { i.from("in").To("absent") }).fails("topic absent does not exist")
	r.start(copying, func(c *streams.Config) { c.CommitInterval = time.Hour }).fails("Config.CommitInterval")
	r.start(copying, func(c *streams.Config) { c.SessionTimeout = 45 * time.Minute }).fails("group.max.session.timeout.ms")
	r.start(copying, func(c *streams.Config) { c.SessionTimeout = 2 * time.Hour }).fails("transaction.max.timeout.ms")
	for _, opt := range []kgo.Opt{kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"), kgo.TransactionalID("t"), kgo.DisableIdempotentWrite()} {
		r.start(copying, func(c *streams.Config) { c.Client = []kgo.Opt{opt} }).fails("Config.Client")
	}
	r.create(2, changelog)
	r.start(counting).fails("set that to compact")
}

func TestABrokerThatIsDownAtTheStartIsAnError(t *testing.T) {
	r := newRig(t)
	r.stop()
	_, port, err := net.SplitHostPort(r.addr())
	r.must(err)
	r.start(copying).fails(port)
}

func (r *rig) grow(topic string, partitions int) {
	r.Helper()
	grown, err := r.admin.UpdatePartitions(r.ctx, partitions, topic)
	r.must(err)
	r.must(grown.Error())
}

func TestAGrownInputIsReadIfItsStateIsRepartitioned(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out")
	app := r.start(byInitial)
	r.write("in", alphabet)
	app.processes(26)
	r.grow("in", 3)
	app.runs(4)
	r.must(r.connect().ProduceSync(r.ctx, records("in", alphabet)...).FirstErr())
	r.drained("in", repartition)
	r.wantCounted(strings.Repeat(alphabet, 2))
}

func TestAChangedTopicStopsTheApplication(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*rig){
		"keys have moved away from their state": func(r *rig) { r.grow("in", 2) },
		"topic out was deleted":                 func(r *rig) { r.delete("out") },
		"topic in was deleted and created again": func(r *rig) {
			r.delete("in")
			r.create(1, "in")
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.create(1, "in", "out")
			app := r.start(counting)
			r.write("in", "a")
			app.processes(1)
			change(r)
			app.fails(want)
		})
	}
}

func TestWhatWasLostBetweenRunsIsNotSkipped(t *testing.T) {
	t.Parallel()
	for want, lose := range map[string]func(*rig){
		"state was committed up to 1": func(r *rig) { r.delete(changelog) },
		"would be applied to it again": func(r *rig) {
			_, err := r.admin.DeleteGroup(r.ctx, appID) // As when its offsets expire.
			r.must(err)
		},
		"records from 1 on were deleted before they were processed": func(r *rig) {
			_, err := r.admin.DeleteRecords(r.ctx, kadm.OffsetsList{{Topic: "in", At: 2}}.Offsets())
			r.must(err)
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.create(1, "in", "out")
			app := r.start(counting)
			r.write("in", "a")
			app.processes(1)
			app.stop()
			r.write("in", "a a")
			lose(r)
			r.start(counting).fails(want)
			r.wantCounted("a")
		})
	}
}
