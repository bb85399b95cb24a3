package replication

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// After a crash, damage to a log's last commit passes for a torn write, and is cut. So the log
// may lack committed records, which its followers would drop too if it led. A later clean stop
// brings none back, so every start doubts its logs. So does a replica that is neither in sync nor
// eligible, since it may catch up with such a log. Until one is known to hold all that is
// committed, its leader:
//
//   - appends nothing, admits nobody to the ISR, and tells no client where its log ends, until
//     every follower in the ISR has named its position, and
//   - hands over to an in-sync or eligible follower whose log goes on beyond its own.
//
// Either may lead, so that is safe even if the extra records were never committed. It also
// ends, since the lead only ever passes to a longer log.

// holdsAllCommitted reports whether the log has reached its leader's high watermark, and that
// has reached the leader's own epoch. Until then it may stand below what earlier leaders committed.
func (r *Replica) holdsAllCommitted() bool {
	if l := r.leader; l != nil {
		return r.highWatermark > l.epochStart
	}
	f := r.follower
	return f != nil && f.agreed && r.highWatermark >= f.marks.highWatermark && r.log.EpochAt(f.marks.highWatermark-1) == f.epoch
}

// inDoubt is false once the leader has appended: an heir would drop what it has acknowledged.
func (l *leader) inDoubt() bool {
	return l.replica.doubted && l.replica.log.End() == l.epochStart
}

// mayHandOver reports whether r leads, and may yet give way to a longer log.
func (r *Replica) mayHandOver() bool {
	l := r.leader
	return l != nil && l.inDoubt() && slices.ContainsFunc(l.followers, func(f *progress) bool {
		return f.unheard() || f.InSync && f.ahead || l.isHeir(f)
	})
}

// barsJoiners reports whether a longer log may yet turn up. A joiner would be one more
// short copy that may lead, and at the minimum ISR nobody is eligible any more.
func (l *leader) barsJoiners() bool {
	return l.replica.mayHandOver() || l.inDoubt() && slices.ContainsFunc(l.followers, func(f *progress) bool {
		return f.mayInherit() && l.isAlive(f)
	})
}

// awaitFollowers is tryAppend for an answer that a longer log might not give, such as a gap in a sequence.
func (in *intake) awaitFollowers(p *Produce) bool {
	if p.overdue() {
		p.Fault = batch.Faultf(kerr.RequestTimedOut, "%s is still waiting for its followers after a restart", in.replica.log)
	}
	return p.Fault != nil
}

func (f *progress) unheard() bool { return f.InSync && !f.heard }

// mayInherit reports whether f is eligible, and is not known to have no more than we do.
func (f *progress) mayInherit() bool { return f.Eligible && (!f.heard || f.ahead) }

func (l *leader) isHeir(f *progress) bool {
	return f.ahead && (f.InSync || f.Eligible) && l.inDoubt() && l.isAlive(f)
}

func (l *leader) isAlive(f *progress) bool { return !l.late(f) && !f.Lost && !l.isFenced(f) }

func (l *leader) isFenced(f *progress) bool { return l.replica.manager.links.peers[f.Node].Fenced }

// yieldsTo takes in a follower's position, and where it parts from our log. It reports whether
// the follower is to keep what it has, and lead.
func (l *leader) yieldsTo(f *progress, end, parting engine.Offset) bool {
	f.heard, f.ahead = true, l.inDoubt() && (f.InSync || f.Eligible) && parting == l.epochStart && end > parting
	if f.ahead {
		f.behind = 0 // It gets no stream, so only its asking again shows that it is there.
		l.considerISR()
	}
	return f.ahead
}

// handOver resigns in favour of the first heir, and reports whether it did. The controller picks
// the first member in the replicas' order, so those before the heir must leave, once they are
// known to have no more than we do. The rest stay, since the heir may fail too.
func (l *leader) handOver() bool {
	i := slices.IndexFunc(l.followers, l.isHeir)
	if i < 0 || slices.ContainsFunc(l.followers[:i], (*progress).unheard) {
		return false
	}
	r, heir := l.replica, l.followers[i]
	r.manager.links.complain("giving up leadership, since a follower has records that this node may have lost in a crash", "partition", r.log.String(), "node", heir.Node)
	heir.joining = !heir.InSync
	l.propose(l.followers[:i], true)
	return true
}
