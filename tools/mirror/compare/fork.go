package compare

import (
	"context"
	"errors"

	"millrace/engine/batch"
)

// forkMargin is how many offsets below the search's answer are read in full. Past a fork,
// batches match only by chance: the same records and times, from producers without ids.
const forkMargin = 1000

// Fork returns the offset after the last batch that two logs share between from and end, by
// bisection, or false if they share none. What only one side still has after that counts as forked.
func Fork(ctx context.Context, a, b Log, from, end batch.Offset) (fork batch.Offset, found bool, _ error) {
	low := from
	for high := end; low < high; {
		middle := low + (high-low)/2
		next, alike, err := newMeeting(a, b, middle, high).next(ctx)
		switch {
		case err != nil:
			return 0, false, err
		case alike:
			low = next
		default:
			high = middle
		}
	}
	for margin := batch.Offset(forkMargin); ; margin *= 2 {
		start := max(from, low-margin)
		fork, found, err := newMeeting(a, b, start, low).lastAlike(ctx)
		if err != nil || found || start == from {
			return fork, found, err
		}
	}
}

// A meeting finds the places at which both logs still hold something.
type meeting struct{ a, b cursor }

func newMeeting(a, b Log, from, end batch.Offset) *meeting {
	return &meeting{cursor{log: a, next: from, end: end}, cursor{log: b, next: from, end: end}}
}

// lastAlike returns the offset after the run of shared batches with which the meeting begins.
func (m *meeting) lastAlike(ctx context.Context) (after batch.Offset, found bool, _ error) {
	for {
		next, alike, err := m.next(ctx)
		if !alike {
			return after, found, err
		}
		after, found = next, true
	}
}

// next says whether the next batches that can be compared are one batch, and where that ends.
func (m *meeting) next(ctx context.Context) (after batch.Offset, alike bool, _ error) {
	for {
		a, errA := m.a.peek(ctx)
		b, errB := m.b.peek(ctx)
		switch {
		case a == nil || b == nil:
			return 0, false, errors.Join(errA, errB)
		case a.NextOffset() <= b.BaseOffset():
			m.a.pop()
		case b.NextOffset() <= a.BaseOffset():
			m.b.pop()
		default:
			m.a.pop()
			m.b.pop()
			if alike, known, err := m.sameOrigin(a, b); known || err != nil {
				return a.NextOffset(), alike, err
			}
		}
	}
}

// sameOrigin sees through compaction, which keeps a batch's span and producer. If it has
// left no offset on both sides, the answer is not known.
func (m *meeting) sameOrigin(a, b batch.Batch) (alike, known bool, _ error) {
	if identical(a, b) {
		return true, true, nil
	}
	if a.BaseOffset() != b.BaseOffset() || a.NextOffset() != b.NextOffset() || a.ProducerID() != b.ProducerID() || a.ProducerEpoch() != b.ProducerEpoch() {
		return false, true, nil
	}
	ours, errA := m.a.records(a)
	theirs, errB := m.b.records(b)
	for len(ours) > 0 && len(theirs) > 0 {
		switch x, y := ours[0], theirs[0]; {
		case x.Offset < y.Offset:
			ours = ours[1:]
		case x.Offset > y.Offset:
			theirs = theirs[1:]
		case x.Timestamp != y.Timestamp || contrast(entry{x, a}, entry{y, b}) != "":
			return false, true, nil
		default:
			ours, theirs, known = ours[1:], theirs[1:], true
		}
	}
	return known, known, errors.Join(errA, errB)
}
