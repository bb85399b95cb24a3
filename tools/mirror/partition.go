package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"millrace/broker/wire/mirrorwire"
)

const (
	faultRetries  = 30               // A fault is looked into again after this many Refresh periods.
	secondOpinion = 5                // Divergence counts if it is still there after this many, since a deposed leader looks truncated.
	patience      = 10 * time.Second // A failover that is over by then is not logged.
)

// A partition is copied by a series of streams. Whatever ends one, the next begins from
// the target's log end, after the same checks as when the mirror starts.
type partition struct {
	mirror *mirror
	run    *run
	index  int32

	mu    sync.Mutex
	state progress
}

type progress struct {
	end       int64     // The target's, as last heard.
	epoch     int32     // The source's leader epoch of the batch before it; -1 if unknown.
	sourceEnd int64     // The source's high watermark, as last heard.
	newest    time.Time // Of the last batch copied.
	// whole is when the copy last lacked nothing that it had begun on. Before the mirror has
	// seen that for itself, it is the time of the last batch.
	whole     time.Time
	streaming bool
	accepts   bool // Loss is accepted, until the copy has caught up.
	steps     int  // Counts advances.
	fault     *Fault
}

func (p *partition) snapshot() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

func (p *partition) update(change func(*progress)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.state)
}

// advance notes that a stream has stored something, or found nothing to store.
func (s *progress) advance(whole time.Time) {
	s.steps, s.fault = s.steps+1, nil
	if whole.After(s.whole) {
		s.whole, s.accepts = whole, false
	}
}

func (s *progress) lag(now time.Time) (records int64, age time.Duration) {
	since := s.whole
	if s.newest.After(since) {
		since = s.newest
	}
	if records = max(s.sourceEnd-s.end, 0); records == 0 || since.IsZero() {
		return records, 0
	}
	return records, max(now.Sub(since), 0)
}

func (p *partition) copy() {
	var retry backoff
	doubted := false
	for lastGood := time.Now(); ; {
		before := p.snapshot().steps
		err := p.stream()
		if p.snapshot().steps != before {
			retry, lastGood, doubted = backoff{}, time.Now(), false
		}
		rest := retry.next()
		switch fault := asFault(err); {
		case p.run.ctx.Err() != nil:
			return
		case errors.Is(err, mirrorwire.ErrState): // The follower is about to hear of a promotion.
		case fault != nil && fault.Cause == Diverged && !doubted:
			doubted, rest = true, secondOpinion*p.mirror.Refresh
		case fault != nil:
			fault = faultf(fault.Cause, "partition %d: %s", p.index, fault.Message)
			p.update(func(s *progress) { s.fault = fault })
			if fault.Cause == Diverged {
				p.run.raised.Store(fault)
				return
			}
			rest = faultRetries * p.mirror.Refresh
		case time.Since(lastGood) > patience && !errors.Is(err, errOvertaken):
			p.mirror.hush.warn("a partition is waiting; still trying", "topic", p.run.Source, "partition", p.index, "error", err)
		}
		if !sleep(p.run.ctx, rest) {
			return
		}
	}
}

// stream copies until something gets in the way.
func (p *partition) stream() (err error) {
	s := &stream{partition: p}
	s.ctx, s.fail = context.WithCancelCause(p.run.ctx)
	defer s.fail(nil)
	if s.from, err = p.mirror.sourceAt.locate(s.ctx, p.run.Source, p.run.sourceID, p.index); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if s.to, err = p.mirror.copyAt.locate(s.ctx, p.run.Target, p.run.targetID, p.index); err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	if err := p.mirror.lanes.admit(s); err != nil {
		return err
	}
	p.update(func(s *progress) { s.streaming = true })
	defer p.update(func(s *progress) { s.streaming = false })
	<-s.ctx.Done()
	return context.Cause(s.ctx)
}
