package engine

import (
	"math"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"millrace/engine/batch"
	"millrace/netio/simio"
)

// manyAborts is n transactions, of which each tenth commits, inside one that is long and aborts.
func manyAborts(n int) (batches chronicle, want []sighting) {
	batches = append(batches, inTxn(9, 0, 0, "long"))
	for i := range n {
		id, epoch, key, end := int64(i%3), int16(i/3), strconv.Itoa(i), aborting
		if i%10 == 0 {
			end, want = committing, append(want, sighting{Offset(len(batches)), key})
		}
		batches = append(batches, inTxn(id, epoch, 0, key), end(id, epoch+1))
	}
	return placed(0, append(batches, inTxn(9, 0, 1, "long"), aborting(9, 1))...), want
}

func TestAbortsTakeBoundedMemoryAndCheckpointSpace(t *testing.T) {
	batches, want := manyAborts(5 * windowAborts)
	for _, segmentBytes := range []int64{300 << 10, 1 << 20} {
		r, l := startRig(t, 1)
		l.Policy.SegmentBytes = segmentBytes
		r.write(l, batches...)
		end := l.StableEnd(l.End())
		r.checkpoint(l)
		inMemory := 0
		for _, s := range l.segments {
			inMemory += cap(s.aborts.recent)
		}
		if size := len(l.recorded.encoded); size > 1000 || inMemory > 2*keptAborts {
			t.Errorf("the ledger takes %d bytes, and %d entries are in memory", size, inMemory)
		}
		for _, maxBytes := range []int{20 << 10, 1 << 20} {
			var cursor Cursor
			if got := r.readCommitted(l, &cursor, 0, end, maxBytes); !slices.Equal(got, want) {
				t.Errorf("a reader gets %d records; want %d", len(got), len(want))
			}
			cursor = Cursor{}
			records := r.fetchCommitted(l, &cursor, 0, end, maxBytes)
			if n := len(cursor.aborts.aborts); n > windowAborts || len(r.consume(&records)) == 0 {
				t.Errorf("its cursor holds %d entries", n)
			}
			l = r.powerCycle()
		}
	}
}

func TestAReaderNearTheEndNeedsNoSeek(t *testing.T) {
	r, l := startRig(t, 1)
	batches, _ := manyAborts(2 * keptAborts)
	r.write(l, batches...)
	r.checkpoint(l)
	end := l.StableEnd(l.End())
	r.do(func() {
		records, found := l.Read(&Cursor{}, Request{From: end - 3, Below: end, MaxBytes: 1 << 20, ReadCommitted: true})
		if want := []Aborted{{9, 0}, {1, end - 4}}; !found || !slices.Equal(records.Aborted, want) {
			t.Errorf("found %v, with %v; want %v", found, records.Aborted, want)
		}
		records.Release(r.loop)
	})
}

// coldAborts is a restarted log of several segments, which has lost the aborts file of the last.
func coldAborts(t *testing.T, seed uint64) (r *rig, l *Log, want []sighting) {
	r, l = startRig(t, seed)
	l.Policy.SegmentBytes = 2000
	batches, want := manyAborts(40)
	r.write(l, batches...)
	l.StableEnd(l.End())
	r.checkpoint(l)
	l = r.powerCycle()
	r.must(r.machine.FS().Remove(l.active().stem(l.dir) + abortsSuffix))
	return r, l, want
}

func TestALostAbortsFileIsRebuiltEvenOnAFullDisk(t *testing.T) {
	r, l, want := coldAborts(t, 1)
	full := r.machine.Inject(simio.Fault{Ops: simio.Write, Err: syscall.ENOSPC})
	for range 2 {
		if got := r.readCommitted(l, &Cursor{}, 0, l.End(), 500); !slices.Equal(got, want) {
			t.Fatalf("a reader gets %v", got)
		}
		full.Lift()
	}
	source, n := l.abortSource(l.active()), 0
	r.must(r.job(func() error { return source.file.read(source.count, 0, func(abort) bool { n++; return true }) }))
	if n != source.count {
		t.Errorf("the new file has %d entries of %d", n, source.count)
	}
}

func TestAnIndexThatCannotBeRebuiltTakesTheLogOffline(t *testing.T) {
	r, l, _ := coldAborts(t, 1)
	r.edit(l, l.active(), func(file []byte) []byte {
		file[len(file)-8] ^= 1 // The last marker's.
		return file
	})
	var cursor Cursor
	r.call("a seek", func(done func()) { l.SeekCommitted(&cursor, 0, done) })
	if _, found := l.Read(&cursor, Request{Below: l.End(), MaxBytes: 1000, ReadCommitted: true}); found || !l.Damaged() {
		t.Errorf("found %v, err %v", found, l.Err())
	}
}

func TestAShortageOfDescriptorsOnlyDelaysAReader(t *testing.T) {
	r, l, want := coldAborts(t, 1)
	var cursor Cursor
	r.call("a seek", func(done func()) { l.Seek(&cursor, 0, done) })
	short := r.machine.Inject(simio.Fault{Ops: simio.Open, Path: abortsSuffix, Err: syscall.EMFILE})
	r.call("a seek", func(done func()) { l.SeekCommitted(&cursor, 0, done) })
	if _, found := l.Read(&cursor, Request{Below: l.End(), MaxBytes: 1000, ReadCommitted: true}); found || short.Hits() == 0 {
		t.Fatal("it read without the index")
	}
	short.Lift()
	if got := r.readCommitted(l, &cursor, 0, l.End(), 500); !slices.Equal(got, want) {
		t.Errorf("a reader gets %v", got)
	}
}

func TestSegmentsMayGoAtAnyMomentOfASeekOrAPass(t *testing.T) {
	for moment := range 40 {
		r, l, want := coldAborts(t, uint64(moment))
		var cursor Cursor
		sought, start := false, l.segments[1].base
		r.do(func() {
			l.Policy.Compaction = Compaction{Enabled: true, MaxLagMillis: math.MaxInt64}
			l.AllowCompaction(l.End(), 0)
			l.store.Compact()
			l.SeekCommitted(&cursor, start, func() { sought = true })
		})
		r.world.RunFor(time.Duration(moment*50) * time.Microsecond)
		r.do(func() { l.Trim(start) })
		r.await("the seek", func() bool { return sought })
		r.quiet(l)
		want = slices.DeleteFunc(want, func(s sighting) bool { return s.offset < start })
		if got := r.readCommitted(l, &cursor, start, l.End(), 500); !slices.Equal(got, want) {
			r.fatalf("a reader gets %v", got)
		}
	}
}

func TestASeekThatIsOvertakenStillServesItsReader(t *testing.T) {
	for name, overtake := range map[string]func(*rig, *Log){
		"compaction": func(r *rig, l *Log) {
			r.startCompaction(l, 0)
			r.await("the pass", func() bool { return l.store.compactor.log == nil })
			r.checkpoint(l)
		},
		"eviction": func(r *rig, l *Log) { r.do(func() { l.store.files.drop(l.segments[0]) }) },
	} {
		r, l, want := coldAborts(t, 1)
		stall := r.machine.Inject(simio.Fault{Ops: simio.Open, Path: abortsSuffix, Stall: true, Times: 1})
		var cursor Cursor
		var records Records
		found := false
		r.story = name
		r.do(func() {
			l.SeekCommitted(&cursor, 0, func() {
				records, found = l.Read(&cursor, Request{Below: l.End(), MaxBytes: 1000, ReadCommitted: true})
			})
		})
		r.await("the search to stall", func() bool { return stall.Hits() == 1 })
		overtake(r, l)
		stall.Lift()
		r.await("a Read to succeed after the seek", func() bool { return found })
		r.consume(&records)
		if got := r.readCommitted(l, &cursor, 0, l.End(), 500); !slices.Equal(got, want) {
			r.fatalf("a reader gets %v", got)
		}
	}
}

func TestMarkersCountInASeekByTime(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, placed(0, inTxn(1, 0, 0, "a"), batch.Marker{ProducerID: 1}.Batch(70))...)
	if match := r.seekTime(l, 6); match == nil || *match != (Match{1, 70}) || l.MaxTimestamp() != 70 {
		t.Errorf("it finds %v, and the greatest time is %d", match, l.MaxTimestamp())
	}
}
