package window_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/internal/task"
	"millrace/streams/internal/window"
)

func TestWindowClosesWhenStreamTimeReachesItsEndPlusGrace(t *testing.T) {
	app, windows := newApp(""), streams.Tumbling(ms(10)).Grace(ms(5)).Final()
	concatenate(app, windows)
	r := newRig(t, app)
	r.send(event{"in", "k", "a", 9}, event{"in", "other", "x", 14}, event{"in", "k", "b", 0})
	r.want("before", r.windowLines(windows))
	r.send(event{"in", "other", "y", 15}, event{"in", "k", "c", 9})
	r.want("after", r.windowLines(windows), `"k" 0..10 ab @9`)
	r.wantLate(1)
}

func TestSessionTakesRecordsInItsLastMillisecond(t *testing.T) {
	app, windows := newApp(""), streams.Sessions(ms(10)).Final()
	concatenate(app, windows)
	r := newRig(t, app)
	r.send(event{"in", "k", "a", 100}, event{"in", "other", "x", 110}, event{"in", "k", "b", 100})
	r.send(event{"in", "other", "y", 111}, event{"in", "k", "c", 100})
	r.want("results", r.windowLines(windows), `"k" 100..100 ab @100`)
	r.wantLate(1)
}

func TestLeftRecordWaitsOnlyIfItsWindowHasNotEnded(t *testing.T) {
	app := newApp("")
	pairUp(app, streams.Within(ms(10)).Grace(ms(5)), true)
	r := newRig(t, app)
	r.send(event{"right", "other", "x", 110}, event{"left", "k", "waits", 100}, event{"left", "k", "overdue", 99})
	r.send(event{"right", "other", "y", 115})
	r.want("in the grace", r.joinLines(), `"k" overdue alone @99`)
	r.send(event{"right", "other", "z", 116})
	r.want("after it", r.joinLines(), `"k" waits alone @100`)
}

func TestUnmatchedRecordKeepsItsHeadersAndItsNull(t *testing.T) {
	app := newApp("")
	left := streams.From(app, "left", streams.String(), nullTeller{})
	streams.LeftJoin(left, from(app, "right"), "step", streams.Within(ms(1)), streams.String(),
		func(_, l string, _ *string) (string, error) { return l, nil }).To("out")
	r := newRig(t, app)
	in := event{"left", "k", "", 0}.record()
	in.Value, in.Headers = nil, []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "null"}, {Value: []byte{}}}
	r.task.Add(in)
	r.workUntilIdle()
	r.commit()
	r.restore()
	r.send(event{"right", "other", "x", 2})
	if out := r.read("out"); len(out) != 1 || string(out[0].Value) != "null: true" || !reflect.DeepEqual(out[0].Headers, in.Headers) {
		t.Fatalf("got %+v", out)
	}
}

type nullTeller struct{}

func (nullTeller) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (nullTeller) Decode(data []byte) (string, error)          { return fmt.Sprint("null: ", data == nil), nil }

func TestStreamJoinsItself(t *testing.T) {
	app := newApp("")
	in := from(app, "in")
	streams.Join(in, in, "step", streams.Within(ms(5)), streams.String(), func(_, l, r string) (string, error) { return l + r, nil }).To("out")
	r := newRig(t, app)
	r.send(event{"in", "k", "a", 0}, event{"in", "k", "b", 5})
	r.want("results", r.joinLines(), `"k" aa @0`, `"k" ba @5`, `"k" ab @5`, `"k" bb @5`)
}

func TestReduceMergesSessionsInOrder(t *testing.T) {
	app, windows := newApp(""), streams.Sessions(ms(5)).Grace(ms(10)).Final()
	streams.Window(from(app, "in"), windows).Reduce("step", func(a, b string) (string, error) { return "(" + a + b + ")", nil }).To("out")
	r := newRig(t, app)
	r.send(event{"in", "k", "b", 10}, event{"in", "k", "a", 0}, event{"in", "k", "c", 5}, event{"in", "k", "d", 100})
	r.want("results", r.windowLines(windows), `"k" 0..10 ((ab)c) @10`)
}

var errRefused = errors.New("refused")

// wantRejected sends a record, which must become a dead letter and have no other effect.
func (r *rig) wantRejected(e event, reason string) {
	r.Helper()
	r.read("out")
	before := maps.Clone(r.changelogs["step"])
	r.send(e)
	dead := r.read("dead")
	if len(dead) != 1 || string(dead[0].Value) != e.value || !strings.Contains(header(dead[0], task.HeaderError), reason) {
		r.Fatalf("dead letters are %+v, want one for %q", dead, reason)
	}
	if out := r.read("out"); len(out) > 0 || !reflect.DeepEqual(before, r.changelogs["step"]) {
		r.Fatalf("the record made %d results, or changed the state", len(out))
	}
}

func header(r *kgo.Record, key string) string {
	for _, h := range r.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

func TestRecordThatFailsInOneWindowChangesNone(t *testing.T) {
	for _, windows := range []streams.Windows{streams.Hopping(ms(20), ms(10)).Grace(ms(50)), streams.Sessions(ms(10)).Grace(ms(50))} {
		app := newApp("dead")
		streams.Window(from(app, "in"), windows).Reduce("step", func(a, b string) (string, error) {
			if a == "touchy" {
				panic(errRefused)
			}
			return a + b, nil
		}).To("out")
		r := newRig(t, app)
		r.send(event{"in", "k", "touchy", 35})
		r.wantRejected(event{"in", "k", "v", 25}, "refused")
		r.wantRejected(event{"in", "k", strings.Repeat("v", maxRecordBytes), 1000}, "too large")
	}
}

func TestRecordThatFailsWithOnePartnerJoinsNone(t *testing.T) {
	app := newApp("dead")
	streams.Join(from(app, "left"), from(app, "right"), "step", streams.Within(ms(10)), streams.String(),
		func(_, l, r string) (string, error) {
			if l == "touchy" {
				return "", errRefused
			}
			return l + r, nil
		}).To("out")
	r := newRig(t, app)
	r.send(event{"left", "k", "fine", 1}, event{"left", "k", "touchy", 2})
	r.wantRejected(event{"right", "k", "v", 3}, "refused")
	r.wantRejected(event{"left", "k", strings.Repeat("v", maxRecordBytes), 1000}, "too large")
}

func TestLargestKeysThatAreAcceptedFitTheChangelog(t *testing.T) {
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			app := newApp("dead")
			s.declare(app)
			r := newRig(t, app) // Its commit checks each row.
			for n := range int64(300) {
				r.send(event{s.topic, strings.Repeat("k", maxRecordBytes-int(n)), "v", 1e12 + 20*n})
			}
			if rejected := r.counts.DeadLetters; rejected == 0 || rejected == 300 {
				t.Fatalf("%d of 300 keys were too large", rejected)
			}
		})
	}
}

func TestReleasedResultIsItsOwnDeadLetter(t *testing.T) {
	app, windows := newApp("dead"), streams.Tumbling(ms(10)).Final()
	streams.Map(concatenate(app, windows).Updates(), streams.String(), func(w streams.Windowed[string], v string) (string, error) {
		if w.Key == "bad" {
			return "", errRefused
		}
		return v, nil
	}).To("mapped")
	r := newRig(t, app)
	r.send(event{"in", "bad", "a", 3}, event{"in", "good", "b", 4}, event{"in", "innocent", "c", 10})
	dead := r.read("dead")
	if len(dead) != 1 || string(dead[0].Key) != "bad\x00\x00\x00\x00\x00\x00\x00\x00" || string(dead[0].Value) != "a" ||
		header(dead[0], task.HeaderReleased) == "" || len(r.read("mapped")) != 1 {
		t.Fatalf("dead letters are %+v", dead)
	}
}

// A shape is a step that makes one result for each key, once time has passed.
type shape struct {
	topic   string
	declare func(*streams.App)
}

var shapes = map[string]shape{
	"tumbling": {"in", func(app *streams.App) { concatenate(app, streams.Tumbling(ms(10)).Final()) }},
	"longer":   {"in", func(app *streams.App) { concatenate(app, streams.Tumbling(ms(20)).Retain(ms(100)).Final()) }},
	"sessions": {"in", func(app *streams.App) { concatenate(app, streams.Sessions(ms(10)).Retain(ms(100)).Final()) }},
	"join":     {"left", func(app *streams.App) { pairUp(app, streams.Within(ms(10)), true) }},
}

func TestMassClosingIsSpreadOverTransactions(t *testing.T) {
	const n = 20_000
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			app := newApp("")
			s.declare(app)
			r, rng := newRig(t, app), rand.New(rand.NewPCG(1, 0))
			var events []event
			for i := range n {
				events = append(events, event{s.topic, fmt.Sprintf("%05d", i), "v", 5})
			}
			r.send(events...)
			r.task.Add(event{s.topic, "last", "v", 1000}.record())
			for first := true; r.work(); first = false {
				// A join releases at once, so that its results stay in order of time.
				if changes := len(r.stores["step"].Changes()); changes > n/4 && (name != "join" || !first) {
					t.Fatalf("one unit of work made %d changes", changes)
				}
				if !first && rng.IntN(20) == 0 {
					r.restore()
				} else if r.commit(); rng.IntN(10) == 0 {
					r.abort()
				}
			}
			out := r.read("out")
			if !slices.EqualFunc(out, events, func(o *kgo.Record, e event) bool { return string(o.Key[:5]) == e.key }) {
				t.Fatalf("got %d results, want one for each of %d keys, in order", len(out), n)
			}
			if rows := len(r.changelogs["step"]); rows > clockRows+3 {
				t.Fatalf("%d rows are left", rows)
			}
		})
	}
}

func TestStateOfAnotherShapeIsRefused(t *testing.T) {
	table := shape{"in", func(app *streams.App) { from(app, "in").Count("step") }}
	for newName, s := range shapes {
		olds := maps.Clone(shapes)
		olds[newName] = table
		for oldName, old := range olds {
			app := newApp("dead")
			old.declare(app)
			r := newRig(t, app)
			r.send(event{old.topic, "k", "v", 5})
			app = newApp("dead")
			s.declare(app)
			r.adopt(app)
			if _, err := r.task.Process(1); !errors.Is(err, window.ErrForeign) {
				t.Errorf("%s after %s: %v", newName, oldName, err)
			}
		}
	}
}

func TestLongerGraceReopensNoWindow(t *testing.T) {
	app, windows := newApp(""), streams.Tumbling(ms(10)).Final()
	concatenate(app, windows)
	r := newRig(t, app)
	r.send(event{"in", "k", "a", 0}, event{"in", "k", "b", 10})
	app = newApp("")
	concatenate(app, windows.Grace(ms(100)))
	r.adopt(app)
	r.send(event{"in", "k", "c", 1}, event{"in", "k", "d", 1000})
	r.want("results", r.windowLines(windows), `"k" 0..10 a @0`, `"k" 10..20 b @10`)
	r.wantLate(1)
}

func TestTumblingCountAllocatesNextToNothing(t *testing.T) {
	app := newApp("")
	in := streams.From(app, "in", streams.Int64(), streams.Int64())
	streams.Window(in, streams.Tumbling(ms(1000))).Count("step").To("out")
	r := newRig(t, app)
	r.emit = func(*kgo.Record) {}
	records := make([]*kgo.Record, 10_000)
	for i := range records {
		records[i] = event{"in", fmt.Sprintf("%08d", i%100), "12345678", int64(i / 10)}.record()
	}
	allocations := testing.AllocsPerRun(3, func() {
		for _, record := range records {
			r.task.Add(record)
		}
		r.workUntilIdle()
	})
	if each := allocations / float64(len(records)); each > 0.1 {
		t.Fatalf("%.2f allocations for each record", each)
	}
}
