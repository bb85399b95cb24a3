package engine

import (
	"fmt"
	"time"
)

// auditLife is how long after its end an audit speaks for the log.
const auditLife = 5 * time.Second

// scrubState is what a log keeps, for this run only, about its scrubbing.
type scrubState struct {
	reading *reading // Nil between segments.
	blemish error    // What stops the cursor.

	auditing   bool
	soundUntil time.Duration
}

// Blemish is the damage that the scrubber has found in the log, or nil. The log still works,
// but for a read of that batch, since it may hold the only good copy of all the others.
func (l *Log) Blemish() error {
	if l.scrubbing.blemish == nil {
		return nil
	}
	if s := l.segmentToScrub(); s == nil || !l.scrubbed.in(s) {
		return nil // Its segment has gone.
	}
	return l.scrubbing.blemish
}

// Audit reports whether the device has just been seen to hold the whole log undamaged. If not, and
// no damage is known, it has the log read ahead of all others and of the scrubber's rate. Ask again.
func (l *Log) Audit() (sound bool) {
	s, state := l.store, &l.scrubbing
	switch {
	case l.Err() != nil || l.Blemish() != nil || state.auditing:
	case s.loop.Elapsed() < state.soundUntil:
		return true
	default:
		*state = scrubState{auditing: true}
		l.beginScrub(s.nowMillis())
		s.scrubber.hurry(l)
	}
	return false
}

// blemishIn is where a range of s must stop, if it starts no later.
//
// The broker's own topics are not spared. Their reader checks them, and takes a
// damaged one offline, which is what lets an operator replace it.
func (l *Log) blemishIn(s *segment) (_ Position, next Offset, ok bool) {
	c := &l.scrubbed
	return c.pos, c.next, l.scrubbing.blemish != nil && c.in(s) && !l.internal()
}

func (c *scrubber) noteBlemish(l *Log, cause error) {
	known := l.scrubbing.blemish != nil
	l.scrubbing = scrubState{blemish: fmt.Errorf("%w (offset %d)", cause, l.scrubbed.next)}
	if known {
		return
	}
	c.report.Found++
	c.store.cfg.Logger.Error("partition damaged", "err", fmt.Errorf(
		"%s is damaged: %w. Its other records are still served, and it is copied anew once another replica proves whole. "+
			"If there is none, its files in %s stay untouched; \"millrace inspect\" shows what can be saved", l, l.scrubbing.blemish, l.dir))
	c.store.checkpointer.request(l)
	l.changed()
}
