package task

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A probe is a task with inputs a and b, and one step for both.
type probe struct {
	*Task
	t       *testing.T
	step    func(*kgo.Record)
	seen    []string
	loads   int
	emitted []*kgo.Record
	log     strings.Builder
}

type probeSource struct {
	*probe
	loaded *kgo.Record
}

func (s *probeSource) Load(r *kgo.Record) int64 {
	s.loaded = r
	s.loads++
	return r.Timestamp.UnixMilli()
}

func (s *probeSource) Run() {
	s.seen = append(s.seen, fmt.Sprint(s.loaded.Topic, s.loaded.Offset))
	s.step(s.loaded)
}

func newProbe(t *testing.T, deadLetters string) *probe {
	p := &probe{t: t, step: func(*kgo.Record) {}}
	plan := &Plan{DeadLetters: deadLetters, Report: func(b BadRecord) error { return fmt.Errorf("%v", b) }}
	stage := &Stage{
		Inputs: []Input{{Topic: "a"}, {Topic: "b", Internal: true}},
		Open:   func(*Task) [][]Source { return [][]Source{{&probeSource{probe: p}}, {&probeSource{probe: p}}} },
	}
	p.Task = New(plan, stage, 0, Env{
		Topics: map[string]Topic{"a": {Partitions: 1}, "b": {Partitions: 1}, "out": {Partitions: 1}, "dead": {Partitions: 1}},
		Emit:   func(r *kgo.Record) { p.emitted = append(p.emitted, r) },
		Logger: slog.New(slog.NewTextHandler(&p.log, nil)),
	})
	return p
}

func (p *probe) add(topic string, offset, millis int64) {
	p.Add(&kgo.Record{Topic: topic, Offset: offset, Timestamp: time.UnixMilli(millis), Value: []byte("input")})
}

func (p *probe) caughtUp() *probe {
	p.SetBehind("a", false)
	p.SetBehind("b", false)
	return p
}

func (p *probe) wantProcessed(limit int, want ...string) {
	p.t.Helper()
	p.seen = nil
	if n, err := p.Process(limit); err != nil || n != len(want) || !slices.Equal(p.seen, want) {
		p.t.Fatalf("processed %d: %q, %v; want %q", n, p.seen, err, want)
	}
}

func TestWaitsForAnEmptyInputThatIsBehind(t *testing.T) {
	p := newProbe(t, "")
	p.add("a", 0, 10)
	p.add("a", 1, 30)
	p.wantProcessed(9)
	p.add("b", 0, 20)
	p.wantProcessed(9, "a0", "b0")
	p.SetBehind("b", false)
	p.wantProcessed(9, "a1")
	if p.loads != 3 {
		t.Errorf("decoded 3 records %d times", p.loads)
	}
	if first, second := p.TakeCounts(), p.TakeCounts(); first != (Counts{Processed: 2}) || second != (Counts{}) {
		t.Errorf("got counts %+v, then %+v", first, second)
	}
}

func TestOffsetsCoverOnlyWhatWasProcessed(t *testing.T) {
	p := newProbe(t, "").caughtUp()
	p.add("a", 4, 1)
	p.Add(&kgo.Record{Topic: "a", Offset: 5, Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Control: true})})
	p.add("b", 7, 2)
	p.wantProcessed(1, "a4")
	if got := maps.Collect(p.Offsets); !maps.Equal(got, map[string]int64{"a": 5}) || p.QueuedBytes("b") == 0 {
		t.Errorf("got offsets %v, with %d bytes queued", got, p.QueuedBytes("b"))
	}
	p.wantProcessed(9, "b7")
	if got := maps.Collect(p.Offsets); !maps.Equal(got, map[string]int64{"a": 6, "b": 8}) || p.QueuedBytes("a") != 0 {
		t.Errorf("got offsets %v, with %d bytes queued", got, p.QueuedBytes("a"))
	}
}

func TestQueueThatNeverEmptiesStaysSmallAndInOrder(t *testing.T) {
	p := newProbe(t, "").caughtUp()
	for offset := range int64(5000) {
		if p.add("a", offset, 0); offset >= 10 {
			p.wantProcessed(1, fmt.Sprint("a", offset-10))
		}
	}
	if got := cap(p.input("a").records); got > 64 {
		t.Errorf("10 records take %d slots", got)
	}
}

func TestBacklogsComeBeforeRecordsLatestFirst(t *testing.T) {
	p := newProbe(t, "").caughtUp()
	shares := 0
	p.Defer(func() bool {
		p.seen = append(p.seen, "upstream")
		p.Defer(func() bool { p.seen = append(p.seen, "downstream"); return false })
		shares++
		return shares < 2
	})
	p.add("a", 0, 0)
	p.wantProcessed(1, "upstream")
	p.wantProcessed(9, "downstream", "upstream", "downstream", "a0")
}

func TestReleasedResultIsItsOwnDeadLetter(t *testing.T) {
	p := newProbe(t, "dead").caughtUp()
	p.step = func(r *kgo.Record) {
		if r.Offset == 1 {
			p.Fail("earlier", errors.New("no"))
		}
		p.Release([]byte("k"), []byte("good"), 1, func() {})
		p.Release([]byte("k"), []byte("result"), 1, func() { p.Fail("later", errors.New("no")) })
	}
	p.add("a", 0, 0)
	p.add("a", 1, 0)
	p.wantProcessed(9, "a0", "a1")
	var got []string
	for _, r := range p.emitted {
		got = append(got, fmt.Sprintf("%s %s %s", r.Value, r.Headers[0].Key, r.Headers[len(r.Headers)-2].Value))
	}
	want := []string{"result streams.released later", "result streams.released later", "input streams.topic earlier"}
	if !slices.Equal(got, want) || p.TakeCounts().DeadLetters != 3 {
		t.Errorf("got %q", got)
	}
}

func TestStoppedTaskEmitsAndProcessesNoMore(t *testing.T) {
	cause := errors.New("cause")
	for name, c := range map[string]struct {
		deadLetters string
		stop        func(*probe)
	}{
		"bad record": {"", func(p *probe) { p.Fail("step", cause) }},
		"bad result": {"", func(p *probe) { p.Release(nil, nil, 0, func() { p.Fail("step", cause) }) }},
		"bad disk":   {"dead", func(p *probe) { p.Halt(cause); p.Fail("step", errors.New("effect")) }},
	} {
		p := newProbe(t, c.deadLetters).caughtUp()
		p.step = func(*kgo.Record) {
			c.stop(p)
			if err := p.Output("out").Emit(Message{}); err != nil {
				t.Error(err)
			}
		}
		p.add("a", 0, 0)
		p.add("a", 1, 0)
		_, err := p.Process(9)
		if !strings.Contains(fmt.Sprint(err), "cause") || p.Flush() == nil || len(p.seen) != 1 || len(p.emitted) != 0 {
			t.Errorf("%s: got %v, having seen %q and emitted %v", name, err, p.seen, p.emitted)
		}
	}
}

func TestLateRecordsAreAllCountedAndSeldomLogged(t *testing.T) {
	p := newProbe(t, "")
	for range 1000 {
		p.Late("step", 0)
	}
	if late, lines := p.TakeCounts().Late, strings.Count(p.log.String(), "\n"); late != 1000 || lines != 10 {
		t.Errorf("counted %d and logged %d", late, lines)
	}
}

func TestEmittedRecordsOwnTheirBytes(t *testing.T) {
	p := newProbe(t, "")
	var buf []byte
	for i := range 1500 {
		buf = append(buf[:0], strings.Repeat(string(rune('a'+i%26)), i)...)
		if err := p.Output("out").Emit(Message{Value: buf}); err != nil {
			t.Fatal(err)
		}
	}
	for i, r := range p.emitted {
		if string(r.Value) != strings.Repeat(string(rune('a'+i%26)), i) {
			t.Fatalf("record %d holds %q", i, r.Value)
		}
		r.Value = append(r.Value, "must not reach the next"...)
	}
}

func TestPartitionAgreesWithFranzGo(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	java := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for i := range 2000 {
		key, n := make([]byte, i%23), 1+i%101
		_, _ = random.Read(key)
		if got, want := Partition(key, int32(n)), java.Partition(&kgo.Record{Key: key}, n); int(got) != want {
			t.Fatalf("key %x goes to %d of %d, want %d", key, got, n, want)
		}
	}
}
