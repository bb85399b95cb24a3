package replication

import (
	"math"
	"slices"

	"millrace/engine"
	"millrace/engine/batch"
)

// A leader is a replica's role for one leader epoch. It knows how far each follower
// is durable, and so what is committed. isr.go decides which of them count.
type leader struct {
	replica    *Replica
	epoch      batch.Epoch
	epochStart engine.Offset
	followers  []*progress
	proposal   proposal
	full       int // Ticks in a row for which the log has had no room.

	enlistments map[int64]*enlistment // By producer id.
}

// progress is what a leader knows of one follower.
type progress struct {
	Member
	stream *stream // Nil unless the follower is connected, and its log agrees with ours.
	// report is the follower's last. It outlasts the stream, since within an epoch a
	// follower that has once agreed with its leader drops nothing.
	report
	pace
	// heard says that it has named its position in this epoch, and ahead that we yield to it.
	heard, ahead bool
}

// electable reports whether the follower could be the next leader. The controller may admit
// a joiner, and elect it, before we hear back.
func (f *progress) electable() bool { return f.InSync || f.joining }

// awaited reports whether the high watermark waits for the follower.
func (f *progress) awaited() bool { return f.InSync || f.joining || f.closing }

func newLeader(r *Replica) *leader {
	l := &leader{replica: r, epoch: r.assignment.LeaderEpoch, epochStart: r.log.End()}
	l.reassigned()
	return l
}

// reassigned takes up an assignment of the same leader epoch.
func (l *leader) reassigned() {
	r, old := l.replica, l.followers
	l.followers = nil
	for _, m := range r.assignment.Replicas {
		if m.Node == r.self.Node {
			continue
		}
		f := &progress{pace: pace{target: r.log.End()}}
		if i := slices.IndexFunc(old, func(f *progress) bool { return f.Node == m.Node && f.Since == m.Since }); i >= 0 {
			f = old[i]
			old = slices.Delete(old, i, i+1)
		}
		f.Member, l.followers = m, append(l.followers, f)
		r.manager.upkeep.keepTicking()
	}
	for _, f := range old {
		f.disconnect()
	}
	l.settleProposal()
}

func (l *leader) stop() {
	for _, f := range l.followers {
		f.disconnect()
	}
	l.refuseAllParked()
}

func (f *progress) disconnect() {
	if f.stream != nil {
		f.stream.end()
	}
}

func (l *leader) follower(node int32) *progress {
	for _, f := range l.followers {
		if f.Node == node {
			return f
		}
	}
	return nil
}

// committedEnd is the offset below which every replica that could be elected has the log on disk.
func (l *leader) committedEnd() engine.Offset {
	r := l.replica
	if r.BelowMinInSync() { // Those that have left stay eligible, so nothing may pass them (KIP-966).
		return 0
	}
	end := r.log.DurableEnd()
	for _, f := range l.followers {
		if f.awaited() {
			end = min(end, f.durableEnd)
		}
	}
	return end
}

// agreedStart is the offset below which no replica that could be elected would serve a record.
func (r *Replica) agreedStart() engine.Offset {
	if r.BelowMinInSync() {
		return 0
	}
	start := r.log.RecordedStart()
	if r.leader != nil {
		for _, f := range r.leader.followers {
			if f.electable() {
				start = min(start, f.recordedStart)
			}
		}
	}
	return start
}

// compactedElsewhere counts every replica, since one that is away must still get the
// tombstones for what it holds.
func (l *leader) compactedElsewhere() engine.Offset {
	end := engine.Offset(math.MaxInt64)
	for _, f := range l.followers {
		end = min(end, f.compacted)
	}
	return end
}

func (l *leader) marks() marks {
	r := l.replica
	return marks{r.highWatermark, r.log.Start(), min(l.compactedElsewhere(), r.log.Compacted())}
}

// feedFollowers is called when there are new batches, whose sync has just begun.
func (l *leader) feedFollowers() {
	for _, f := range l.followers {
		if f.stream != nil {
			f.stream.wake()
		}
	}
}

func (l *leader) tellFollowers() {
	for _, f := range l.followers {
		if s := f.stream; s != nil && s.told != l.marks() {
			s.wakeSoon()
		}
	}
}

// compare says what a follower must drop before its log is a prefix of ours, if anything.
func (l *leader) compare(f *progress, at EpochOffset) (_ cut, agreed bool) {
	log := l.replica.log
	restart := cut{EpochOffset{engine.NoEpoch, log.Start()}}
	switch {
	case at.Offset < log.Start():
		return restart, false
	case at.Epoch == engine.NoEpoch: // It holds nothing. Only if it is in sync can what it lacks have been deleted.
		return restart, at.Offset == log.Start() || f.InSync && at.Offset <= log.End()
	case at.Offset == log.Start() && log.EpochAt(at.Offset-1) > at.Epoch: // They part below our start.
		return restart, false
	}
	epoch, end := log.EpochEnd(at.Epoch)
	return cut{EpochOffset{epoch, end}}, epoch == at.Epoch && end >= at.Offset
}

// reported takes in a follower's progress.
func (l *leader) reported(f *progress, now report) {
	if now.durableEnd > f.durableEnd {
		f.starved = 0
	}
	f.report = now
	if !f.InSync {
		l.considerISR()
	}
	l.replica.update()
}

// HasCaughtUp reports whether a follower is fit to serve a consumer at an offset (KIP-392).
func (r *Replica) HasCaughtUp(node int32, offset engine.Offset) bool {
	if r.leader == nil {
		return false
	}
	f := r.leader.follower(node)
	return f != nil && f.InSync && f.stream != nil && f.recordedStart <= offset && offset <= f.durableEnd
}
