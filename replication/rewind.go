package replication

import (
	"millrace/engine"
	"millrace/engine/batch"
)

// A Rewind has every replica drop what is at or above Offset, and was written before Epoch.
type Rewind struct {
	Epoch  batch.Epoch
	Offset engine.Offset
}

// owedRewind is the first that the log has yet to obey, or nil. While there is one the replica
// neither leads nor follows, so all that the log holds is from before it.
func (r *Replica) owedRewind() *Rewind {
	for i := range r.assignment.Rewinds {
		if w := &r.assignment.Rewinds[i]; w.Epoch > r.log.Rewound() {
			return w
		}
	}
	return nil
}

// obeyRewinds notes a rewind only after its cut is durable, so a crash at any step repeats it.
func (r *Replica) obeyRewinds() {
	for w := r.owedRewind(); w != nil && r.intact() && !r.manager.closed; w = r.owedRewind() {
		if r.log.End() <= w.Offset {
			r.log.NoteRewound(w.Epoch)
			continue
		}
		r.manager.cfg.Logger.Warn("rewinding a mirrored partition", "partition", r.log.String(), "from", r.log.End(), "to", w.Offset)
		r.log.Truncate(w.Offset)
	}
}
