package simio_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
)

// afterCut tells a story about the file /f, and reports what a power cut leaves.
func afterCut(story func(*rig, netio.File)) func(*rig) string {
	return func(r *rig) string {
		story(r, r.create("/f", 0))
		r.PowerCut()
		return r.letters("/f")
	}
}

func TestPowerCutKeepsAnyVersionOfEachUnsyncedSector(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "aa")
		r.must(r.do(sync(f)))
		r.put(f, 0, "bb")
		r.put(f, 1, "c")
	}), "aa", "ab", "ac", "ba", "bb", "bc")
}

func TestPowerCutKeepsAnyUnsyncedSize(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "a")
		r.put(f, 1, "b")
	}), "", ".", "a", "..", "a.", ".b", "ab")
}

func TestUnsyncedTruncationCanBeUndone(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "ab")
		r.must(r.do(sync(f)))
		r.must(r.job(func(netio.FS) error { return f.Truncate(512) }))
	}), "a", "a.", "ab")
}

func TestSyncCoversOnlyEarlierWrites(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "a")
		stall := r.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
		synced := r.submit(sync(f))
		r.w.RunFor(time.Second)
		r.put(f, 0, "b")
		stall.Lift()
		r.must(r.await(synced).err)
	}), "a", "b")
}

func TestFlushPromisesNothing(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "a")
		r.must(r.do(&netio.Op{Kind: netio.Flush, File: f, Len: 512}))
	}), "", ".", "a")
}

func TestDurableWriteCoversOnlyItself(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "ax")
		op := write(f, 1, "bc")
		op.Flags = netio.Durable
		r.must(r.do(op))
	}), ".bc", "abc")
}

func TestDurableWriteInFlightCanTear(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "aa")
		r.must(r.do(sync(f)))
		r.PowerCutAtStep(r.Steps() + 1)
		op := write(f, 0, "bb")
		op.Flags = netio.Durable
		if r.await(r.submit(op)).done {
			t.Fatal("the write completed although the power was cut")
		}
	}), "aa", "ab", "ba", "bb")
}

func TestRetryAfterFailedSyncSucceedsWithoutTheData(t *testing.T) {
	for _, failing := range []netio.Kind{netio.Sync, netio.Flush} {
		wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
			r.put(f, 0, "a")
			r.must(r.do(sync(f)))
			r.put(f, 0, "b")
			r.Inject(simio.Fault{Ops: simio.Sync | simio.Flush, Path: "/f", Err: syscall.EIO, Times: 1})
			if err := r.do(&netio.Op{Kind: failing, File: f, Len: 512}); !errors.Is(err, syscall.EIO) {
				t.Fatalf("got %v, want EIO", err)
			}
			r.must(r.do(sync(f)))
			if got := r.letters("/f"); got != "b" {
				t.Fatalf("the cache holds %q, want b", got)
			}
		}), "a")
	}
}

func TestDiskThatIgnoresSyncsLosesData(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.IgnoreSyncs(true)
		r.put(f, 0, "a")
		r.must(r.do(sync(f)))
	}), "", ".", "a")
}

func TestKillKeepsTheCacheButMakesNothingDurable(t *testing.T) {
	wantOutcomes(t, afterCut(func(r *rig, f netio.File) {
		r.put(f, 0, "a")
		r.Kill()
		if got := r.letters("/f"); got != "a" {
			t.Fatalf("the cache holds %q, want a", got)
		}
	}), "", ".", "a")
}

func TestSyncedFileNeedsItsDirectorySynced(t *testing.T) {
	wantOutcomes(t, func(r *rig) string {
		r.must(netio.WriteFile(r.FS(), "/x", sectors("x")))
		r.must(netio.WriteFile(r.FS(), "/y", sectors("y")))
		r.PowerCut()
		return r.letters("/x") + " " + r.letters("/y")
	}, "x y", "missing y", "x missing", "missing missing")
}

func TestRenamedFileKeepsOneOfItsNames(t *testing.T) {
	wantOutcomes(t, func(r *rig) string {
		r.must(netio.ReplaceFile(r.FS(), "/a", sectors("x")))
		r.must(r.FS().Rename("/a", "/b"))
		r.must(netio.WriteFile(r.FS(), "/a", sectors("y")))
		r.PowerCut()
		return r.letters("/a") + " " + r.letters("/b")
	}, "x missing", "missing x", "y x")
}

func TestReplaceFileLeavesOldOrNewAtEveryStep(t *testing.T) {
	wantOutcomes(t, func(r *rig) string {
		r.must(netio.ReplaceFile(r.FS(), "/f", sectors("aa")))
		r.PowerCutAtStep(1 + r.w.Rand().IntN(8))
		res := r.await(r.spawn(func(fsys netio.FS) error { return netio.ReplaceFile(fsys, "/f", sectors("bbb")) }))
		r.PowerCut()
		if res.done {
			return "done " + r.letters("/f")
		}
		return r.letters("/f")
	}, "aa", "bbb", "done bbb")
}

func TestFullDiskRefusesUntilSpaceIsFreed(t *testing.T) {
	r := newRig(t, 1)
	r.SetCapacity(2 * netio.BlockSize)
	f, hog := r.create("/f", 0), r.create("/hog", 0)
	r.must(r.job(func(netio.FS) error { return hog.Allocate(0, netio.BlockSize) }))

	twoBlocks := strings.Repeat("a", 16)
	if res := r.await(r.submit(write(f, 0, twoBlocks))); res.n != netio.BlockSize || !errors.Is(res.err, syscall.ENOSPC) {
		t.Fatalf("wrote %d bytes with %v, want one block and ENOSPC", res.n, res.err)
	}
	r.must(r.FS().Remove("/hog"))
	if err := r.do(write(f, 0, twoBlocks)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v while the removed file was open, want ENOSPC", err)
	}
	r.must(r.job(func(netio.FS) error { return hog.Close() }))
	r.must(r.do(write(f, 0, twoBlocks)))
}

func TestWriteReadsItsBufferLate(t *testing.T) {
	r := newRig(t, 1)
	f := r.create("/f", 0)
	r.Inject(simio.Fault{Ops: simio.Write, Delay: time.Minute})
	op := write(f, 0, "a")
	res := r.submit(op)
	r.w.RunFor(time.Second)
	op.Bufs[0][0] = 'b'
	r.must(r.await(res).err)
	if got := r.letters("/f"); got != "b" {
		t.Errorf("the file holds %q, want b", got)
	}
}

func TestWritesFinishInEitherOrder(t *testing.T) {
	wantOutcomes(t, func(r *rig) string {
		f := r.create("/f", 0)
		first, second := r.submit(write(f, 0, "a")), r.submit(write(f, 0, "b"))
		r.await(first)
		r.await(second)
		return r.letters("/f")
	}, "a", "b")
}
