package handover

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/tools/mirror/compare"
)

// maxKeys is for each of the workers, and takes about 50 MiB.
const maxKeys = 400_000

// The verdicts on a partition.
const (
	Equal     = "equal"
	Different = "different"
	Behind    = "behind" // Equal as far as it goes.
)

// Checked is the verdict on a partition, up to where the source ended when the check began.
type Checked struct {
	Topic      string              `json:"topic"`
	Partition  int32               `json:"partition"`
	Result     string              `json:"result"`
	Records    int64               `json:"records"`
	SourceEnd  batch.Offset        `json:"source_end_offset"`
	TargetEnd  batch.Offset        `json:"target_end_offset"`
	Difference *compare.Difference `json:"difference"`

	pair compare.Pair // Without logs if there is nothing to read.
}

// A Check compares the selected topics' contents.
type Check struct {
	Sites
	Uncopied bool          // A source's topic without a copy is a difference.
	Wait     time.Duration // For the target to reach the source's end.
	// Progress is called by one goroutine at a time.
	Progress func(done, total int64)

	absent      []TopicStatus
	mu          sync.Mutex
	done, total int64
}

// Run returns a verdict for each partition.
func (c *Check) Run(ctx context.Context) ([]*Checked, error) {
	source, err := c.originals(ctx)
	if err != nil {
		return nil, err
	}
	ends, err := c.Source.spans(ctx, source.sorted())
	if err != nil {
		return nil, err
	}
	target, held, err := c.awaitTarget(ctx, source, ends)
	if err != nil {
		return nil, err
	}
	// Whatever the target has got from the source, the source had before now.
	later, err := c.Source.spans(ctx, source.sorted())
	if err != nil {
		return nil, err
	}
	var all []*Checked
	for _, t := range target.copies() {
		original := source.topics[t.origin.Topic]
		for i := range int32(max(len(t.Partitions), len(original.Partitions))) {
			key := partitionKey{original.Name, i}
			all = append(all, c.plan(original, t, i, ends[key], later[key].end, held[partitionKey{t.Name, i}].end))
		}
	}
	for _, t := range c.absent {
		all = append(all, &Checked{Topic: t.Topic, Result: Different, Difference: &compare.Difference{Offset: -1, What: "the topic is not mirrored"}})
	}
	if len(all) == 0 {
		return nil, ErrNoCopies
	}
	return all, inParallel(ctx, all, c.read)
}

func (c *Check) awaitTarget(ctx context.Context, source survey, ends spans) (target survey, held spans, err error) {
	for deadline := time.Now().Add(c.Wait); err == nil; err = pause(ctx) {
		if target, err = c.namesakes(ctx); err != nil {
			break
		}
		if held, err = c.Target.spans(ctx, target.copies()); err == nil && c.Uncopied {
			c.absent, err = c.uncopied(ctx, target)
		}
		if err != nil || !c.awaits(source, target, ends, held) || time.Now().After(deadline) {
			break
		}
	}
	return target, held, err
}

// awaits reports whether a mirror may yet bring the target nearer to the ends.
func (c *Check) awaits(source, target survey, ends, held spans) bool {
	if slices.ContainsFunc(c.absent, func(t TopicStatus) bool { return t.State != Stopped }) {
		return true
	}
	for _, t := range target.copies() {
		if t.state() != settings.Following || t.stopped() || !source.isOriginOf(t) {
			continue
		}
		for _, p := range source.topics[t.origin.Topic].Partitions {
			if copied, ok := held[partitionKey{t.Name, p.Index}]; !ok || copied.end < ends[partitionKey{p.Topic, p.Index}].end {
				return true
			}
		}
	}
	return false
}

func (c *Check) plan(original, t topic, index int32, source span, latestEnd, targetEnd batch.Offset) *Checked {
	v := &Checked{Topic: t.Name, Partition: index, Result: Equal, SourceEnd: source.end, TargetEnd: targetEnd}
	switch {
	case int(index) >= len(original.Partitions):
		v.Result, v.Difference = Different, &compare.Difference{Offset: -1, What: "the source has no such partition"}
		return v
	case int(index) >= len(t.Partitions):
		v.Result = Behind
		return v
	case targetEnd > latestEnd && t.state() == settings.Following:
		v.Result, v.Difference = Different, &compare.Difference{Offset: latestEnd, What: "the source's log ends, and the target's goes on"}
	case targetEnd < source.end:
		v.Result = Behind
	}
	v.pair = compare.Pair{
		Source: c.Source.partition(original, index, bulkBytes), Target: c.Target.partition(t, index, bulkBytes),
		From: source.start, End: max(source.start, min(source.end, targetEnd)),
		Compacted: original.compacted() || t.compacted(), RetentionMillis: t.retention(), MaxKeys: maxKeys,
	}
	c.total += int64(v.pair.End - v.pair.From)
	return v
}

// retention is how many milliseconds the topic is sure to keep a record.
func (t topic) retention() int64 {
	millis, err := strconv.ParseInt(t.values["retention.ms"], 10, 64)
	switch {
	case !strings.Contains(t.values["cleanup.policy"], "delete"):
		return compare.Forever
	case !strings.HasPrefix(t.values["retention.bytes"], "-"):
		return compare.Unsure
	case err != nil || millis < 0:
		return compare.Forever
	default:
		return millis
	}
}

func (c *Check) read(ctx context.Context, v *Checked) error {
	if v.pair.Source == nil {
		return nil
	}
	reached := v.pair.From
	v.pair.Progress = func(offset batch.Offset) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.done, reached = c.done+int64(offset-reached), offset
		c.Progress(c.done, c.total)
	}
	result, err := compare.Check(ctx, v.pair)
	v.pair.Progress(v.pair.End)
	if v.Records = result.Records; result.Difference != nil {
		v.Result, v.Difference = Different, result.Difference
	}
	return err
}
