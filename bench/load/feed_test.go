package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func testRun(t testing.TB, cfg Config) *run {
	t.Helper()
	cfg.Brokers = []string{"127.0.0.1:0"} // Never dialled.
	r, err := newRun(cfg, Dataset{
		Partitions: cfg.Partitions, Payload: cfg.Payload, RecordSize: cfg.RecordSize,
		Streams: make([]int64, max(cfg.Partitions, cfg.Connections)),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.admin.client.Close)
	r.start = time.Now()
	return r
}

func testFeed(t testing.TB, r *run, producer int) *feed {
	t.Helper()
	f, err := newFeed(t.Context(), r, producer, r.cfg.Linger)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestBurstMultipliesTheRate(t *testing.T) {
	s := newSchedule(&Config{Rate: 1000, Warmup: time.Second, Burst: Burst{3, 2 * time.Second, 10 * time.Second}})
	for at, want := range map[int]int64{0: 0, 3: 3000, 4: 6000, 13: 33_000, 15: 35_000} {
		if got := s.dueBy(time.Duration(at)*time.Second - 2); got != want {
			t.Errorf("%d records are due in the first %d s, want %d", got, at, want)
		}
	}
}

func TestFeedsSendEachRecordOnceAndNeverEarly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 25 {
		cfg := DefaultConfig()
		cfg.Rate, cfg.Records = 1000+rng.Int64N(3_000_000), 1+rng.Int64N(2000)
		cfg.Warmup, cfg.Burst = 0, Burst{0.5 + 3*rng.Float64(), time.Millisecond, 3 * time.Millisecond}
		cfg.Partitions, cfg.Connections = 1+rng.IntN(9), 1+rng.IntN(9)
		cfg.BatchBytes, cfg.Linger = 1+rng.IntN(5000), time.Duration(rng.IntN(3))*time.Millisecond
		r := testRun(t, cfg)
		seen := make(map[time.Duration]bool)
		for producer := range cfg.Connections {
			f := testFeed(t, r, producer)
			for f.more() {
				f.now = max(f.now, f.readyAt()) + time.Duration(rng.IntN(50_000))
				s := f.take(1 + rng.IntN(60))
				if s.count < 1 || s.count > r.batchRecords || f.due(s, s.count-1) > f.now {
					t.Fatalf("%+v: took %+v", cfg, s)
				}
				for i := range s.count {
					seen[f.due(s, i)] = true
				}
			}
			f.report()
		}
		if int64(len(seen)) != cfg.Records || r.data.Records() != cfg.Records {
			t.Fatalf("%+v: sent %d records, at %d times", cfg, r.data.Records(), len(seen))
		}
	}
}

func TestLeanRequestHoldsAllOfOneLeadersPartitionsAndNoOthers(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Rate, cfg.Partitions, cfg.BatchBytes = 0, 6, 1
	r := testRun(t, cfg)
	r.leaders = []string{"a", "b", "c", "a", "b", "c"}
	f := testFeed(t, r, 0)
	f.groupByLeader()
	p := &leanProducer{batchWriter: batchWriter{feed: f}, batches: f.requestBatches(), links: map[string]*link{}}
	for _, addr := range r.leaders {
		p.links[addr] = &link{leanConn: new(leanConn)}
	}
	for _, want := range [][]int32{{0, 3}, {1, 4}, {2, 5}, {0, 3}} {
		var got []int32
		l := p.nextLink()
		for _, s := range p.appendRequest(l, nil) {
			got = append(got, r.data.partitionOf(s.first.stream()))
		}
		if !slices.Equal(got, want) || l != p.links[r.leaders[want[0]]] {
			t.Fatalf("a request has partitions %v, want %v on the link to their leader", got, want)
		}
	}
}

func TestFeedFailsWhenFarBehindItsSchedule(t *testing.T) {
	r := testRun(t, DefaultConfig())
	r.start = r.start.Add(-r.cfg.Timeout - time.Second)
	f := testFeed(t, r, 0)
	f.readClock()
	if f.await() == nil {
		t.Error("the feed went on")
	}
}

// leanCycle builds, times and checks one full batch.
func leanCycle(t testing.TB) (cycle func(), records int) {
	cfg := DefaultConfig()
	cfg.Partitions, cfg.Rate, cfg.Warmup, cfg.Duration = 1, 1_000_000, 0, time.Hour
	r := testRun(t, cfg)
	w := batchWriter{feed: testFeed(t, r, 0), producerID: -1}
	s := newSession(r.newClients(t.Context()).consumers[0], new(leanConn))
	var batch []byte
	var acked tally
	return func() {
		w.now += time.Millisecond
		sent := w.take(math.MaxInt)
		batch = w.appendBatch(batch[:0], sent)
		w.acknowledge(&acked, sent, w.now)
		s.conn.arrived = w.now
		if err := s.checkBatch(0, sent.index, batch[batchPrefixSize:]); err != nil || len(batch) > cfg.BatchBytes {
			t.Fatalf("a batch of %d bytes: %v", len(batch), err)
		}
	}, r.batchRecords
}

func TestLeanBatchesAllocateNothing(t *testing.T) {
	cycle, _ := leanCycle(t)
	if n := testing.AllocsPerRun(50, cycle); n > 0 {
		t.Errorf("%v allocations a batch", n)
	}
}

func BenchmarkLeanRecord(b *testing.B) {
	cycle, records := leanCycle(b)
	for b.Loop() {
		cycle()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
}
