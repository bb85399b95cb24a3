package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// copying returns the runs that are under way, and their topics' names on each side.
func (m *mirror) copying() (runs []*run, sources, targets []string) {
	for _, t := range *m.topics.Load() {
		if r := t.run.Load(); r != nil {
			runs, sources, targets = append(runs, r), append(sources, t.Source), append(targets, t.Target)
		}
	}
	return runs, sources, targets
}

// followStarts deletes from the copies what their sources have deleted, and keeps the lag of waiting partitions true.
func (m *mirror) followStarts(ctx context.Context) error {
	runs, sources, targets := m.copying()
	if len(runs) == 0 {
		return nil
	}
	// Each listing has what the brokers that answered have said.
	ends, endErr := m.Source.Admin.ListEndOffsets(ctx, sources...)
	for _, r := range runs {
		for _, p := range r.all() {
			if end, ok := listed(ends, r.Source, p.index); ok {
				p.update(func(s *progress) { s.sourceEnd = max(s.sourceEnd, end) })
			}
		}
	}
	theirs, sourceErr := m.Source.Admin.ListStartOffsets(ctx, sources...)
	ours, targetErr := m.Target.Admin.ListStartOffsets(ctx, targets...)
	var trims kadm.Offsets
	for _, r := range runs {
		for _, p := range r.all() {
			start, _ := listed(theirs, r.Source, p.index)
			// A copy that has stopped, or that the source's start has passed, may be all that is left of its records.
			state := p.snapshot()
			if had, ok := listed(ours, r.Target, p.index); ok && had < start && start <= state.end && state.streaming {
				trims.AddOffset(r.Target, p.index, start, -1)
			}
		}
	}
	return cmp.Or(m.trim(ctx, trims), endErr, sourceErr, targetErr)
}

func listed(offsets kadm.ListedOffsets, topic string, index int32) (int64, bool) {
	if o, ok := offsets.Lookup(topic, index); ok && o.Err == nil && o.Offset >= 0 {
		return o.Offset, true
	}
	return 0, false
}

func (m *mirror) trim(ctx context.Context, trims kadm.Offsets) error {
	if len(trims) == 0 {
		return nil
	}
	answers, err := m.Target.Admin.DeleteRecords(ctx, trims)
	for _, answer := range answers.Sorted() {
		if answer.Err != nil && !errors.Is(answer.Err, kerr.PolicyViolation) { // A topic that only compacts has no start to move.
			return fmt.Errorf("trimming %s-%d: %w", answer.Topic, answer.Partition, answer.Err)
		}
	}
	return err
}
