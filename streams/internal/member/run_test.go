package member_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/streams"
)

const alphabet = "a b c d e f g h i j k l m n o p q r s t u v w x y z "

func TestARestartRestoresStateAndGoesOn(t *testing.T) {
	t.Parallel()
	firstProtocol := kversion.Stable()
	firstProtocol.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	for name, adjust := range map[string]func(*streams.Config){
		"exactly once":           func(*streams.Config) {},
		"transaction protocol 1": func(c *streams.Config) { c.Client = []kgo.Opt{kgo.MaxVersions(firstProtocol)} },
		"at least once":          func(c *streams.Config) { c.AtLeastOnce = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.create(3, "in", "out")
			for run := range int64(3) {
				r.write("in", alphabet)
				app := r.start(counting, adjust)
				app.processes(26)
				app.runs(3)
				app.wantCount("q", run+1)
				app.stop()
				if _, _, err := app.counts.Get("q"); !errors.Is(err, streams.ErrNotReady) {
					t.Fatalf("a query after the end gave %v", err)
				}
			}
			r.wantCounted(strings.Repeat(alphabet, 3))
		})
	}
}

func TestARepartitionTopicIsTrimmed(t *testing.T) {
	r := newRig(t)
	r.create(2, "in", "out")
	r.write("in", "ant asp bee ape bat")
	app := r.start(byInitial)
	app.processes(5)
	r.drained(repartition)
	app.stop()
	r.wantCounted("a a b a b")
	starts, err := r.admin.ListStartOffsets(r.ctx, repartition)
	r.must(err)
	ends, err := r.admin.ListEndOffsets(r.ctx, repartition)
	r.must(err)
	for p, end := range ends[repartition] {
		if start := starts[repartition][p]; start.Offset != end.Offset {
			t.Errorf("partition %d still has offsets %d to %d", p, start.Offset, end.Offset)
		}
	}
}

const (
	repartition = appID + "-counts-repartition"
	changelog   = appID + "-counts-changelog"
)

// byInitial counts the words of "in" by their first letters.
func byInitial(i *instance) {
	initials := streams.Rekey(i.from("in"), streams.String(), func(_, word string) (string, error) { return word[:1], nil })
	i.counts = initials.Count("counts")
	i.counts.To("out")
}

func TestATaskComesBackWithWhatAnotherInstanceDid(t *testing.T) {
	r := newRig(t)
	r.create(4, "in", "out")
	first := r.start(counting)
	r.write("in", alphabet)
	first.processes(26)

	second := r.start(counting)
	r.write("in", alphabet)
	second.runs(2)
	first.runs(2)
	r.write("in", alphabet)
	r.until("both to commit", func() bool { return first.Stats().Processed+second.Stats().Processed == 3*26 })
	for word := range strings.FieldsSeq(alphabet) {
		a, _, errA := first.counts.Get(word)
		b, _, errB := second.counts.Get(word)
		if a+b != 3 || (errA == nil) == (errB == nil) || !errors.Is(errors.Join(errA, errB), streams.ErrElsewhere) {
			t.Fatalf("%s is %d, %v at one and %d, %v at the other", word, a, errA, b, errB)
		}
	}

	second.stop()
	r.write("in", alphabet)
	r.drained("in")
	first.stop()
	r.wantCounted(strings.Repeat(alphabet, 4))
}

// refusing copies "in" to "out", but fails at the word "bad".
func refusing(i *instance) {
	streams.Map(i.from("in"), streams.String(), func(_, word string) (string, error) {
		switch word {
		case "bad":
			return "", errors.New("no good")
		case "huge":
			return strings.Repeat("x", 2<<20), nil
		}
		return word, nil
	}).To("out")
}

func TestABadRecordStopsEveryRun(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out")
	app := r.start(refusing)
	r.write("in", "a")
	app.processes(1)
	r.write("in", "bad c")
	for _, app := range []*instance{app, r.start(refusing)} {
		app.fails("no good")
		if bad, ok := errors.AsType[*streams.RecordError](app.err); !ok || bad.Topic != "in" || bad.Partition != 0 || bad.Offset != 1 {
			t.Fatalf("Run returned %#v", app.err)
		}
	}
	r.wantValues("out", "a")
}

func TestBadAndOversizedRecordsBecomeDeadLetters(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out", "dead")
	r.write("in", "a bad b huge c")
	app := r.start(refusing, func(c *streams.Config) { c.DeadLetters = "dead" })
	app.processes(5)
	app.stop()
	if got := app.Stats(); got != (streams.Stats{Processed: 5, DeadLetters: 2}) {
		t.Errorf("the stats are %+v", got)
	}
	r.wantValues("out", "a b c")
	r.wantValues("dead", "bad huge")
}

func TestOffsetsAreCommittedWithoutAnyOutput(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out")
	app := r.start(func(i *instance) { i.from("in").Filter(func(_, word string) bool { return word != "no" }).To("out") })
	for _, words := range []string{"no no", "yes", "no"} {
		r.write("in", words)
		r.drained("in")
	}
	app.stop()
	r.wantValues("out", "yes")
}

// begin returns a producer whose open transaction has written the words.
func (r *rig) begin(id, topic, words string) *kgo.Client {
	r.Helper()
	client := r.connect(kgo.TransactionalID(id))
	r.must(client.BeginTransaction())
	r.must(client.ProduceSync(r.ctx, records(topic, words)...).FirstErr())
	return client
}

func TestMarkersAndOpenTransactionsAreNotLag(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "other", "out")
	r.must(r.begin("aborted", "other", "never").EndTransaction(r.ctx, kgo.TryAbort))
	open := r.begin("open", "other", "later")
	r.write("in", "now")
	app := r.start(func(i *instance) { i.from("in").Merge(i.from("other")).To("out") })
	app.processes(1)
	r.must(open.EndTransaction(r.ctx, kgo.TryCommit))
	app.processes(2)
	r.drained("other")
	r.wantValues("out", "now later")
}

func TestARestoreWaitsForAnOpenTransactionWhileOtherTasksRun(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out", "other", "copy")
	both := func(i *instance) {
		counting(i)
		i.from("other").To("copy")
	}
	app := r.start(both)
	r.write("in", "a")
	app.processes(1)
	app.stop()

	zombie := r.begin("zombie", changelog, "garbage")
	r.write("in", "a")
	r.write("other", "x")
	app = r.start(both)
	app.processes(1)
	if _, _, err := app.counts.Get("a"); app.Stats().Restoring != 1 || !errors.Is(err, streams.ErrNotReady) {
		t.Fatalf("the stats are %+v, and a query gave %v", app.Stats(), err)
	}
	r.must(zombie.EndTransaction(r.ctx, kgo.TryAbort))
	app.processes(2)
	r.wantCounted("a a")
}

func TestItRidesOutARestartOfTheBroker(t *testing.T) {
	r := newRig(t)
	r.create(2, "in", "out")
	app := r.start(counting)
	app.runs(2)
	r.write("in", alphabet)
	r.stop()
	r.startBroker()
	r.write("in", alphabet)
	r.drained("in")
	app.stop()
	r.wantCounted(alphabet + alphabet)
}
