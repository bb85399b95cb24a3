package replication

import (
	"fmt"
	"slices"

	"millrace/engine"
	"millrace/engine/batch"
)

// A follower is a replica's role for one leader epoch. It names its position, truncates
// until the leader agrees with it, and from then on appends what comes.
type follower struct {
	replica *Replica
	source  *source
	epoch   batch.Epoch
	since   int32

	stream streamID // Zero between attempts.
	agreed bool     // The leader has accepted the stream's position.
	// received is the end of what has come, and its last epoch.
	received EpochOffset
	waiting  []receivedPart // For room in the log.
	marks    marks

	primedAt engine.Offset
	told     report

	resting, reporting, stopped bool
}

type receivedPart struct {
	frame   *keptFrame
	payload []byte
	isState bool
}

// A copiedPart keeps a frame until the log is durable up to end.
type copiedPart struct {
	frame *keptFrame
	end   engine.Offset
}

func newFollower(r *Replica) *follower {
	f := &follower{replica: r, epoch: r.assignment.LeaderEpoch, since: r.self.Since}
	f.source = r.manager.links.source(r.leaderShard())
	f.source.followers++
	f.source.hurry()
	return f
}

func (r *Replica) leaderShard() sourceKey {
	a := &r.assignment
	return sourceKey{a.Leader, ShardOf(a.ID, max(1, r.manager.links.peers[a.Leader].Shards))}
}

// current reports whether the role is the one that the assignment calls for. A leader
// that restarts, perhaps with other shards, has a new epoch.
func (f *follower) current() bool {
	return f.epoch == f.replica.assignment.LeaderEpoch && f.since == f.replica.self.Since
}

func (f *follower) stop() {
	f.endStream()
	f.stopped = true
	f.source.followers--
}

// interrupt ends the stream, to begin another after a pause.
func (f *follower) interrupt() {
	f.endStream()
	f.source.rest(f)
}

func (f *follower) endStream() {
	if f.stream != 0 {
		f.source.end(f.stream)
	}
	f.stream, f.agreed = 0, false
	f.retire(len(f.waiting))
}

// retire passes the first n waiting parts on to the replica, whose log may hold their bytes.
func (f *follower) retire(n int) {
	r := f.replica
	for _, p := range f.waiting[:n] {
		r.copied = append(r.copied, copiedPart{p.frame, r.log.End()})
	}
	f.waiting = slices.Delete(f.waiting, 0, n)
}

func (r *Replica) releaseCopied() {
	n := 0
	for ; n < len(r.copied) && (r.copied[n].end <= r.log.DurableEnd() || !r.log.Busy()); n++ {
		r.copied[n].frame.release()
	}
	r.copied = slices.Delete(r.copied, 0, n)
}

func (f *follower) step() {
	switch log := f.replica.log; {
	case f.stream != 0:
		f.appendWaiting()
	case f.resting || log.Truncating() || log.DurableEnd() < log.End():
	case f.source.conn == nil:
		f.source.rest(f)
	default:
		f.beginStream()
	}
}

func (f *follower) beginStream() {
	r := f.replica
	f.received, f.primedAt, f.told = EpochOffset{r.log.LatestEpoch(), r.log.End()}, unprimed, report{durableEnd: -1, primedAt: unprimed}
	f.stream = f.source.begin(f, follow{
		id: r.assignment.ID, leaderEpoch: f.epoch, brokerEpoch: r.manager.links.peers[r.self.Node].Epoch, since: f.since, at: f.received,
		full: r.log.Full(),
	})
}

// truncate drops what the leader does not have. The next stream asks again, since the
// two may not even share the epoch that now comes last (KIP-279).
func (f *follower) truncate(c cut) {
	r, end := f.replica, c.Offset
	f.endStream()
	if c.Epoch == engine.NoEpoch {
		r.log.Restart(end)
		return
	}
	_, own := r.log.EpochEnd(c.Epoch)
	end = min(end, own)
	if end < r.highWatermark {
		r.manager.cfg.Logger.Warn("truncating committed records, which the leader lacks: its election was forced, or its last write was damaged",
			"partition", r.log.String(), "from", end, "to", r.highWatermark)
	}
	r.log.Truncate(end)
}

// take checks a part and queues its payload.
func (f *follower) take(p *part, frame *keptFrame, isState bool) error {
	if p.from != f.received.Offset {
		return fmt.Errorf("%s continues from offset %d, not %d", f.replica.log, p.from, f.received.Offset)
	}
	if !isState {
		if err := f.checkBatches(p.payload); err != nil {
			return fmt.Errorf("%s: %w", f.replica.log, err)
		}
	}
	if f.agreed, f.marks = true, p.marks; len(p.payload) > 0 {
		frame.parts++
		f.waiting = append(f.waiting, receivedPart{frame, p.payload, isState})
	}
	return nil
}

// checkBatches allows gaps. Only a log's first batch may start below its end, when the
// leader's start lies inside that batch.
func (f *follower) checkBatches(p []byte) error {
	for at := &f.received; len(p) > 0; {
		b, err := firstBatch(p)
		switch {
		case err != nil:
			return err
		case b.NextOffset() <= at.Offset || b.BaseOffset() < at.Offset && (f.replica.log.Size() > 0 || len(f.waiting) > 0 || at.Offset != f.replica.log.End()):
			return fmt.Errorf("a batch at offset %d follows offset %d", b.BaseOffset(), at.Offset)
		case b.LeaderEpoch() < max(at.Epoch, 0) || b.LeaderEpoch() > f.epoch:
			return fmt.Errorf("a batch of epoch %d follows epoch %d, from the leader of epoch %d", b.LeaderEpoch(), at.Epoch, f.epoch)
		}
		*at, p = EpochOffset{b.LeaderEpoch(), b.NextOffset()}, p[len(b):]
	}
	return nil
}

func (f *follower) appendWaiting() {
	for i := range f.waiting {
		done, err := f.appendPart(&f.waiting[i])
		if err != nil {
			f.replica.manager.links.complain("cannot copy from the leader", "partition", f.replica.log.String(), "cause", err)
			f.interrupt() // Its frames would hold up the link's other partitions.
			return
		}
		if !done {
			f.retire(i)
			return
		}
	}
	f.retire(len(f.waiting))
}

func (f *follower) appendPart(p *receivedPart) (done bool, err error) {
	log := f.replica.log
	if p.isState {
		f.primedAt = log.End()
		return true, log.AdoptProducers(p.payload)
	}
	for len(p.payload) > 0 {
		b := batch.Batch(p.payload[:batch.Batch(p.payload).Size()])
		if room, err := log.Room(len(b)); !room {
			return false, err
		}
		log.AppendCopy(b)
		p.payload = p.payload[len(b):]
	}
	return true, nil
}

// tellLeader follows the leader's log start, and reports whatever has changed.
func (f *follower) tellLeader() {
	if !f.agreed {
		return
	}
	r, log := f.replica, f.replica.log
	if start := min(f.marks.start, r.highWatermark); start > log.Start() {
		log.Trim(start)
	}
	now := report{log.DurableEnd(), log.RecordedStart(), log.Compacted(), f.told.primedAt, log.Full()}
	if f.primedAt == unprimed || log.Checkpointed() {
		now.primedAt = f.primedAt
	}
	if now == f.told {
		return
	}
	if f.told = now; !f.reporting {
		f.reporting, f.source.reporting = true, append(f.source.reporting, f)
		f.source.fetchSoon()
	}
}
