package engine

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/netio/simio"
)

func TestStagedBatchesCanBeReadWhileTheirCommitRuns(t *testing.T) {
	r, l := startRig(t, 1)
	batches := series(recipe{bytes: 100}, 4, 1)
	size := len(batches[0])
	r.write(l, batches[0])
	r.machine.Inject(simio.Fault{Ops: simio.Write, Path: journalsName, Stall: true})
	var told []Offset
	l.OnStaged = func() { told = append(told, l.Staged()) }
	r.must(r.offer(l, batches[1:3]...))
	r.must(r.offer(l, batches[3]))
	if !slices.Equal(told, []Offset{3}) || l.Written() != 0 || l.DurableEnd() != 1 || l.Appended() != int64(4*size) {
		t.Fatalf("told %v; written %d, durable %d", told, l.Written(), l.DurableEnd())
	}
	for _, c := range []struct {
		spare, limit int
		atLeastOne   bool
		next         Offset
	}{{9 * size, 9 * size, false, 3}, {9 * size, 2*size - 1, false, 2}, {2*size - 1, 9 * size, true, 2}, {size, 1, true, 2}, {size, 1, false, 1}, {size - 1, 1, true, 1}} {
		dst := append(make([]byte, 0, 2+c.spare), "ab"...)
		got, next := l.CopyUnwritten(dst, 1, c.limit, c.atLeastOne)
		if next != c.next || &got[0] != &dst[0] || !bytes.Equal(got, append([]byte("ab"), slices.Concat(batches[1:c.next]...)...)) {
			t.Errorf("%+v: %d bytes, up to %d", c, len(got), next)
		}
	}
	r.call("a seek", func(done func()) { l.Seek(&Cursor{}, 2, done) })
	r.want(l, batches[:3]...)
}

func TestADamagedLogCanStartAfresh(t *testing.T) {
	old, fresh := series(recipe{bytes: 100}, 9, 1), series(recipe{epoch: 1, bytes: 100}, 2, 1)
	for name, damage := range map[string]func(*rig, *Log) *Log{
		"with batches in flight": func(r *rig, l *Log) *Log {
			r.must(r.offer(l, recipe{base: 9, bytes: 20 << 10}.build()))
			l.MarkDamaged(errors.New("a follower saw a bad checksum"))
			return l
		},
		"found by recovery": func(r *rig, l *Log) *Log {
			r.must(r.machine.FS().Remove(l.active().stem(l.dir) + segmentSuffix))
			r.must(r.machine.FS().SyncDir(l.dir))
			return r.powerCycle()
		},
	} {
		for step, cut := 1, true; cut; step++ {
			r, l := startRig(t, 1)
			r.story = name
			r.write(l, old...)
			if l = damage(r, l); !l.Damaged() {
				r.fatalf("it is not damaged")
			}
			deleted := false
			r.machine.PowerCutAtStep(r.machine.Steps() + step)
			cut = !r.survives(func() {
				r.call("the deletion", l.Delete)
				deleted = true
				r.write(r.log(0), fresh...)
			})
			r.machine.PowerCutAtStep(0)
			if l = r.powerCycle(); !cut {
				r.want(l, fresh...)
			} else if deleted {
				r.want(l, fresh[:min(2, l.End())]...)
			}
		}
	}
}

func TestALateRemovalNeverReachesTheNextLogOfTheSameName(t *testing.T) {
	r, l := startRig(t, 1)
	b := recipe{}.build()
	r.write(l, b)
	stall := r.machine.Inject(simio.Fault{Ops: simio.Remove, Path: logsName, Stall: true, Times: 1})
	r.do(func() { l.Trim(1) })
	r.await("the removal to stall", func() bool { return stall.Hits() == 1 })
	r.world.After(time.Second, stall.Lift)
	r.call("the deletion", l.Delete)
	r.write(r.log(0), b)
	r.world.RunFor(2 * time.Second)
	r.stop()
	r.boot()
	r.want(r.log(0), b)
}

func TestTheHighWatermarkIsSavedByTheIntervalOrAStopAndFallsWithTheLog(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, series(recipe{}, 9, 1)...)
	r.checkpoint(l)
	want := func(committed Offset) {
		t.Helper()
		if l = r.powerCycle(); l.Committed() != committed {
			t.Fatalf("committed %d; want %d", l.Committed(), committed)
		}
	}
	r.do(func() { l.NoteCommitted(4); l.NoteCommitted(2) })
	r.world.RunFor(r.cfg.CheckpointInterval + time.Second)
	want(4)
	r.do(func() { l.NoteCommitted(7) })
	r.stop()
	want(7)
	r.truncate(l, 5)
	want(5)
}

func TestSyncDelayShowsStallsAndFades(t *testing.T) {
	for _, bytes := range []int{10, 20 << 10} { // Journaled, and bypassed.
		r, l := startRig(t, 1)
		want := func(why string, low, high time.Duration) {
			t.Helper()
			var got time.Duration
			if r.do(func() { got = l.store.SyncDelay() }); got < low || got > high {
				t.Errorf("%d bytes, %s: %v", bytes, why, got)
			}
		}
		r.write(l, recipe{}.build())
		stall := r.machine.Inject(simio.Fault{Ops: simio.Sync, Stall: true, Times: 1})
		r.must(r.offer(l, recipe{base: 1, bytes: bytes}.build()))
		r.world.RunFor(300 * time.Millisecond)
		want("during a stall", 290*time.Millisecond, 310*time.Millisecond)
		stall.Lift()
		for _, b := range series(recipe{base: 2, bytes: bytes}, 20, 1) {
			r.write(l, b)
		}
		want("twenty quick syncs later", 200*time.Millisecond, 350*time.Millisecond)
		r.world.RunFor(2 * time.Second)
		want("when idle", 0, 0)
	}
}

func TestAFreshNodeAdoptsAClusterIDOnce(t *testing.T) {
	const joined, other = "AQIDBAUGBwgJCgsMDQ4PEA", "AAAAAAAAAAAAAAAAAAAAAQ"
	r := newRig(t, 1)
	defer r.world.Close()
	r.cfg.NodeID, r.cfg.Dirs = 7, []string{"/a", "/b"}
	mark := func(id string) error { return r.job(func() error { return r.storage.MarkStarted(id) }) }
	owner := func() (node int32, err error) {
		_ = r.job(func() error { node, err = Owner(r.process, r.cfg.Dirs); return nil })
		return node, err
	}
	r.open()
	if _, err := owner(); err == nil || mark("") == nil || mark(joined+"A") == nil {
		t.Fatal("a node that never started has an owner, or a bad id was taken")
	}
	r.must(mark(joined))
	first := r.storage.Dirs()[0].ID()

	r.machine.PowerCut()
	slices.Reverse(r.cfg.Dirs)
	r.open()
	dirs := r.storage.Dirs()
	if node, _ := owner(); node != 7 || r.storage.ClusterID() != joined || dirs[1].ID() != first || dirs[0].ID() == first {
		t.Fatalf("node %d of cluster %s", node, r.storage.ClusterID())
	}
	if err := mark(other); err == nil || !strings.Contains(err.Error(), joined) {
		t.Errorf("another cluster's id gives %v", err)
	}
}

func TestADeletionOutlastsAShortageOfDescriptors(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, recipe{}.build())
	r.machine.Inject(simio.Fault{Ops: simio.Stat, Path: l.dir, Err: syscall.EMFILE, Times: 3})
	if r.call("the deletion", l.Delete); len(r.segmentFiles(l)) > 0 {
		t.Error("its files stay")
	}
}
