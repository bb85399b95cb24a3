package engine

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/engine/batch"
	"millrace/netio"
)

// A txnTrial is a random story of one partition with transactions. Its first replica takes
// every batch, and is truncated; its second copies what is committed, now and then.
type txnTrial struct {
	*rig
	random *rand.Rand
	// forced has truncations go below the high watermark, and leaves the copy out.
	forced bool

	first, copy   *Log
	cursors       [2]Cursor // Kept through everything.
	batches       chronicle
	highWatermark Offset
	epoch         batch.Epoch
	// unsettled is set from a truncation below the high watermark until the model has followed it.
	unsettled bool
	vague     bool // There has been one, so only producers in a transaction are sure to be known.
}

func newTxnTrial(t *testing.T, seed uint64) *txnTrial {
	x := &txnTrial{rig: newRig(t, seed), random: rand.New(rand.NewPCG(seed, 2)), forced: seed%3 == 2}
	x.policy.SegmentBytes = []int64{1500, 6000, 1 << 20}[x.random.IntN(3)]
	x.policy.Compaction = Compaction{Enabled: seed%2 == 1, MaxLagMillis: math.MaxInt64}
	x.cfg.CheckpointBytes = []int64{3000, 1 << 30}[x.random.IntN(2)]
	x.cfg.KeyMapBytes = []int{8 * slotSize, 1 << 16}[x.random.IntN(2)]
	x.cfg.JournalBytes = 64 << 10
	return x
}

func (x *txnTrial) oneIn(n int) bool { return x.random.IntN(n) == 0 }

func (x *txnTrial) between(low, high Offset) Offset {
	return low + Offset(x.random.Int64N(int64(high-low+1)))
}

func (x *txnTrial) act() {
	switch n := x.random.IntN(24); {
	case n < 8:
		for range 1 + x.random.IntN(12) {
			x.append(x.nextBatch())
		}
	case n < 12:
		x.commit()
	case n < 14:
		x.truncate()
	case n < 15 && x.oneIn(2):
		x.do(func() { x.first.Trim(x.between(x.first.Start(), (x.first.Start()+x.highWatermark)/2)) })
	case n < 18:
		x.compact()
	case n < 20 && !x.forced:
		x.follow()
	case n < 21:
		x.checkpoint(x.first)
		x.spoilAborts()
	default:
		x.check(x.first, &x.cursors[0])
	}
}

// nextBatch comes from nobody, from an idempotent producer or from a transactional one. The
// odd ones among those get a new epoch from each marker, and producer 5 is slow to end.
func (x *txnTrial) nextBatch() batch.Batch {
	id, now := x.random.Int64N(7)-1, int64(x.first.End())
	s, known := x.batches.producers()[id]
	if !known {
		s.LastSequence = -1
	}
	if id > 0 && x.oneIn(3) && (id < 5 || x.oneIn(5)) {
		return batch.Marker{ProducerID: id, ProducerEpoch: s.Epoch + int16(id%2), CoordinatorEpoch: int32(x.epoch), Commit: x.oneIn(2)}.Batch(now)
	}
	var builder batch.Builder
	if id >= 0 {
		builder.Producer = &batch.Producer{ID: id, Epoch: s.Epoch, BaseSequence: s.LastSequence + 1, Transactional: id > 0}
	}
	for range 1 + x.random.IntN(3) {
		builder.Add(batch.Record{Timestamp: now, Key: fmt.Append(nil, x.random.IntN(25)), Value: make([]byte, x.random.IntN(60))})
	}
	return builder.Build()
}

func (x *txnTrial) append(b batch.Batch) {
	l := x.first
	first, fault := l.CheckSequence(b)
	if m, ok := b.Marker(); ok {
		first, fault = nil, l.CheckMarker(m)
	}
	if (first != nil || fault != nil) && !x.vague {
		x.fatalf("producer %d's batch at offset %d gets %v, %v", b.ProducerID(), l.End(), first, fault)
	}
	x.until(l, "room", func() bool {
		room, err := l.Room(len(b))
		if x.must(err); room {
			l.Append(b, x.epoch)
			x.batches = append(x.batches, b)
		}
		return room
	})
}

// pick returns a batch that begins at or above an offset, or nil.
func (x *txnTrial) pick(from Offset) batch.Batch {
	i := slices.IndexFunc(x.batches, func(b batch.Batch) bool { return b.BaseOffset() >= from })
	if i < 0 {
		return nil
	}
	return x.batches[i+x.random.IntN(len(x.batches)-i)]
}

func (x *txnTrial) commit() {
	x.settle(x.first)
	if b := x.pick(x.highWatermark); b != nil {
		x.highWatermark = b.NextOffset()
	}
	x.checkState(x.first, x.batches)
}

func (x *txnTrial) truncate() {
	x.settle(x.first)
	from := x.first.Start() + 1
	if !x.forced || x.oneIn(2) {
		from = max(from, x.highWatermark)
	}
	if b := x.pick(from); b != nil {
		x.epoch++
		x.unsettled = b.BaseOffset() < x.highWatermark
		x.rig.truncate(x.first, x.between(b.BaseOffset(), b.NextOffset()-1))
		x.followEnd()
	}
}

// followEnd brings the model down to the log. Below the high watermark, what retention and
// compaction have taken is lost, and the log needs its leader's word on it.
func (x *txnTrial) followEnd() {
	l := x.first
	x.batches, x.highWatermark = x.batches.upTo(l.End()), min(x.highWatermark, l.End())
	if x.vague = x.vague || x.unsettled; x.unsettled && (l.Start() > 0 || l.Policy.Compaction.Enabled) {
		x.quiet(l)
		x.batches = append(x.batches.upTo(l.Start()), x.read(l, &Cursor{}, l.Start())...)
		x.do(func() { x.must(l.AdoptProducers(x.batches.state(l.End()))) })
		x.until(l, "the checkpoint", l.Checkpointed)
	}
	x.unsettled = false
	x.checkState(l, x.batches)
}

func (x *txnTrial) compact() {
	x.do(func() {
		settled := min(x.first.Compacted(), x.copy.Compacted())
		if x.forced {
			settled = x.first.Compacted()
		}
		x.first.AllowCompaction(x.first.StableEnd(x.highWatermark), settled)
		x.copy.AllowCompaction(x.copy.StableEnd(x.copy.DurableEnd()), settled)
		x.first.store.Compact()
	})
	x.world.RunFor(time.Duration(x.random.IntN(20)) * time.Millisecond)
}

// follow copies a part of what is committed, and is primed if that is all of it.
func (x *txnTrial) follow() {
	if x.quiet(x.first); x.copy.End() < x.first.Start() {
		x.do(func() { x.copy.Restart(x.first.Start()) })
		x.truncated(x.copy)
	}
	batches := chronicle(x.read(x.first, &Cursor{}, x.copy.End())).upTo(x.highWatermark)
	if x.oneIn(2) {
		batches = batches[:x.random.IntN(len(batches)+1)]
	}
	if x.write(x.copy, batches...); x.copy.End() == x.highWatermark {
		x.do(func() { x.must(x.copy.AdoptProducers(x.first.Producers(x.highWatermark))) })
		x.checkState(x.copy, x.batches.upTo(x.highWatermark))
		x.check(x.copy, &x.cursors[1])
	}
}

// spoilAborts removes, shortens or damages one aborts file.
func (x *txnTrial) spoilAborts() {
	x.quiet(x.first)
	fsys := x.machine.FS()
	names, _ := fsys.List(x.first.dir)
	if names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, abortsSuffix) }); len(names) == 0 {
		return
	}
	path := x.first.dir + "/" + names[x.random.IntN(len(names))]
	x.must(x.job(func() error {
		data, err := netio.ReadFile(fsys, path)
		if err != nil || len(data) == 0 || x.oneIn(3) {
			return netio.RemoveFile(fsys, path)
		}
		at := x.random.IntN(len(data))
		if data[at] ^= 1; x.oneIn(2) {
			data = data[:at]
		}
		return netio.WriteFile(fsys, path, data)
	}))
}

func (x *txnTrial) checkState(l *Log, batches chronicle) {
	if got, want := l.StableEnd(x.highWatermark), max(l.Start(), batches.stableEnd(x.highWatermark)); got != want {
		x.fatalf("%s is stable below %d at high watermark %d; want %d", l, got, x.highWatermark, want)
	}
	wanted := batches.producers()
	for _, got := range l.ProducerStates() {
		want, known := wanted[got.ID]
		if delete(wanted, got.ID); !known {
			want.OpenSince = -1 // Truncation leaves an orphan.
		}
		if len(l.producers.byID[got.ID].batches) == 0 { // So it does with one whose remembered batches it took.
			want.LastTimestamp = got.LastTimestamp
		}
		if got.OpenSince != want.OpenSince || known && !x.vague && got != want || l.InTransaction(got.ID, want.Epoch) != (want.OpenSince >= 0) {
			x.fatalf("%s has %+v; want %+v", l, got, want)
		}
	}
	for _, want := range wanted {
		if want.OpenSince >= 0 || !x.vague && want.CoordinatorEpoch >= 0 {
			x.fatalf("%s lacks %+v", l, want)
		}
	}
}

func (x *txnTrial) check(l *Log, c *Cursor) {
	x.settle(l)
	x.quiet(l)
	stable := l.StableEnd(x.highWatermark)
	for _, from := range []Offset{x.between(l.Start(), stable), l.Start()} {
		got, want := x.readCommitted(l, c, from, stable, 1<<x.random.IntN(14)), x.batches.committed(from, stable)
		if !slices.Equal(got, want) && (!l.Policy.Compaction.Enabled || !sameTable(got, want)) {
			x.fatalf("a reader of [%d, %d) in %s gets %v\nwant %v", from, stable, l, got, want)
		}
	}
	x.checkMarkers(l)
}

// checkMarkers sees that every batch still has its own marker.
func (x *txnTrial) checkMarkers(l *Log) {
	held := chronicle(x.read(l, &Cursor{}, l.Start()))
	for i, b := range held {
		if !joinsTransaction(b) {
			continue
		}
		at := slices.IndexFunc(x.batches, func(o batch.Batch) bool { return o.BaseOffset() == b.BaseOffset() })
		got, want := held.markerOf(i), x.batches.markerOf(at)
		if want != nil && want.BaseOffset() < l.End() && (got == nil || got.BaseOffset() != want.BaseOffset()) {
			x.fatalf("in %s the batch at %d has lost its marker, at %d", l, b.BaseOffset(), want.BaseOffset())
		}
	}
}

func (x *txnTrial) run(acts int) bool {
	return x.survives(func() {
		x.boot()
		x.first, x.copy = x.log(0), x.log(1)
		if x.must(x.first.Err()); x.first.End() < x.highWatermark && !x.unsettled {
			x.fatalf("it came back with %d offsets of %d", x.first.End(), x.highWatermark)
		}
		x.followEnd()
		x.check(x.first, &x.cursors[0])
		for range acts {
			x.act()
		}
	})
}

func TestTransactionsSurviveAPowerCutAtAnyStep(t *testing.T) {
	for seed := range seeds(1) {
		for step, cut := 1, true; cut; step++ {
			x := newTxnTrial(t, seed+5)
			x.policy.SegmentBytes = 1500
			cut = x.cutAtStep(step, 24, x.run)
		}
	}
}

func TestTransactionsFollowTheirModelThroughCrashesAndStops(t *testing.T) {
	for seed := range seeds(12) {
		x := newTxnTrial(t, seed)
		x.crashOrStop(x.random, 1500, 35, x.run)
	}
}
