package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

func planOf(t *testing.T, build func(*streams.App)) (plan *task.Plan) {
	t.Helper()
	app := streams.New(streams.Config{ID: "app", DeadLetters: "dead"})
	build(app)
	if err := task.Start(app, func(p *task.Plan) (task.Host, error) { plan = p; return nil, nil }); err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestInternalTopicsAreNamedAfterStepsAndOnlyWhereNeeded(t *testing.T) {
	plan := planOf(t, func(a *streams.App) {
		rekeyed := keyedByValue(textFrom(a, "a").Merge(textFrom(a, "b")))
		rekeyed.To("out")
		rekeyed.Count("first").Updates().Count("again").To("out")
		lookedUp(rekeyed, textTable(a, "t"), "join").Count("joined")
	})
	partitions := map[string]int32{"a": 2, "b": 7, "t": 3}
	var got []string
	for _, stage := range plan.Stages {
		n, err := stage.Tasks(partitions)
		if err != nil {
			t.Fatal(err)
		}
		text := fmt.Sprint(n)
		for _, in := range stage.Inputs {
			text += " " + in.Topic
		}
		for _, s := range stage.Stores {
			text += " " + s.Changelog
		}
		got = append(got, text)
	}
	want := []string{
		"7 a b",
		"7 app-first-repartition app-first-changelog app-again-changelog",
		"3 t app-join-repartition app-t-changelog app-joined-changelog",
	}
	if !slices.Equal(got, want) || !slices.Equal(plan.Sinks, []string{"dead", "out"}) {
		t.Errorf("got stages %q and sinks %q", got, plan.Sinks)
	}
}

func TestStepsAllocateOnlyInBulk(t *testing.T) {
	plan := planOf(t, func(a *streams.App) {
		in := streams.From(a, "in", streams.Int64(), streams.Int64()).Filter(func(_, _ int64) bool { return true })
		streams.Map(in, streams.Int64(), func(_, v int64) (int64, error) { return v + 1, nil }).Count("n").To("out")
	})
	emitted := 0
	tk := task.New(plan, plan.Stages[0], 0, task.Env{
		Topics: map[string]task.Topic{"in": {Partitions: 1}, "out": {Partitions: 1}},
		Stores: map[string]*state.Store{"n": state.NewStore(state.NewMemory())},
		Emit:   func(r *kgo.Record) { emitted++ },
	})
	r := &kgo.Record{Topic: "in", Key: make([]byte, 8), Value: make([]byte, 8), Timestamp: time.UnixMilli(1)}
	allocations := testing.AllocsPerRun(1, func() {
		for range 1000 {
			tk.Add(r)
			if _, err := tk.Process(1); err != nil {
				t.Fatal(err)
			}
		}
	})
	if emitted != 2000 || allocations > 50 {
		t.Errorf("emitted %d of 2000, with %v allocations for each 1000", emitted, allocations)
	}
}

func TestFailedStoreStopsTheTaskAndBlamesNoRecord(t *testing.T) {
	plan := planOf(t, func(a *streams.App) { textFrom(a, "in").Count("n") })
	backend := state.NewMemory()
	tk := task.New(plan, plan.Stages[0], 0, task.Env{
		Topics: map[string]task.Topic{"in": {Partitions: 1}, "dead": {Partitions: 1}},
		Stores: map[string]*state.Store{"n": state.NewStore(backend)},
		Emit:   func(r *kgo.Record) { t.Errorf("wrote to %s", r.Topic) },
	})
	if err := backend.Close(); err != nil {
		t.Fatal(err)
	}
	tk.Add(parseRecord("in k=v@1"))
	if _, err := tk.Process(1); !errors.Is(err, state.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
