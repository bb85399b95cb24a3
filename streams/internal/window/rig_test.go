package window_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

const (
	maxRecordBytes = 4096
	clockRows      = 2
)

// A rig hosts the one task of a topology. Unlike streamstest, it lets a test commit, abort
// and restore between any two units of work, and look at the state.
type rig struct {
	testing.TB
	plan   *task.Plan
	task   *task.Task
	stores map[string]*state.Store
	emit   func(*kgo.Record)

	changelogs map[string]map[string][]byte // Compacted.
	pending    []*kgo.Record
	committed  []*kgo.Record
	counts     task.Counts
}

func newApp(deadLetters string) *streams.App {
	return streams.New(streams.Config{ID: "test", DeadLetters: deadLetters})
}

func from(app *streams.App, topic string) streams.Stream[string, string] {
	return streams.From(app, topic, streams.String(), streams.String())
}

func newRig(t testing.TB, app *streams.App) *rig {
	t.Helper()
	r := &rig{TB: t, changelogs: map[string]map[string][]byte{}}
	r.emit = func(out *kgo.Record) { r.pending = append(r.pending, out) }
	r.adopt(app)
	return r
}

// adopt starts app on the changelogs so far.
func (r *rig) adopt(app *streams.App) {
	r.Helper()
	r.must(task.Start(app, func(plan *task.Plan) (task.Host, error) {
		r.plan = plan
		return r, nil
	}))
	r.restore()
}

func (r *rig) must(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func (r *rig) View(store string, read func([]task.Shelf) error) error {
	return read([]task.Shelf{{Here: true, Backend: r.stores[store].Backend()}})
}

func (r *rig) Stats() task.Stats { return task.Stats{Counts: r.counts} }

// restore is a crash that leaves only the changelogs.
func (r *rig) restore() {
	r.stores = map[string]*state.Store{}
	for _, s := range r.plan.Stages[0].Stores {
		if r.changelogs[s.Name] == nil {
			r.changelogs[s.Name] = map[string][]byte{}
		}
		store := state.NewStore(state.NewMemory())
		for key, value := range r.changelogs[s.Name] {
			store.Put([]byte(key), value)
		}
		r.must(store.Commit(state.Checkpoint{}))
		r.stores[s.Name] = store
	}
	r.abort()
}

func (r *rig) abort() {
	stage, topics := r.plan.Stages[0], map[string]task.Topic{}
	for _, name := range slices.Concat(r.plan.Sources(), r.plan.Sinks) {
		topics[name] = task.Topic{Partitions: 1}
	}
	for _, s := range stage.Stores {
		topics[s.Changelog] = task.Topic{Partitions: 1, MaxBytes: maxRecordBytes}
		r.stores[s.Name].Abort()
	}
	r.pending = nil
	r.task = task.New(r.plan, stage, 0, task.Env{Topics: topics, Stores: r.stores, Emit: func(out *kgo.Record) { r.emit(out) }})
	for _, in := range stage.Inputs {
		r.task.SetBehind(in.Topic, false)
	}
}

func (r *rig) log(store string, c state.Change) {
	r.changelogs[store][string(c.Key)] = bytes.Clone(c.Value)
	if c.Value == nil {
		delete(r.changelogs[store], string(c.Key))
	}
}

func (r *rig) commit() {
	r.must(r.task.Flush())
	for _, s := range r.plan.Stages[0].Stores {
		for _, c := range r.stores[s.Name].Changes() {
			r.must(r.task.Output(s.Changelog).Fits(c.Key, c.Value, nil))
			r.log(s.Name, c)
		}
		r.must(r.stores[s.Name].Commit(state.Checkpoint{}))
	}
	r.committed, r.pending = append(r.committed, r.pending...), nil
	r.counts.Add(r.task.TakeCounts())
}

// work does one unit of work, and reports whether there was any.
func (r *rig) work() bool {
	n, err := r.task.Process(1)
	r.must(err)
	return n > 0
}

func (r *rig) workUntilIdle() {
	for more := true; more; {
		more = r.work()
	}
}

// An event is a record of an input, with its time in milliseconds.
type event struct {
	topic, key, value string
	time              int64
}

func (e event) record() *kgo.Record {
	return &kgo.Record{Topic: e.topic, Key: []byte(e.key), Value: []byte(e.value), Timestamp: time.UnixMilli(e.time)}
}

// send processes events in their order, and commits.
func (r *rig) send(events ...event) {
	for _, e := range events {
		r.task.Add(e.record())
		r.workUntilIdle()
	}
	r.commit()
}

// read takes what was committed to a topic.
func (r *rig) read(topic string) (records []*kgo.Record) {
	r.committed = slices.DeleteFunc(r.committed, func(out *kgo.Record) bool {
		if out.Topic == topic {
			records = append(records, out)
		}
		return out.Topic == topic
	})
	return records
}

func windowLine(key string, start, end int64, value string, at int64) string {
	return fmt.Sprintf("%q %d..%d %s @%d", key, start, end, value, at)
}

// windowLines reads the results of a windowed step from the topic "out".
func (r *rig) windowLines(windows streams.Windows) (lines []string) {
	for _, out := range r.read("out") {
		w, err := streams.WindowedKey(streams.String(), windows).Decode(out.Key)
		r.must(err)
		value := string(out.Value)
		if out.Value == nil {
			value = "null"
		}
		lines = append(lines, windowLine(w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), value, out.Timestamp.UnixMilli()))
	}
	return lines
}

func joinLine(key, value string, at int64) string { return fmt.Sprintf("%q %s @%d", key, value, at) }

func (r *rig) joinLines() (lines []string) {
	for _, out := range r.read("out") {
		lines = append(lines, joinLine(string(out.Key), string(out.Value), out.Timestamp.UnixMilli()))
	}
	return lines
}

func (r *rig) want(what string, got []string, want ...string) {
	r.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	r.Fatalf("%s: %d lines, want %d; from line %d on, got\n%s\nwant\n%s", what, len(got), len(want), i,
		strings.Join(got[i:min(i+5, len(got))], "\n"), strings.Join(want[i:min(i+5, len(want))], "\n"))
}

func (r *rig) wantLate(want int64) {
	r.Helper()
	if r.counts.Late != want {
		r.Fatalf("Late = %d, want %d", r.counts.Late, want)
	}
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// concatenate declares the step "step", whose results show every record and merge in its order.
func concatenate(app *streams.App, windows streams.Windows) streams.WindowTable[string, string] {
	table := streams.AggregateWindows(streams.Window(from(app, "in"), windows), "step", streams.String(),
		func(_, value, result string) (string, error) { return result + value, nil },
		func(_, earlier, later string) (string, error) { return earlier + "|" + later, nil })
	table.To("out")
	return table
}

// pairUp declares the join "step" of the topics "left" and "right".
func pairUp(app *streams.App, within streams.JoinWindow, outer bool) {
	left, right := from(app, "left"), from(app, "right")
	if !outer {
		streams.Join(left, right, "step", within, streams.String(), func(_, l, r string) (string, error) { return l + "+" + r, nil }).To("out")
		return
	}
	streams.LeftJoin(left, right, "step", within, streams.String(), func(_, l string, r *string) (string, error) {
		if r == nil {
			return l + " alone", nil
		}
		return l + "+" + *r, nil
	}).To("out")
}
