package engine

import "millrace/engine/batch"

// Compaction is when a log drops the records whose key has a later one.
type Compaction struct {
	Enabled bool
	// A pass starts when more than DirtyRatio of the sealed bytes were never
	// compacted, or some of them are MaxLagMillis old. It leaves alone what is younger
	// than MinLagMillis.
	DirtyRatio                 float64
	MinLagMillis, MaxLagMillis int64
	// TombstoneMillis is how long a tombstone outlives the pass that first meets it.
	TombstoneMillis int64
}

// A backlog is the work that compaction has in one log.
type backlog struct {
	dirty []*segment // The segments whose keys a pass would map.
	ratio float64
	due   bool
}

// backlog considers only sealed segments that end at or below limit.
func (l *ledger) backlog(c *Compaction, limit, settled Offset, nowMillis int64) (b backlog) {
	var clean, dirty Position
	for _, s := range l.segments[:max(0, len(l.segments)-1)] {
		if s.next <= l.compacted {
			clean += s.size
			continue
		}
		if s.next > limit || c.MinLagMillis > 0 && nowMillis-s.touched < c.MinLagMillis {
			break
		}
		b.dirty, dirty = append(b.dirty, s), dirty+s.size
	}
	if dirty > 0 {
		b.ratio = float64(dirty) / float64(clean+dirty)
		b.due = b.ratio > c.DirtyRatio || nowMillis-b.dirty[0].created >= c.MaxLagMillis
	}
	b.due = b.due || l.horizon != batch.NoHorizon && l.horizon <= nowMillis || l.overdue > 0 && l.overdue <= settled
	return b
}

// nextGroup returns the first segments that can be merged into one of at most maxBytes.
func nextGroup(segments []*segment, maxBytes int64) []*segment {
	n, size := 1, segments[0].size
	for ; n < len(segments) && int64(size+segments[n].size) <= maxBytes; n++ {
		size += segments[n].size
	}
	return segments[:n:n]
}

// earlier is the earlier of two horizons.
func earlier(a, b int64) int64 {
	if a == batch.NoHorizon || b != batch.NoHorizon && b < a {
		return b
	}
	return a
}
