package replication

import "millrace/engine"

// After a crash, damage to a log's last commit passes for a torn write, and is cut. So the log
// may lack committed records, which its followers would drop too if it led. Until the high
// watermark has passed the end that recovery found, a leader therefore:
//
//   - appends nothing until every follower in the ISR has named its position, and
//   - hands over to one whose log goes on beyond its own.
//
// Any member of the ISR may lead, so that is safe even if the extra records were never committed.
// It also ends, since the lead only ever passes to a longer log.

// noteRecovery is called with the log that a start has found.
func (r *Replica) noteRecovery() {
	if r.log != nil && r.log.Dir().Crashed() {
		r.doubtedUntil = r.log.End() + 1
	}
}

func (l *leader) inDoubt() bool { return l.replica.highWatermark < l.replica.doubtedUntil }

// holdsBack reports whether batches must wait, since this leader may yet hand over.
func (l *leader) holdsBack() bool {
	if !l.inDoubt() {
		return false
	}
	for _, f := range l.followers {
		if f.InSync && (!f.heard || f.ahead) {
			return true
		}
	}
	return false
}

// yieldsTo takes in a follower's position, and where it parts from our log. It reports whether
// the follower is to keep what it has, and lead.
func (l *leader) yieldsTo(f *progress, end, parting engine.Offset) bool {
	untouched := l.replica.log.End() == l.epochStart
	f.heard, f.ahead = true, l.inDoubt() && f.InSync && untouched && parting == l.epochStart && end > parting
	if f.ahead {
		l.considerISR()
	}
	return f.ahead
}

// handOver proposes an ISR in which only the follower that is ahead can succeed us. It reports
// whether there is one.
func (l *leader) handOver() bool {
	var heir *progress
	var others []*progress
	for _, f := range l.followers {
		if heir == nil && f.InSync && f.ahead && !l.late(f) {
			heir = f
		} else {
			others = append(others, f)
		}
	}
	if heir == nil {
		return false
	}
	r := l.replica
	r.manager.links.complain("giving up leadership, since a follower has records that this node's crash may have lost", "partition", r.log.String(), "node", heir.Node)
	l.propose(others, true)
	return true
}
