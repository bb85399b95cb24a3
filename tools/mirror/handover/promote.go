package handover

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/tools/mirror/compare"
)

// A Promotion makes copies into ordinary topics: drain, seal, abort, open.
type Promotion struct {
	Sites
	Groups *regexp.Regexp
	// The drain ends once the target has everything and the source has been still for Quiet, or fails after Timeout.
	Quiet, Timeout time.Duration
	// Confirm is asked before anything is changed, if something may be lost.
	Confirm func([]*Handed) error
	// Progress hears what the drain waits for, and Warn what the operator should know.
	Progress, Warn func(string)
}

// Handed is a partition as it is handed to producers.
type Handed struct {
	Topic         string         `json:"topic"`
	Partition     int32          `json:"partition"`
	End           batch.Offset   `json:"end_offset"` // Before the markers of Aborted.
	LastTimestamp *time.Time     `json:"last_timestamp"`
	Missing       *int64         `json:"missing"` // The offsets that only the source has; nil if it is gone.
	Aborted       []*Transaction `json:"aborted"`

	log       *partition
	producers []int64
}

func (h *Handed) whole() bool { return len(h.Aborted) == 0 && h.Missing != nil && *h.Missing == 0 }

// Run returns what it has promoted, which is nothing if an earlier run has finished.
func (p *Promotion) Run(ctx context.Context) ([]*Handed, error) {
	topics, err := p.prepare(ctx)
	if err != nil || len(topics) == 0 {
		return []*Handed{}, err
	}
	preview, err := p.describe(ctx, topics)
	if err == nil && slices.ContainsFunc(preview, func(h *Handed) bool { return !h.whole() }) {
		err = p.Confirm(preview)
	}
	if err != nil {
		return nil, err
	}
	handed, err := p.seal(ctx, topics)
	if err != nil {
		return nil, err
	}
	if err := p.open(ctx, topics); err != nil {
		return nil, fmt.Errorf("%w\nsome topics may be sealed, which nobody can write to; run this again to finish", err)
	}
	return handed, nil
}

// prepare returns the topics that are not yet promoted, drained if they can be.
func (p *Promotion) prepare(ctx context.Context) ([]topic, error) {
	if p.Source != nil {
		if err := p.drain(ctx); err != nil {
			return nil, err
		}
	}
	target, err := p.namesakes(ctx)
	if err != nil {
		return nil, err
	}
	if len(target.copies()) == 0 {
		return nil, ErrNoCopies
	}
	topics := slices.DeleteFunc(target.copies(), func(t topic) bool { return t.state() == settings.NotMirrored })
	for _, t := range topics {
		if t.fault != nil {
			p.Warn(fmt.Sprintf("%s has a fault: %v", t.Name, t.fault))
		}
	}
	return topics, nil
}

// seal stops every mirror, and describes what they have left. If the source has grown since the
// drain, or its groups cannot be copied, the topics follow again.
func (p *Promotion) seal(ctx context.Context, topics []topic) (handed []*Handed, err error) {
	following := slices.DeleteFunc(slices.Clone(topics), func(t topic) bool { return t.state() != settings.Following })
	defer func() {
		if err == nil {
			return
		}
		if undo := p.Target.setState(context.WithoutCancel(ctx), settings.Following, following); undo != nil {
			err = fmt.Errorf("%w\nsome topics may be left sealed; run this again: %w", err, undo)
		}
	}()
	if err := p.Target.seal(ctx, following, topics); err != nil {
		return nil, err
	}
	if p.Source != nil {
		if err := p.copyGroups(ctx, topics); err != nil {
			return nil, err
		}
	}
	handed, err = p.describe(ctx, topics)
	for _, h := range handed {
		if h.Missing != nil && *h.Missing > 0 && slices.Contains(names(following), h.Topic) {
			return nil, fmt.Errorf("producers wrote to the source of %v after the drain; stop them, and run this again; nothing was promoted", h.log)
		}
	}
	return handed, err
}

// seal sets the state of some topics, and waits until no write is under way in any of all.
func (s *Site) seal(ctx context.Context, some, all []topic) error {
	if err := s.setState(ctx, settings.Sealed, some); err != nil {
		return err
	}
	return inParallel(ctx, s.partitions(all), func(ctx context.Context, p *partition) error {
		_, err := p.seen(ctx)
		return err
	})
}

func (p *Promotion) open(ctx context.Context, topics []topic) error {
	partitions := p.Target.partitions(topics)
	if err := inParallel(ctx, partitions, func(ctx context.Context, p *partition) error { return p.abortAll(ctx) }); err != nil {
		return err
	}
	ends, err := p.Target.list(ctx, topics, p.Target.Admin.ListEndOffsets)
	if err != nil {
		return err
	}
	if err := p.Target.lowerCommits(ctx, ends); err != nil {
		return err
	}
	if err := p.Target.setState(ctx, settings.NotMirrored, topics); err != nil {
		return err
	}
	return inParallel(ctx, partitions, func(ctx context.Context, p *partition) error { return p.awaitUnsealed(ctx) })
}

func (p *Promotion) describe(ctx context.Context, topics []topic) ([]*Handed, error) {
	held, err := p.Target.spans(ctx, topics)
	if err != nil {
		return nil, err
	}
	var all []*Handed
	for _, log := range p.Target.partitions(topics) {
		all = append(all, &Handed{Topic: log.Topic, Partition: log.Index, End: held[log.key()].end, Aborted: []*Transaction{}, log: log})
	}
	err = inParallel(ctx, all, func(ctx context.Context, h *Handed) error { return h.describe(ctx, held[h.log.key()]) })
	if err == nil {
		err = findTorn(ctx, all)
	}
	if err == nil && p.Source != nil {
		err = p.countMissing(ctx, topics, all)
	}
	return all, err
}

func (h *Handed) describe(ctx context.Context, held span) error {
	last, err := h.log.last(ctx, held)
	if err != nil {
		return err
	}
	h.LastTimestamp = timeOf(last)
	producers, err := h.log.producers(ctx)
	for _, producer := range producers {
		if h.producers = append(h.producers, producer.ProducerID); producer.CurrentTxnStartOffset < 0 {
			continue
		}
		t, err := h.log.openTransaction(ctx, producer)
		if err != nil {
			return err
		}
		h.Aborted = append(h.Aborted, t)
	}
	return err
}

// countMissing takes all in the order of the topics' partitions.
func (p *Promotion) countMissing(ctx context.Context, topics []topic, all []*Handed) error {
	source, err := p.originals(ctx)
	if err != nil {
		return err
	}
	ends, err := p.Source.spans(ctx, source.sorted())
	if err != nil {
		return err
	}
	for _, t := range topics {
		original := source.topics[t.origin.Topic]
		if len(original.Partitions) != len(t.Partitions) {
			return errors.New("the topic " + t.Name + " has another number of partitions than its source; run this again, or promote it as it is with --source-gone")
		}
		for _, h := range all[:len(t.Partitions)] {
			theirs := ends[partitionKey{original.Name, h.Partition}]
			copied := min(h.End, theirs.end)
			if t.state() == settings.Sealed { // An earlier run's markers may stand where the source has records.
				from := max(theirs.start, copied-markerMargin)
				fork, _, err := compare.Fork(ctx, p.Source.partition(original, h.Partition, sampleBytes), h.log, from, copied)
				if copied = max(min(from, copied), fork); err != nil {
					return err
				}
			}
			h.Missing = new(int64(theirs.end - copied))
		}
		all = all[len(t.Partitions):]
	}
	return nil
}
