package streams_test

import (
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

// Applications keep these bytes in their topics from one release to the next.
// A new layout needs a new version or kind, and code that still reads the old.
func TestStoredFormatsDoNotChange(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		build   func(in textStream)
		records []string
		want    string // Each row as key=value, in hex.
	}{
		"table": {
			func(in textStream) { in.Count("s") },
			[]string{"in k=v@300"},
			`6b=01 ac02 0000000000000001`,
		},
		"tumbling": {
			func(in textStream) { streams.Window(in, streams.Tumbling(10*ms).Final()).Count("s") },
			[]string{"in k=v@33"},
			`007368617065=01 0a 0a
			77 000000000000001e 6b=03 0000000000000001
			0070726f6772657373=18 77 000000000000001e 6b`,
		},
		"sessions": {
			func(in textStream) { streams.Window(in, streams.Sessions(5*ms).Retain(time.Hour)).Count("s") },
			[]string{"in k=v@1", "in k=v@32", "in k=v@33"},
			`007368617065=02
			73 01 6b 01 7ffffffffffffffe 0000000000000001=0000000000000001
			78 0000000000000001 0000000000000001 6b=
			73 01 6b 00 7fffffffffffffdf=0000000000000021 0000000000000020 0000000000000002
			74 0000000000000020 0000000000000020 6b=
			0070726f6772657373=1c`,
		},
		"join": {
			func(in textStream) {
				left, right := in.Branch(func(key, _ string) bool { return key == "k" })
				streams.LeftJoin(left, right, "s", streams.Within(10*ms), streams.String(), func(_, l string, _ *string) (string, error) { return l, nil })
			},
			[]string{"in k=v@32", "in j=~@33"},
			`007368617065=03
			6c 01 6b 0000000000000020 0000000000000000=01 76
			4c 0000000000000020 0000000000000000 6b=
			75 0000000000000020 0000000000000000 6b=02 68 02 78
			72 01 6a 0000000000000021 0000000000000001=00
			52 0000000000000021 0000000000000001 6a=
			0070726f6772657373=20 21 02`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			store, _ := runFirstStage(t, c.build, c.records...)
			var got []string
			for _, row := range store.Changes() {
				if row.Value != nil {
					got = append(got, fmt.Sprintf("%x=%x", row.Key, row.Value))
				}
			}
			want := strings.Fields(strings.ReplaceAll(c.want, " ", ""))
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Errorf("got rows\n%q, want\n%q", got, want)
			}
		})
	}
}

func TestRepartitionedRecordsAreUnwrapped(t *testing.T) {
	_, out := runFirstStage(t, func(in textStream) { keyedByValue(in).Count("s") }, "in k=foobar@300")
	if len(out) != 1 {
		t.Fatalf("got %d records", len(out))
	}
	// Kafka's murmur2 of "foobar" is -790332482.
	if got := fmt.Sprint(out[0].Partition, " ", formatRecord(out[0]), " ", headersOf(out[0])); got != "166 foobar=foobar@300 map[h:x]" {
		t.Errorf("got %s", got)
	}
}

func TestARowOfAnotherLayoutStopsTheTask(t *testing.T) {
	store := state.NewStore(state.NewMemory())
	store.Put([]byte("k"), []byte{2, 0, 0, 0, 0, 0, 0, 0, 0, 1})
	tk := firstStage(t, func(in textStream) { in.Count("s") }, store, func(r *kgo.Record) { t.Errorf("wrote to %s", r.Topic) })
	tk.Add(parseRecord("in k=v@1"))
	if _, err := tk.Process(1); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func firstStage(t *testing.T, build func(textStream), store *state.Store, emit func(*kgo.Record)) *task.Task {
	plan := planOf(t, func(a *streams.App) { build(textFrom(a, "in")) })
	return task.New(plan, plan.Stages[0], 0, task.Env{
		Topics: map[string]task.Topic{"in": {Partitions: 1}, "dead": {Partitions: 1}, "app-s-repartition": {Partitions: 1000}},
		Stores: map[string]*state.Store{"s": store},
		Emit:   emit,
	})
}

// runFirstStage gives each record a header, and returns the state of step "s" and the output.
func runFirstStage(t *testing.T, build func(textStream), records ...string) (store *state.Store, out []*kgo.Record) {
	store = state.NewStore(state.NewMemory())
	tk := firstStage(t, build, store, func(r *kgo.Record) { out = append(out, r) })
	for _, text := range records {
		r := parseRecord(text)
		r.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte("x")}}
		tk.Add(r)
	}
	if _, err := tk.Process(100); err != nil || tk.Flush() != nil {
		t.Fatal(err, tk.Flush())
	}
	return store, out
}
