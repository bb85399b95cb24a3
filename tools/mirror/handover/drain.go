package handover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/settings"
	"millrace/tools/mirror"
)

const promoteAnyway = "to promote what the target has, add --source-gone"

// drain waits until the target has all that the source has. It runs a mirror of its own, which
// is harmless beside another, and fails without having changed any topic's state.
func (p *Promotion) drain(ctx context.Context) error {
	now, err := p.look(ctx)
	if err != nil || now.settled() {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(mirror.Run(ctx, p.mirrorConfig())) })

	began := time.Now()
	for grew, growing := began, ""; !now.caughtUp() || time.Since(grew) < p.Quiet; {
		waitingFor := now.describe(growing, time.Since(grew) < p.Quiet)
		if time.Since(began) > p.Timeout {
			return fmt.Errorf("nothing was promoted: after %s, %s", p.Timeout, waitingFor)
		}
		p.Progress("draining: " + waitingFor)
		before := now
		if err := pause(ctx); err != nil {
			return err
		}
		if now, err = p.look(ctx); err != nil {
			return err
		}
		if !maps.Equal(before.ends, now.ends) {
			grew, growing = time.Now(), now.changedSince(before)
		}
	}
	return nil
}

// A backlog is what stands between the source and its promotion.
type backlog struct {
	ends    map[partitionKey]int64 // At the source, of the topics that follow.
	records int64
	absent  []string // The topics and partitions that the target has yet to create.
}

func (b backlog) caughtUp() bool { return b.records == 0 && len(b.absent) == 0 }
func (b backlog) settled() bool  { return b.caughtUp() && len(b.ends) == 0 }

func (b backlog) changedSince(before backlog) string {
	for key, end := range b.ends {
		if before.ends[key] != end {
			return key.String()
		}
	}
	return ""
}

func (b backlog) describe(growing string, lately bool) string {
	switch {
	case growing != "" && lately:
		return "producers are still writing to " + growing + " at the source; stop them"
	case len(b.absent) > 0:
		return fmt.Sprintf("the target has yet to create %.500s", strings.Join(b.absent, ", "))
	case b.records > 0:
		return fmt.Sprintf("the target is %d records behind; see \"millrace mirror status\"", b.records)
	default:
		return "the source has not been still for long enough"
	}
}

// look fails if a topic can never catch up.
func (p *Promotion) look(ctx context.Context) (backlog, error) {
	source, err := p.originals(ctx)
	if err != nil {
		return backlog{}, fmt.Errorf("%w\nif the source is lost, %s", err, promoteAnyway)
	}
	target, err := p.namesakes(ctx)
	if err != nil {
		return backlog{}, err
	}
	if len(target.copies()) == 0 { // Most likely the sides are swapped, and a drain would copy everything.
		return backlog{}, ErrNoCopies
	}
	b := backlog{ends: map[partitionKey]int64{}}
	uncopied, err := p.uncopied(ctx, target)
	if err := cmp.Or(obstacles(source, target.copies()), err, b.noteUncopied(uncopied)); err != nil {
		return b, err
	}
	ends, err := p.Source.spans(ctx, source.sorted())
	if err != nil {
		return b, err
	}
	held, err := p.Target.spans(ctx, target.copies())
	for _, t := range target.copies() {
		if t.state() == settings.Following {
			b.add(source.topics[t.origin.Topic], t, ends, held)
		}
	}
	return b, err
}

func obstacles(source survey, copies []topic) error {
	for _, t := range copies {
		switch {
		case t.state() == settings.NotMirrored:
		case t.origin.ClusterID != source.cluster:
			return fmt.Errorf("%q is a copy from cluster %q, and --source is %q; check --source and --topics", t.Name, t.origin.ClusterID, source.cluster)
		case !source.isOriginOf(t):
			return fmt.Errorf("the source of %q has been deleted or recreated; %s", t.Name, promoteAnyway)
		case t.stopped():
			return fmt.Errorf("%q is stopped: %w\nmend that, or %s", t.Name, t.fault, promoteAnyway)
		}
	}
	return nil
}

func (b *backlog) noteUncopied(topics []TopicStatus) error {
	for _, t := range topics {
		if t.Fault != "" {
			return fmt.Errorf("%q is not mirrored: %s; leave it out of --topics", t.Topic, t.Fault)
		}
		b.absent = append(b.absent, t.Topic)
	}
	return nil
}

func (b *backlog) add(original, t topic, ends, held spans) {
	for _, p := range original.Partitions {
		from, to := partitionKey{p.Topic, p.Index}, partitionKey{t.Name, p.Index}
		copied, exists := held[to]
		if !exists {
			b.absent = append(b.absent, to.String())
		}
		b.ends[from] = int64(ends[from].end)
		b.records += int64(max(ends[from].end-copied.end, copied.end-ends[from].end))
	}
}

// copyGroups takes the last offsets, once the logs' ends are fixed.
func (p *Promotion) copyGroups(ctx context.Context, topics []topic) error {
	var pairs []mirror.Pair
	for _, t := range topics {
		pairs = append(pairs, mirror.Pair{Source: t.origin.Topic, Target: t.Name})
	}
	offsets, err := persist(ctx, "a coordinator", p.Source.Patience, func(ctx context.Context) (mirror.Offsets, error) {
		return mirror.CopyOffsets(ctx, p.Source.Side, p.Target.Side, p.Groups, pairs)
	})
	if err != nil {
		return fmt.Errorf("nothing was promoted, since the groups' offsets cannot be copied: %w", err)
	}
	for _, group := range offsets.Active {
		p.Warn(fmt.Sprintf("group %.255q has members at the target, so its offsets there were left alone", group))
	}
	groups, err := ask(ctx, p.Source, func(ctx context.Context) (kadm.ListedGroups, error) { return p.Source.Admin.ListGroups(ctx) })
	for _, group := range offsets.Copied {
		if state := groups[group].State; state != "" && state != "Empty" && state != "Dead" {
			p.Warn(fmt.Sprintf("group %.255q still has members at the source, and will repeat what they have not committed", group))
		}
	}
	return err
}
