package engine

import (
	"bytes"
	"io"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"millrace/engine/batch"
	"millrace/netio/simio"
)

func TestReplayDoesNotReviveTruncatedBytesUnderAnotherShardCount(t *testing.T) {
	for seed := range uint64(10) {
		r := newRig(t, seed)
		r.cfg.Shards = 4
		r.boot()
		old, fresh := series(recipe{bytes: 100}, 9, 1), series(recipe{base: 3, epoch: 1, bytes: 100}, 2, 1)
		r.write(r.log(3), old[:6]...)

		r.cfg.Shards = 2
		r.powerCycle()
		r.write(r.log(3), old[6:]...)
		r.truncate(r.log(3), 3)
		r.write(r.log(3), fresh...)

		r.cfg.Shards = 4
		r.powerCycle()
		r.want(r.log(3), slices.Concat(old[:3], fresh)...)
		r.world.Close()
	}
}

func TestAnOwedNoteDoesNotOutliveItsOffsets(t *testing.T) {
	for name, change := range map[string]func(*rig, *Log){
		"truncation": func(r *rig, l *Log) { r.truncate(l, 0) },
		"deletion": func(r *rig, l *Log) {
			r.call("the deletion", l.Delete)
			r.checkpoint(r.log(0))
		},
		"a restart further on that is never recorded": func(r *rig, l *Log) {
			r.machine.Inject(simio.Fault{Ops: simio.Rename, Stall: true, Times: 1})
			r.do(func() { l.Restart(50) })
		},
	} {
		r, l := startRig(t, 1)
		r.write(l, recipe{bytes: 20 << 10}.build())
		if r.story = name; !l.writer.noteDue {
			r.fatalf("no note is owed for the bypassed batch")
		}
		change(r, l)
		r.world.RunFor(2 * noteDelay)
		r.must(r.powerCycle().Err())
	}
}

func TestBytesInARangeOutliveTheirTruncation(t *testing.T) {
	r, l := startRig(t, 1)
	old, fresh := series(recipe{bytes: 1000}, 20, 1), series(recipe{base: 7, epoch: 1, bytes: 1000}, 20, 1)
	r.write(l, old...)
	var cursor Cursor
	stalled := r.fetch(l, &cursor, 0, 1<<20)
	if len(stalled.Copied) > 0 {
		t.Fatal("the batches are not in the file")
	}

	r.truncate(l, 7)
	r.write(l, fresh...)
	r.checkpoint(l)
	r.quiet(l)
	r.do(func() { stalled.Failed(r.loop, io.ErrUnexpectedEOF) })
	if got := r.consume(&stalled); !bytes.Equal(got, slices.Concat(old...)) {
		t.Error("the stalled reader's bytes changed")
	}
	if got := r.read(l, &cursor, 0); !sameBatches(got, slices.Concat(old[:7], fresh)) {
		t.Errorf("its cursor then finds %s", spans(got))
	}

	r.stop()
	r.boot()
	if l = r.log(0); r.fileSize(l, l.segments[0]) != l.segments[0].size {
		t.Error("the next start kept the dropped bytes")
	}
}

func TestAFullDiskIsTruncatedAndGetsTheSpaceBack(t *testing.T) {
	r, l := startRig(t, 1)
	r.machine.SetCapacity(2 << 20)
	batches := series(recipe{bytes: 20 << 10}, 200, 1)
	if err := r.offer(l, batches...); !isFull(err) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	r.settle(l)
	free, total, _ := r.machine.FS().Space("/data")
	r.machine.SetCapacity(total - free)

	r.truncate(l, 2)
	r.quiet(l)
	r.write(l, batches[2:30]...)
	r.want(r.powerCycle(), batches[:30]...)
}

func TestASegmentThatCouldNotBeMadeLeavesNoTraceOfTheOldEnd(t *testing.T) {
	r, l := startRig(t, 1)
	l.Policy.SegmentBytes = 4000
	batches := series(recipe{bytes: 1000}, 4, 1)
	r.write(l, batches[:3]...)
	r.quiet(l)
	fault := r.machine.Inject(simio.Fault{Ops: simio.Allocate, Err: syscall.ENOSPC})
	if err := r.offer(l, batches[3]); !isFull(err) || len(r.segmentFiles(l)) != 2 {
		t.Fatalf("err %v, files %v", err, r.segmentFiles(l))
	}
	fault.Lift()
	r.truncate(l, 1)
	r.machine.Kill()
	r.boot()
	r.want(r.log(0), batches[0])
}

func TestATruncationOutlastsAShortageOfDescriptors(t *testing.T) {
	r, l := startRig(t, 1)
	batches := series(recipe{}, 5, 1)
	r.write(l, batches...)
	r.machine.Inject(simio.Fault{Ops: simio.Open | simio.Create, Err: syscall.EMFILE, Times: 6})
	r.truncate(l, 2)
	r.want(l, batches[:2]...)
}

func TestATruncatedLogDoesNotHoldTheCommitBuffer(t *testing.T) {
	r, l := startRig(t, 1)
	slow, busy := r.log(1), r.log(2)
	r.write(slow, recipe{}.build())
	r.write(l, series(recipe{}, 5, 1)...)
	// The slow log's batch is ahead in the buffer, and is written only after the cut.
	r.truncate(l, 2)
	for _, b := range series(recipe{bytes: 8 << 10}, 40, 1) {
		r.write(busy, b)
	}
}

func TestTheIndexOfACutSegmentServesWhatStays(t *testing.T) {
	batches := series(recipe{bytes: 10 << 10}, 60, 1)
	for end := Offset(1); end < 60; end += 3 {
		r, l := startRig(t, uint64(end))
		r.write(l, batches[:30]...)
		r.checkpoint(l)
		r.write(l, batches[30:]...)
		if end%2 == 0 {
			r.must(r.machine.FS().Remove(l.active().stem(l.dir) + indexSuffix))
		}
		r.truncate(l, end)
		for range 2 {
			for offset := range end {
				if records := r.fetch(l, &Cursor{}, offset, 1); !bytes.Equal(r.consume(&records), batches[offset]) {
					r.fatalf("wrong batch at offset %d", offset)
				}
			}
			if match := r.seekTime(l, int64(end)); match != nil || l.MaxTimestamp() != int64(end-1) {
				r.fatalf("time %d is at %v, and the greatest is %d", end, match, l.MaxTimestamp())
			}
			l = r.powerCycle()
		}
	}
}

func TestASeekByTimeFindsNothingThatWasTruncatedMeanwhile(t *testing.T) {
	r, l := startRig(t, 1)
	r.write(l, series(recipe{bytes: 2000}, 10, 1)...)
	held := r.fetch(l, &Cursor{}, 0, 1<<20) // So that the file keeps its length.
	stall := r.machine.Inject(simio.Fault{Ops: simio.Read, Stall: true, Times: 1})
	found, answered := &Match{}, false
	r.do(func() { l.SeekTime(8, 0, 10, func(m *Match, _ error) { found, answered = m, true }) })
	r.await("the seek to stall", func() bool { return stall.Hits() == 1 })
	r.truncate(l, 4)
	stall.Lift()
	if r.await("the seek", func() bool { return answered }); found != nil || l.Err() != nil {
		t.Errorf("found %v, err %v", found, l.Err())
	}
	r.consume(&held)
}

func TestATruncationMayMeetACheckpointAPassADeleteOrAStopAtAnyMoment(t *testing.T) {
	batches := series(recipe{bytes: 3000}, 40, 1)
	for moment := range 60 {
		r, l := startRig(t, uint64(moment))
		l.Policy.SegmentBytes = 20 << 10
		r.write(l, batches...)
		r.do(func() {
			l.Policy.SegmentBytes, l.Policy.Compaction = 50<<10, Compaction{Enabled: true, MaxLagMillis: math.MaxInt64}
			l.AllowCompaction(40, 0)
			l.store.Compact()
			l.store.checkpointer.request(l)
		})
		r.world.RunFor(time.Duration(moment*200) * time.Microsecond)
		r.do(func() { l.Truncate(9) })
		r.world.RunFor(time.Duration(moment/3*300) * time.Microsecond)
		switch moment % 3 {
		case 0:
			r.truncated(l)
			if l.Compacted() > 9 {
				r.fatalf("compacted up to %d", l.Compacted())
			}
			r.want(r.powerCycle(), batches[:9]...)
		case 1:
			r.call("the deletion", l.Delete)
			if files := r.segmentFiles(l); len(files) > 0 || l.store.truncating > 0 {
				r.fatalf("%v stay", files)
			}
			r.stop()
		case 2:
			r.stop()
			after := r.powerCycle()
			if r.want(after, batches[:after.End()]...); after.End() != 9 && (after.End() != 40 || !l.Truncating()) {
				r.fatalf("it ends at %d", after.End())
			}
		}
	}
}

func TestProducersFollowATruncation(t *testing.T) {
	from := func(id int64, epoch int16, sequence int32) *batch.Producer {
		return &batch.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}
	}
	senders := []*batch.Producer{from(1, 0, 0), from(2, 0, 0), from(3, 0, 0), from(2, 0, 1)}
	const cut = 4
	senders = append(senders, from(1, 0, 1), from(3, 0, 1), from(3, 1, 0), from(3, 1, 1), from(4, 0, 70))
	for sequence := range int32(8) {
		senders = append(senders, from(2, 0, 2+sequence))
	}
	r, l := startRig(t, 1)
	for i, p := range senders {
		r.write(l, recipe{base: Offset(i), producer: p}.build())
	}
	r.truncate(l, cut)

	want := func(why string, p *batch.Producer, outcome string) {
		t.Helper()
		got := "stored"
		if first, fault := l.CheckSequence(recipe{producer: p}.build()); fault != nil {
			got = "refused"
		} else if first != nil {
			got = "a duplicate"
		}
		if got != outcome {
			t.Errorf("%s is %s; want %s", why, got, outcome)
		}
	}
	for range 2 {
		want("a batch that stayed", from(1, 0, 0), "a duplicate")
		want("a dropped batch", from(1, 0, 1), "stored")
		want("the first of more than five dropped", from(2, 0, 2), "stored")
		want("the first of them that was remembered", from(2, 0, 5), "refused")
		want("the first of a new epoch", from(3, 1, 0), "stored")
		want("the second of a new epoch", from(3, 1, 1), "refused")
		want("one of the epoch before", from(3, 0, 1), "refused")
		want("a producer's only batch", from(4, 0, 70), "stored")
		want("the one that would overtake it", from(4, 0, 71), "refused")
		l = r.powerCycle()
	}
	r.truncate(l, cut-1)
	want("one that a second truncation dropped", from(2, 0, 1), "stored")
	want("one that was due before it", from(2, 0, 2), "refused")
	want("one that would overtake an untouched producer's", from(4, 0, 71), "refused")
}

func TestDamageAboveTheCutOnlyCostsTheProducersBehindIt(t *testing.T) {
	r, l := startRig(t, 1)
	batches := append(series(recipe{}, 3, 1), recipe{base: 3, producer: &batch.Producer{ID: 1, BaseSequence: 9}}.build())
	r.write(l, batches...)
	r.checkpoint(l)
	r.edit(l, l.active(), func(file []byte) []byte {
		file[len(batches[0])+len(batches[1])] ^= 1
		return file
	})
	r.truncate(l, 1)
	if r.want(l, batches[0]); len(l.producers.all) > 0 {
		t.Error("a producer stays although its due sequence is not known")
	}
}

func TestRestartForgetsEverything(t *testing.T) {
	for _, at := range []Offset{0, 3, 500} {
		r, l := startRig(t, 1)
		r.write(l, series(recipe{epoch: 7, producer: &batch.Producer{ID: 1}}, 6, 1)...)
		r.do(func() { l.NoteCommitted(6); l.Trim(4); l.Restart(at) })
		r.truncated(l)
		if r.quiet(l); len(r.segmentFiles(l)) > 0 {
			t.Errorf("at %d: %v stay", at, r.segmentFiles(l))
		}
		for range 2 {
			offsets := []Offset{l.Start(), l.RecordedStart(), l.Committed(), l.Compacted(), l.Written(), l.Staged(), l.DurableEnd(), l.End()}
			if slices.Min(offsets) != at || slices.Max(offsets) != at || l.LatestEpoch() != NoEpoch || len(l.producers.all) > 0 {
				t.Errorf("at %d: offsets %v, epoch %d, %d producers", at, offsets, l.LatestEpoch(), len(l.producers.all))
			}
			l = r.powerCycle()
		}
	}
}
