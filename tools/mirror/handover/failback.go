package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/tools/mirror"
	"millrace/tools/mirror/compare"
)

// ErrDiverged says that a failback has changed nothing, because it would discard records.
var ErrDiverged = errors.New("the target has diverged, and nothing was changed; --discard saves its own records to files, and then removes them")

// A Failback makes the old primary, as the target, follow the promoted one, as the source.
type Failback struct {
	Sites
	// Confirm is asked before any record is discarded. If it is nil, none is.
	Confirm func([]*Forked) error
	// SaveIn is where a new directory is made for the discarded records. Saved hears its path once they are on disk.
	SaveIn string
	Saved  func(dir string)
}

// Forked is a partition of the old primary.
type Forked struct {
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	End       batch.Offset `json:"end_offset"`
	Fork      batch.Offset `json:"diverges_at"` // End, if it has not diverged.
	RewindTo  batch.Offset `json:"rewind_to"`
	// Records counts those that consumers could read here, and cannot at the source.
	// Uncommitted counts the rest: those of aborted and open transactions.
	Records       int64      `json:"records"`
	Uncommitted   int64      `json:"uncommitted"`
	LastTimestamp *time.Time `json:"last_timestamp"` // Of what has diverged.

	old, promoted *partition
	compacted     bool
	tail          tail
}

// Diverged reports whether the partition must be rewound.
func (f *Forked) Diverged() bool { return f.Fork < f.End }

// Run returns the partitions of the topics that did not yet follow, also with ErrDiverged and mirror.ErrNotMillrace.
func (f *Failback) Run(ctx context.Context) ([]*Forked, error) {
	source, topics, err := f.pairUp(ctx)
	if err != nil || len(topics) == 0 {
		return []*Forked{}, err
	}
	all, err := f.findForks(ctx, source, topics)
	if err != nil {
		return nil, err
	}
	if err := f.Target.requireMillrace(ctx); err != nil {
		return all, err
	}
	discarding := slices.ContainsFunc(all, (*Forked).Diverged)
	if discarding && f.Confirm == nil {
		return all, ErrDiverged
	}
	if discarding {
		if err := f.Confirm(all); err != nil {
			return nil, err
		}
	}
	if all, err = f.secure(ctx, source, topics, discarding); err != nil {
		return all, err
	}
	if err := f.follow(ctx, source, topics, all); err != nil {
		return nil, fmt.Errorf("%w\nsome topics may be sealed, which nobody can write to; run this again to finish", err)
	}
	return all, nil
}

// pairUp returns the target's topics of which the source has promoted copies, unless they follow them already.
func (f *Failback) pairUp(ctx context.Context) (source survey, topics []topic, err error) {
	if source, err = f.originals(ctx); err != nil {
		return source, nil, err
	}
	target, err := f.namesakes(ctx)
	if err != nil {
		return source, nil, err
	}
	copies := slices.DeleteFunc(source.copies(), func(t topic) bool { return t.origin.ClusterID != target.cluster || t.origin.Topic != t.Name })
	if len(copies) == 0 {
		return source, nil, errors.New("no topic that matches was mirrored from the target to the source; --source is the promoted cluster, and --target the old primary")
	}
	for _, promoted := range copies {
		switch old, exists := target.topics[promoted.Name]; {
		case promoted.state() != settings.NotMirrored:
			return source, nil, fmt.Errorf("%q is not promoted at the source: it is %s", promoted.Name, promoted.state())
		case !exists || old.state() == settings.Following && source.isOriginOf(old): // The mirror does the rest.
		case !target.isOriginOf(promoted) || old.state() == settings.Following:
			return source, nil, fmt.Errorf("the target's %q is no longer the topic that was mirrored; delete it there, or leave it out of --topics", old.Name)
		case len(old.Partitions) > len(promoted.Partitions):
			return source, nil, fmt.Errorf("%q has %d partitions at the target, and %d at the source; add the rest there with \"millrace topic alter\"",
				old.Name, len(old.Partitions), len(promoted.Partitions))
		default:
			topics = append(topics, old)
		}
	}
	return source, topics, nil
}

func (s *Site) requireMillrace(ctx context.Context) error {
	versions, err := ask(ctx, s, func(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "millrace", "1"
		return req.RequestWith(ctx, s.Client)
	})
	if err == nil && !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(mirrorwire.RewindKey) }) {
		return mirror.ErrNotMillrace
	}
	return err
}

func (f *Failback) findForks(ctx context.Context, source survey, topics []topic) (all []*Forked, _ error) {
	ours, err := f.Target.spans(ctx, topics)
	if err != nil {
		return nil, err
	}
	theirs, err := f.Source.spans(ctx, source.sorted())
	if err != nil {
		return nil, err
	}
	for _, t := range topics {
		for _, p := range f.Target.partitions([]topic{t}) {
			all = append(all, &Forked{Topic: t.Name, Partition: p.Index, old: p, promoted: f.Source.partition(source.topics[t.Name], p.Index, sampleBytes), compacted: t.compacted()})
		}
	}
	return all, inParallel(ctx, all, func(ctx context.Context, f *Forked) error {
		return f.find(ctx, ours[f.old.key()], theirs[f.old.key()])
	})
}

func (f *Forked) find(ctx context.Context, old, promoted span) error {
	if old.start > promoted.end {
		return fmt.Errorf("%v starts at offset %d at the target, and ends at %d at the source, so it cannot follow; save the topic with \"millrace consume\", and delete it at the target", f.old, old.start, promoted.end)
	}
	fork, _, err := compare.Fork(ctx, f.old, f.promoted, max(old.start, promoted.start), min(old.end, promoted.end))
	if err != nil {
		return err
	}
	f.End, f.Fork = old.end, max(fork, old.start)
	if f.RewindTo = f.Fork; !f.Diverged() {
		return nil
	}
	if f.compacted { // What has diverged may have compacted away records below the fork.
		f.RewindTo = old.start
	}
	return f.survey(ctx)
}

// secure seals the topics, looks again now that nobody writes, and saves what has diverged.
// If it fails, they are as they were.
func (f *Failback) secure(ctx context.Context, source survey, topics []topic, discarding bool) (all []*Forked, err error) {
	writable := slices.DeleteFunc(slices.Clone(topics), func(t topic) bool { return t.state() == settings.Sealed })
	defer func() {
		if err == nil {
			return
		}
		if undo := f.Target.setState(context.WithoutCancel(ctx), settings.NotMirrored, writable); undo != nil {
			err = fmt.Errorf("%w\nsome topics may be left sealed; run this again: %w", err, undo)
		}
	}()
	if err := f.Target.seal(ctx, writable, topics); err != nil {
		return nil, err
	}
	if all, err = f.findForks(ctx, source, topics); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, (*Forked).Diverged) {
		return all, nil
	}
	if !discarding {
		return all, ErrDiverged
	}
	dir, err := save(ctx, f.SaveIn, all)
	if err != nil {
		return nil, fmt.Errorf("cannot save the diverged records, so none was discarded: %w", err)
	}
	f.Saved(dir)
	return all, nil
}

// follow lowers the groups first: once a partition is rewound, a second run could not tell that it had forked.
func (f *Failback) follow(ctx context.Context, source survey, topics []topic, all []*Forked) error {
	forks := map[partitionKey]batch.Offset{}
	for _, p := range all {
		forks[p.old.key()] = p.Fork
	}
	if err := f.Target.lowerCommits(ctx, forks); err != nil {
		return err
	}
	if err := inParallel(ctx, all, func(ctx context.Context, p *Forked) error { return p.rewind(ctx) }); err != nil {
		return err
	}
	for _, t := range topics {
		origin := settings.MirrorSource{ClusterID: source.cluster, TopicID: source.topics[t.Name].ID, Topic: t.Name}
		named := kadm.AlterConfig{Name: settings.MirrorSourceName, Value: new(origin.String())}
		if err := f.Target.setState(ctx, settings.Following, []topic{t}, named, unset(settings.MirrorFaultName), unset(mirror.TrimmedSetting)); err != nil {
			return err
		}
	}
	return nil
}

// rewind asks until the log has been cut. Each request names the epoch in which the log was too long, so a late one does nothing.
func (f *Forked) rewind(ctx context.Context) error {
	p := f.old
	_, err := askLeader(ctx, p, func(ctx context.Context) (bool, error) {
		probe, err := p.site.Append(ctx, p.Place, 0, true, nil)
		if err != nil || probe.End <= max(int64(f.RewindTo), probe.Start) {
			return true, err
		}
		if probe.End > int64(f.End) {
			return false, fmt.Errorf("the log has grown from %d to %d since its records were saved", f.End, probe.End)
		}
		req := mirrorwire.RewindRequest{TimeoutMillis: int32(p.site.Patience.Milliseconds()), Partitions: []mirrorwire.RewindPartition{
			{TopicID: p.ID, Partition: p.Index, LeaderEpoch: probe.LeaderEpoch, Offset: int64(f.RewindTo)},
		}}
		var resp mirrorwire.RewindResponse
		if err := p.site.Ask(ctx, p.Leader, &req, &resp); err != nil {
			return false, err
		}
		for _, result := range resp.Partitions {
			if err := kerr.ErrorForCode(result.ErrorCode); err != nil && !errors.Is(err, kerr.FencedLeaderEpoch) {
				return false, fmt.Errorf("cannot rewind: %w %s", err, result.ErrorMessage)
			}
		}
		return false, errNotYet
	})
	return err
}
