package replication

import (
	"slices"
	"time"

	"millrace/engine"
)

// strandedTicks is how long a leader waits in vain to be rid of a follower before it
// supposes that it is the one cut off.
const strandedTicks = 5

// nearTicks is how far behind a follower may be for the high watermark to wait for it to join.
const nearTicks = 3

// fullTicks is how long a leader refuses batches for want of space before it hands over, if the
// others can commit without it. That outlasts the time that its store takes to notice new room.
const fullTicks = 10

// pace is how well a follower keeps up.
type pace struct {
	target  engine.Offset // What there was to have when it last had all.
	behind  int           // Ticks since then.
	near    bool          // It last had all within nearTicks, and may do so again.
	starved int           // Ticks in a row for which it has waited for our disk, and got nothing.

	// closing holds the high watermark for a follower that is nearly there. Otherwise one
	// that is always a round trip behind a busy leader would never reach it.
	closing bool
	joining bool // It is in the proposal.
}

// A proposal is outstanding until the partition epoch moves. No answer could end it
// sooner: an earlier copy might still be on its way to the controller.
type proposal struct {
	ISRChange
	outstanding bool
	age         int // In ticks.
}

func (l *leader) tick() {
	r := l.replica
	if len(l.followers) == 0 {
		return
	}
	r.manager.upkeep.keepTicking()
	if l.full++; !r.log.Full() {
		l.full = 0
	}
	wasClosing := false
	for _, f := range l.followers {
		wasClosing = wasClosing || f.closing
		f.measure(r.log.Staged())
		if f.mayInherit() && l.isFenced(f) {
			f.behind = 0 // Its time to be heard runs from its return.
		}
		f.closing = f.near && !f.InSync && l.admissible(f)
	}
	if p := &l.proposal; p.outstanding {
		if p.age++; p.age%repeatTicks == 0 {
			r.manager.cfg.Controller.AlterISR(p.ISRChange)
		}
	}
	if l.considerISR(); wasClosing || l.stranded() {
		r.update()
	}
}

func (f *progress) measure(end engine.Offset) {
	switch {
	case f.stream != nil && f.durableEnd >= f.target:
		f.near = f.behind < nearTicks
		f.target, f.behind = end, 0
	case f.stream != nil && f.stream.waitsForOurDisk():
		f.near = false
		f.starved++
	default:
		f.behind++
		f.near = f.near && f.behind < nearTicks
	}
}

func (l *leader) late(f *progress) bool { return l.tooLong(f.behind) }

func (l *leader) tooLong(ticks int) bool {
	return time.Duration(ticks)*tick > l.replica.manager.cfg.MaxLag
}

// stranded reports whether the leader can reach neither a follower nor the controller.
// It has probably been deposed, and its producers had better look for its successor.
func (l *leader) stranded() bool {
	p := &l.proposal
	if !p.outstanding || p.age < strandedTicks {
		return false
	}
	for _, f := range l.followers {
		if f.electable() && l.late(f) {
			return true
		}
	}
	return false
}

// admissible reports whether only its durable end keeps a follower out of the ISR.
func (l *leader) admissible(f *progress) bool {
	s, r := f.stream, l.replica
	if s == nil || !s.primed() || f.recordedStart < r.log.RecordedStart() { // Or deleted records could return.
		return false
	}
	p := r.manager.links.peers[f.Node]
	return !p.Fenced && p.Epoch == s.brokerEpoch && (s.feed.disks.fit() && !f.full || r.BelowMinInSync())
}

// considerISR proposes the ISR that there should be, if it is not the one that there is.
func (l *leader) considerISR() {
	if l.proposal.outstanding || l.handOver() {
		return
	}
	r := l.replica
	spare := l.spare()
	var leaving []*progress
	changed, resign := false, false
	for _, f := range l.followers {
		switch {
		case !f.InSync:
			if f.joining = f.durableEnd >= max(r.highWatermark, l.epochStart) && l.admissible(f) && !l.barsJoiners(); f.joining {
				changed, f.behind = true, 0
			}
		case l.late(f):
			leaving = append(leaving, l.evict(f, "it is behind or silent"))
		case f.full && spare > 0:
			leaving, spare = append(leaving, l.evict(f, "its disk is full")), spare-1
		case f.stream == nil:
		case f.stream.feed.disks.theirsSlow.holds && spare > 0:
			leaving, spare = append(leaving, l.evict(f, "its syncs are slow")), spare-1
		case f.stream.feed.disks.oursSlow.holds || l.tooLong(f.starved):
			resign = true
		}
	}
	if resign {
		l.giveUp("slow")
	} else if resign = l.full >= fullTicks && spare > 0; resign {
		l.giveUp("full")
	}
	if changed || resign || len(leaving) > 0 {
		l.propose(leaving, resign)
	}
}

// spare is how many members the ISR can do without, beyond those that are late.
func (l *leader) spare() int {
	a := &l.replica.assignment
	spare := a.inSync() - a.MinInSync
	for _, f := range l.followers {
		if f.InSync && l.late(f) {
			spare--
		}
	}
	return spare
}

func (l *leader) evict(f *progress, why string) *progress {
	l.replica.manager.links.complain("taking a follower out of the in-sync replicas", "partition", l.replica.log.String(), "node", f.Node, "cause", why)
	return f
}

func (l *leader) giveUp(disk string) {
	l.replica.manager.links.complain("giving up leadership, since this node's disk is "+disk, "partition", l.replica.log.String())
}

func (l *leader) propose(leaving []*progress, resign bool) {
	r, m := l.replica, l.replica.manager
	change := ISRChange{ID: r.assignment.ID, LeaderEpoch: l.epoch, PartitionEpoch: r.assignment.PartitionEpoch, Resign: resign}
	for _, member := range r.assignment.Replicas {
		if f := l.follower(member.Node); f == nil || f.joining || f.InSync && !slices.Contains(leaving, f) {
			change.ISR = append(change.ISR, InSync{member.Node, m.links.peers[member.Node].Epoch, member.Since})
		}
	}
	l.proposal = proposal{ISRChange: change, outstanding: true}
	m.cfg.Controller.AlterISR(change)
}

// settleProposal is called with each assignment. A refused joiner is proposed again by
// its next report or the next tick.
func (l *leader) settleProposal() {
	if l.proposal.PartitionEpoch == l.replica.assignment.PartitionEpoch {
		return
	}
	l.proposal = proposal{}
	for _, f := range l.followers {
		f.joining, f.closing = false, false
	}
}
