package engine

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"millrace/engine/batch"
	"millrace/netio/simio"
)

// startCompaction rolls the log, and has it compacted as far as it is stable.
func (r *rig) startCompaction(l *Log, settled Offset) {
	r.t.Helper()
	l.Policy.Compaction = Compaction{Enabled: true, TombstoneMillis: time.Hour.Milliseconds()}
	r.until(l, "a new segment", func() bool {
		l.AllowCompaction(l.StableEnd(l.End()), settled)
		return l.active().size == 0
	})
	r.do(l.store.Compact)
}

func (r *rig) compactAll(l *Log, settled Offset) {
	r.t.Helper()
	r.startCompaction(l, settled)
	r.quiet(l)
	r.must(l.Err())
}

func (r *rig) wantOffsets(l *Log, why string, want ...Offset) {
	r.t.Helper()
	var got []Offset
	for _, b := range r.read(l, &Cursor{}, l.Start()) {
		got = append(got, b.BaseOffset())
	}
	if !slices.Equal(got, want) {
		r.fatalf("%s, the log has batches at %v; want %v", why, got, want)
	}
}

func TestAMarkerGoesAfterItsBatchesItsHorizonAndEveryReplica(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0,
		inTxn(1, 0, 0, "a"), committing(1, 0),
		inTxn(1, 0, 1, "a"), aborting(1, 0),
		inTxn(1, 0, 2, "b"), committing(1, 0),
		keyed(nil, "b"))...)
	r.compactAll(l, 7)
	r.wantOffsets(l, "at first", 0, 1, 3, 5, 6)

	r.world.RunFor(2 * time.Hour)
	r.compactAll(l, 3)
	r.wantOffsets(l, "while a replica lags", 0, 1, 3, 5, 6)
	r.checkpoint(l)
	l = r.powerCycle()
	r.compactAll(l, 4)
	r.wantOffsets(l, "once it has passed one", 0, 1, 5, 6)
	r.compactAll(l, 7)
	r.wantOffsets(l, "once it has passed both", 0, 1, 6)

	r.write(l, placed(7, keyed(nil, "a"))...)
	r.compactAll(l, 8)
	r.wantOffsets(l, "when the last record has just gone", 1, 6, 7)
	r.world.RunFor(2 * time.Hour)
	r.compactAll(l, 8)
	r.wantOffsets(l, "in the end", 6, 7)

	r.checkpoint(l)
	r.quiet(l)
	if names, _ := r.machine.FS().List(l.dir); strings.Contains(strings.Join(names, " "), abortsSuffix) {
		t.Errorf("an aborts file stays: %v", names)
	}
}

func TestAReplicaClaimsNoCompactionThatACrashWouldUndo(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1, 0, 0, "a"), aborting(1, 0))...)
	r.checkpoint(l)
	stall := r.machine.Inject(simio.Fault{Ops: simio.Rename, Stall: true})
	r.startCompaction(l, 0)
	if r.await("the checkpoint after the pass", func() bool { return stall.Hits() == 1 }); l.compacted != 2 || l.Compacted() != 0 {
		t.Errorf("it is compacted below %d, and claims %d", l.compacted, l.Compacted())
	}
	stall.Lift()
	r.until(l, "the claim", func() bool { return l.Compacted() == 2 })
	r.wantOffsets(r.powerCycle(), "after a power cut", 1)
}

func TestACursorForgetsAnAbortWhoseMarkerHasGone(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1, 0, 0, "a"), aborting(1, 0), inTxn(1, 0, 1, "b"), committing(1, 0), inTxn(2, 0, 0, "c"), inTxn(3, 0, 0, "d"), committing(3, 0))...)
	r.write(l, placed(7, aborting(2, 0))...)
	r.checkpoint(l)
	l = r.powerCycle()
	var cursor Cursor
	want := r.readCommitted(l, &cursor, 0, l.StableEnd(8), 1000)
	r.compactAll(l, 2)
	r.world.RunFor(2 * time.Hour)
	r.compactAll(l, 2)
	r.wantOffsets(l, "after two passes", 2, 3, 5, 6, 7)
	if got := r.readCommitted(l, &cursor, 0, 8, 1000); len(want) != 2 || !slices.Equal(got, want) {
		t.Errorf("the reader gets %v, and got %v", got, want)
	}
}

func TestAnAbortedBatchThatEndsAPassStaysEmptyAndKeepsItsMarker(t *testing.T) {
	r, l := startRig(t, 1)
	l.Policy.SegmentBytes = 150
	r.write(l, placed(0, keyed(nil, "a"), inTxn(1, 0, 0, "a"), inTxn(2, 0, 0, "b"), aborting(1, 1))...)
	r.compactAll(l, 4)
	held := r.read(l, &Cursor{}, 0)
	if r.wantOffsets(l, "below an open transaction", 0, 1, 2, 3); held[1].Count() != 0 || l.compacted != 2 {
		t.Errorf("the aborted batch has %d records, and the log is compacted below %d", held[1].Count(), l.compacted)
	}
}

func TestAPassGetsThroughMoreAbortsThanItsWindowHolds(t *testing.T) {
	r, l := startRig(t, 1)
	batches, want := manyAborts(3 * windowAborts)
	for i := range 100 { // None of these may displace a committed record.
		batches = append(batches, inTxn(5, 0, int32(i), strconv.Itoa(10*i)))
	}
	r.write(l, placed(0, append(batches, aborting(5, 0))...)...)
	r.checkpoint(l)
	r.compactAll(l, 0)
	data := slices.DeleteFunc(r.read(l, &Cursor{}, 0), batch.Batch.Control)
	if got := r.readCommitted(l, &Cursor{}, 0, l.End(), 1<<20); !slices.Equal(got, want) || len(data) != len(want) {
		t.Errorf("%d batches stay, and a reader gets %d records; want %d", len(data), len(got), len(want))
	}
}

func TestAMarkerOutlastsThePassesBeforeItsHorizon(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1, 0, 0, "a"), aborting(1, 0), keyed(nil, "b"))...)
	r.compactAll(l, 3)
	for next := Offset(3); next < 6; next++ {
		r.write(l, placed(next, keyed(nil, "b"))...)
		r.compactAll(l, next+1)
		r.wantOffsets(l, "after another pass", 1, next)
	}
}
