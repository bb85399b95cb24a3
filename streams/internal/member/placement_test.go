package member_test

import (
	"errors"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/internal/task"
)

// writeByCRC places the alphabet as librdkafka does, and returns how many Java's producer would place elsewhere.
func (r *rig) writeByCRC(topic string, partitions int32) (misplaced int64) {
	r.Helper()
	all := records(topic, alphabet)
	for _, record := range all {
		record.Partition = int32(crc32.ChecksumIEEE(record.Key) % uint32(partitions))
		if record.Partition != task.Partition(record.Key, partitions) {
			misplaced++
		}
	}
	r.must(r.connect(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(r.ctx, all...).FirstErr())
	return misplaced
}

func deadLetters(c *streams.Config) { c.DeadLetters = "dead" }

func (i *instance) otherRekeyed() streams.Stream[string, string] {
	return streams.Rekey(i.from("other"), streams.String(), func(key, _ string) (string, error) { return key, nil })
}

func TestGetFindsKeysWhateverThePartitioner(t *testing.T) {
	r := newRig(t)
	r.create(4, "in", "out")
	r.writeByCRC("in", 4)
	var windows streams.WindowTable[string, int64]
	build := func(i *instance) {
		counting(i)
		windows = streams.Window(i.from("in"), streams.Sessions(time.Hour)).Count("windows")
	}
	first := r.start(build)
	first.processes(26)
	for word := range strings.FieldsSeq(alphabet) {
		first.wantCount(word, 1)
		if got, err := windows.Get(word); len(got) != 1 || err != nil {
			t.Errorf("the windows of %s are %v, %v", word, got, err)
		}
	}
	first.wantCount("absent", 0)

	second := r.start(build)
	first.runs(2)
	second.runs(2)
	for word := range strings.FieldsSeq(alphabet) {
		a, _, errA := first.counts.Get(word)
		b, _, errB := second.counts.Get(word)
		if a+b != 1 || errors.Is(errA, streams.ErrElsewhere) == errors.Is(errB, streams.ErrElsewhere) {
			t.Errorf("for %s the instances answer %d, %v and %d, %v", word, a, errA, b, errB)
		}
	}
}

func TestAKeyThatARekeyedStreamCannotMeetIsABadRecord(t *testing.T) {
	t.Parallel()
	text, both := streams.String(), func(_, a, b string) (string, error) { return a + b, nil }
	for name, build := range map[string]topology{
		"table": func(i *instance) {
			streams.JoinTable(i.otherRekeyed(), streams.TableFrom(i.App, "in", text, text), "step", text, both)
		},
		"lookup": func(i *instance) {
			streams.JoinTable(i.from("in"), i.otherRekeyed().Count("n"), "step", text, func(_, v string, _ int64) (string, error) { return v, nil })
		},
		"left": func(i *instance) {
			streams.Join(i.from("in"), i.otherRekeyed(), "step", streams.Within(time.Hour), text, both)
		},
		"right": func(i *instance) {
			streams.Join(i.otherRekeyed(), i.from("in"), "step", streams.Within(time.Hour), text, both)
		},
		"merge": func(i *instance) {
			i.otherRekeyed().Reduce("n", func(a, _ string) (string, error) { return a, nil }).Updates().Merge(i.from("in")).Count("step")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(3, "in", "other", "dead")
			misplaced := r.writeByCRC("in", 3)
			r.start(build).fails("partitioner=murmur2_random")
			app := r.start(build, deadLetters)
			r.drained("in")
			app.stop()
			if got := int64(len(r.read("dead"))); got != misplaced || got == 0 {
				t.Errorf("got %d dead letters, want %d", got, misplaced)
			}
		})
	}
}

func TestTopicsPlacedAlikeJoinWhateverThePartitioner(t *testing.T) {
	r := newRig(t)
	r.create(3, "in", "other", "out")
	r.writeByCRC("other", 3)
	r.writeByCRC("in", 3)
	r.start(joining).processes(52)
	if got := len(r.read("out")); got != 26 {
		t.Errorf("got %d results, want 26", got)
	}
}
