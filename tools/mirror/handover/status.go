package handover

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/tools/mirror"
)

// The states of a topic in a Status, beside those of its settings.
const (
	Stopped     = "stopped"
	Promoted    = "promoted"
	NotMirrored = "not mirrored"
)

// A Status is that of the selected topics.
type Status struct {
	SourceError string        `json:"source_error,omitempty"` // Why the lags are unknown.
	Topics      []TopicStatus `json:"topics"`
}

// A TopicStatus has the sum of its partitions' lags in records, and the greatest in seconds.
type TopicStatus struct {
	Topic string `json:"topic"`
	State string `json:"state"`
	Cause string `json:"cause,omitempty"`
	Fault string `json:"fault,omitempty"`
	Lag
	Partitions []PartitionStatus `json:"partitions"`
}

// A PartitionStatus is one partition's part of a TopicStatus.
type PartitionStatus struct {
	Partition int32         `json:"partition"`
	SourceEnd *batch.Offset `json:"source_end_offset"`
	TargetEnd batch.Offset  `json:"target_end_offset"`
	Lag
}

// A Lag is the offsets that the target lacks, and the age of the first. Nil is unknown.
type Lag struct {
	Records *int64   `json:"lag_records"`
	Seconds *float64 `json:"lag_seconds"`
}

// Status needs only the target. With uncopied it also lists the source's topics that have no copy.
func (s Sites) Status(ctx context.Context, uncopied bool) (Status, error) {
	target, err := s.namesakes(ctx)
	if err != nil {
		return Status{}, err
	}
	copies := target.copies()
	held, err := s.Target.spans(ctx, copies)
	if err != nil {
		return Status{}, err
	}
	status := Status{Topics: []TopicStatus{}}
	for _, t := range copies {
		status.Topics = append(status.Topics, statusOf(t, held))
	}
	if s.Source == nil {
		return status, nil
	}
	source, err := s.originals(ctx)
	if err == nil {
		err = s.addLags(ctx, status.Topics, source, copies)
	}
	if err == nil && uncopied {
		var more []TopicStatus
		more, err = s.uncopied(ctx, target)
		status.Topics = append(status.Topics, more...)
		slices.SortFunc(status.Topics, func(a, b TopicStatus) int { return strings.Compare(a.Topic, b.Topic) })
	}
	if err != nil {
		status.SourceError = err.Error()
	}
	return status, context.Cause(ctx)
}

func statusOf(t topic, held spans) TopicStatus {
	status := TopicStatus{Topic: t.Name, State: string(t.state())}
	if t.state() == settings.NotMirrored {
		status.State = Promoted
	} else if t.fault != nil {
		status.Cause, status.Fault = string(t.fault.Cause), t.fault.Message
		if t.fault.Stops() {
			status.State = Stopped
		}
	}
	for _, p := range t.Partitions {
		status.Partitions = append(status.Partitions, PartitionStatus{Partition: p.Index, TargetEnd: held[partitionKey{t.Name, p.Index}].end})
	}
	return status
}

// uncopied lists the topics that a mirror would copy, and has not. One whose name is taken at the
// target is stopped, though no mirror notes that on a topic that is not its own.
func (s Sites) uncopied(ctx context.Context, target survey) (list []TopicStatus, _ error) {
	pairs, err := ask(ctx, s.Source, func(ctx context.Context) ([]mirror.Pair, error) { return mirror.Select(ctx, s.mirrorConfig()) })
	if err != nil {
		return nil, err
	}
	for _, pair := range pairs {
		namesake, taken := target.topics[pair.Target]
		if namesake.origin.Topic != "" {
			continue
		}
		status := TopicStatus{Topic: pair.Target, State: NotMirrored, Partitions: []PartitionStatus{}}
		if taken {
			ends, err := s.Target.list(ctx, []topic{namesake}, s.Target.Admin.ListEndOffsets)
			if err != nil {
				return nil, err
			}
			if slices.Max(slices.Collect(maps.Values(ends))) > 0 {
				status.State, status.Cause, status.Fault = Stopped, string(mirror.Occupied), "the target's topic of this name holds other data"
			}
		}
		list = append(list, status)
	}
	return list, nil
}

func (s Sites) addLags(ctx context.Context, statuses []TopicStatus, source survey, copies []topic) error {
	ends, err := s.Source.spans(ctx, source.sorted())
	if err != nil {
		return err
	}
	for i, t := range copies {
		if t.state() == settings.NotMirrored || !source.isOriginOf(t) {
			continue
		}
		status, original := &statuses[i], source.topics[t.origin.Topic]
		for _, p := range original.Partitions[min(len(t.Partitions), len(original.Partitions)):] {
			status.Partitions = append(status.Partitions, PartitionStatus{Partition: p.Index})
		}
		err := inParallel(ctx, s.Source.partitions([]topic{original}), func(ctx context.Context, p *partition) error {
			return status.Partitions[p.Index].measure(ctx, p, ends[p.key()])
		})
		if err != nil {
			return err
		}
		status.Lag = total(status.Partitions[:len(original.Partitions)])
	}
	return nil
}

func (s *PartitionStatus) measure(ctx context.Context, source *partition, held span) error {
	from := max(s.TargetEnd, held.start)
	s.SourceEnd, s.Lag = &held.end, Lag{new(int64(max(0, held.end-from))), new(0.0)}
	if from >= held.end {
		return nil
	}
	page, err := source.Read(ctx, from)
	if len(page.Batches) > 0 {
		if written := timeOf(page.Batches[0]); written != nil {
			*s.Seconds = max(0, time.Since(*written).Round(time.Millisecond).Seconds())
		}
	}
	return err
}

func total(partitions []PartitionStatus) Lag {
	sum := Lag{new(int64), new(float64)}
	for _, p := range partitions {
		*sum.Records += *p.Records
		*sum.Seconds = max(*sum.Seconds, *p.Seconds)
	}
	return sum
}
