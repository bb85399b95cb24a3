package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire/mirrorwire"
	"millrace/engine/batch"
	"millrace/tools/mirror"
	"millrace/tools/mirror/compare"
)

const (
	bulkBytes   = 4 << 20
	sampleBytes = 16 << 10
)

// A partition is one on a site, and a compare.Log. One goroutine at a time may use it.
type partition struct {
	mirror.Place
	site      *Site
	pageBytes int32
}

func (s *Site) partition(t topic, index int32, pageBytes int32) *partition {
	return &partition{t.Partitions[index], s, pageBytes}
}

func (s *Site) partitions(topics []topic) (all []*partition) {
	for _, t := range topics {
		for _, place := range t.Partitions {
			all = append(all, &partition{place, s, sampleBytes})
		}
	}
	return all
}

// askLeader is ask for a request to the partition's leader, which it looks up again after a failure.
func askLeader[T any](ctx context.Context, p *partition, request func(context.Context) (T, error)) (T, error) {
	return ask(ctx, p.site, func(ctx context.Context) (T, error) {
		answer, err := request(ctx)
		if err == nil {
			return answer, nil
		}
		if place, err := p.site.Locate(ctx, p.Topic, p.Index); err == nil && place.ID == p.ID {
			p.Place = place
		}
		return answer, fmt.Errorf("%v: %w", p, err)
	})
}

// Read implements compare.Log.
func (p *partition) Read(ctx context.Context, from batch.Offset) (compare.Page, error) {
	return askLeader(ctx, p, func(ctx context.Context) (compare.Page, error) {
		fetched, err := p.site.Fetch(ctx, p.Place, int64(from), p.pageBytes)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			if from, err = p.startAbove(ctx, from); err == nil {
				err = errNotYet
			}
		}
		page := compare.Page{Batches: slices.Collect(fetched.Batches.All()), Start: batch.Offset(fetched.Start), End: batch.Offset(fetched.HighWatermark)}
		if err == nil && len(page.Batches) == 0 && (page.End < 0 || from < page.End) {
			err = errNotYet // The broker throttles, or is reading from its disk. Every log ends with a batch.
		}
		if i := slices.IndexFunc(page.Batches, func(b batch.Batch) bool { return !b.Intact() }); i >= 0 {
			err = fmt.Errorf("the batch at offset %d fails its checksum", page.Batches[i].BaseOffset())
		}
		return page, err
	})
}

// startAbove returns the log's start, if that is why an offset is out of range.
func (p *partition) startAbove(ctx context.Context, offset batch.Offset) (batch.Offset, error) {
	listed, err := p.site.Admin.ListStartOffsets(ctx, p.Topic)
	start, _ := listed.Lookup(p.Topic, p.Index)
	if err = errors.Join(err, start.Err); err == nil && batch.Offset(start.Offset) <= offset {
		err = fmt.Errorf("the log has shrunk, and now ends before offset %d", offset)
	}
	return max(offset, batch.Offset(start.Offset)), err
}

// seen is a closing probe: it returns once the leader knows of the seal, and all before is committed.
func (p *partition) seen(ctx context.Context) (mirrorwire.AppendResult, error) {
	return askLeader(ctx, p, func(ctx context.Context) (mirrorwire.AppendResult, error) {
		return p.site.Append(ctx, p.Place, 0, true, nil)
	})
}

// awaitUnsealed returns once the leader knows that the seal is gone.
func (p *partition) awaitUnsealed(ctx context.Context) error {
	_, err := askLeader(ctx, p, func(ctx context.Context) (bool, error) {
		switch _, err := p.site.Append(ctx, p.Place, 0, true, nil); {
		case errors.Is(err, mirrorwire.ErrState):
			return true, nil
		case err == nil:
			return false, errNotYet
		default:
			return false, err
		}
	})
	return err
}

// last returns the last batch that holds records, or nil.
func (p *partition) last(ctx context.Context, within span) (last batch.Batch, err error) {
	for back := batch.Offset(1); last == nil && err == nil; back *= 16 {
		from := max(within.start, within.end-back)
		err = compare.Each(ctx, p, from, within.end, func(b batch.Batch) error {
			last = b
			return nil
		})
		if from == within.start {
			break
		}
	}
	return last, err
}

func timeOf(b batch.Batch) *time.Time {
	if b == nil || b.MaxTimestamp() < 0 {
		return nil
	}
	if t := time.UnixMilli(b.MaxTimestamp()).UTC(); t.Year() <= 9999 {
		return &t
	}
	return nil
}

// A span is a run of offsets, without its end.
type span struct{ start, end batch.Offset }

type partitionKey struct {
	topic string
	index int32
}

func (k partitionKey) String() string  { return fmt.Sprintf("%s-%d", k.topic, k.index) }
func (p *partition) key() partitionKey { return partitionKey{p.Topic, p.Index} }

// spans are from each partition's start to its high watermark.
type spans map[partitionKey]span

func (s *Site) spans(ctx context.Context, topics []topic) (spans, error) {
	all := spans{}
	if len(topics) == 0 {
		return all, nil
	}
	starts, err := s.list(ctx, topics, s.Admin.ListStartOffsets)
	if err != nil {
		return nil, err
	}
	ends, err := s.list(ctx, topics, s.Admin.ListEndOffsets)
	for key, end := range ends {
		all[key] = span{starts[key], end}
	}
	return all, err
}

type lister func(context.Context, ...string) (kadm.ListedOffsets, error)

func (s *Site) list(ctx context.Context, topics []topic, list lister) (map[partitionKey]batch.Offset, error) {
	return ask(ctx, s, func(ctx context.Context) (map[partitionKey]batch.Offset, error) {
		listed, err := list(ctx, names(topics)...)
		offsets := map[partitionKey]batch.Offset{}
		listed.Each(func(o kadm.ListedOffset) {
			key := partitionKey{o.Topic, o.Partition}
			if offsets[key] = batch.Offset(o.Offset); o.Err != nil {
				err = fmt.Errorf("%v: %w", key, o.Err)
			}
		})
		for _, p := range s.partitions(topics) {
			if _, answered := offsets[p.key()]; !answered && err == nil {
				err = fmt.Errorf("%v: %w", p, kerr.LeaderNotAvailable)
			}
		}
		return offsets, err
	})
}
