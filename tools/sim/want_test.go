package sim_test

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"millrace/tools/sim"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // Thousands of short runs keep little alive, and make much garbage.
	goleak.VerifyTestMain(m)
}

// tinySegments makes a topic roll every few batches.
var tinySegments = sim.Settings{"internal.segment.bytes": "4096"}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantMessage checks that an operator is told something.
func wantMessage(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %q, want one that says %q", err, text)
	}
}

// wantAbout checks a virtual duration, which may overshoot by a tenth and 50 ms.
func wantAbout(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got < want || got > want+want/10+50*time.Millisecond {
		t.Fatalf("%s took %v, want about %v", what, got, want)
	}
}

// byKey is for cases that share a cluster. In a map's own order, a seed would not replay them.
func byKey[K cmp.Ordered, V any](cases map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(cases)) {
			if !yield(key, cases[key]) {
				return
			}
		}
	}
}

// fill produces n batches of one record, and returns their values.
func fill(c *sim.Cluster, p *sim.Partition, n, size int) []string {
	values := c.Values(n, size)
	for _, value := range values {
		p.Produce(sim.AcksAll, value)
	}
	return values
}

func produceErr(p *sim.Partition, values ...string) error {
	_, err := p.TryProduce(sim.AcksAll, sim.Batch{Values: values})
	return err
}

// An ending is one way for a broker to go down.
type ending struct {
	name string
	end  func(*sim.Broker)
}

var endings = []ending{{"stop", (*sim.Broker).Stop}, {"kill", (*sim.Broker).Kill}, {"power cut", (*sim.Broker).PowerCut}}

func (e ending) restart(b *sim.Broker) {
	e.end(b)
	b.Start()
}

func cutAndRestart(b *sim.Broker) {
	b.PowerCut()
	b.Start()
}
