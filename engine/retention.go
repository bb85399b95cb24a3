package engine

import "slices"

// Expire applies the retention policy to the segments that end at or below
// limit, and forgets producers that have long been silent outside a transaction.
func (l *Log) Expire(limit Offset) {
	if l.Err() != nil {
		return
	}
	now, start, size := l.store.nowMillis(), l.start, l.size()
	passed := false
	for _, s := range l.segments {
		size -= int64(s.size)
		tooOld := l.Policy.RetentionMillis >= 0 && now-s.newest() > l.Policy.RetentionMillis
		tooMuch := l.Policy.RetentionBytes >= 0 && size >= l.Policy.RetentionBytes
		// One without records goes with the next that is due. An unused one has no age to go by.
		due := tooOld || tooMuch || s.next <= l.start
		if s.next > limit || !due && !s.recordless() || s.size == 0 && passed {
			break
		}
		if passed = !due; due {
			start = max(start, s.next)
		}
	}
	l.Trim(start)
	if l.producers.expire(now - l.store.cfg.ProducerExpiry.Milliseconds()) {
		l.store.checkpointer.noteChange(l)
	}
}

// Trim raises Start to an offset that is at most DurableEnd, and deletes the
// segments below it. RecordedStart follows once that is durable.
func (l *Log) Trim(start Offset) {
	start = max(start, l.start)
	n := len(l.segments) - len(l.segmentsFrom(start))
	if n > 0 && n == len(l.segments) && (l.active().size == 0 || l.preparer.running) {
		n-- // The active segment is about to be used.
	}
	if n == 0 && start == l.start {
		return
	}
	l.start = start
	l.epochs.trim(start)
	l.removal.drop(l.segments[:n])
	l.segments = slices.Delete(l.segments, 0, n)
	l.store.checkpointer.request(l)
}

// RecordedStart is the Start that the log would have after a power cut.
func (l *Log) RecordedStart() Offset {
	if l.hold.pinned {
		return min(l.recorded.start, l.hold.start)
	}
	return l.recorded.start
}
