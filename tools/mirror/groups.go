package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/settings"
)

const commitsInFlight = 16

// Offsets is the outcome of copying groups' offsets.
type Offsets struct {
	Copied []string // The groups whose offsets at the target are now the source's, as far as the copies reach.
	Active []string // Those that have members at the target, and were left alone.

	commits int
}

// CopyOffsets copies the matching groups' offsets once, for copies that are sealed. None goes beyond its log's end.
func CopyOffsets(ctx context.Context, source, target *Side, groups *regexp.Regexp, pairs []Pair) (Offsets, error) {
	c := newOffsetCopier(source, target, groups)
	defer c.close()
	return c.copy(ctx, pairs)
}

type offsetKey struct {
	group, topic string
	index        int32
}

type offsetCopier struct {
	source, target groupClient
	groups         *regexp.Regexp
	onlyFollowing  bool
	seen           map[offsetKey]int64 // The source's offsets in the last round.
}

func newOffsetCopier(source, target *Side, groups *regexp.Regexp) *offsetCopier {
	return &offsetCopier{source: groupClient{side: source}, target: groupClient{side: target}, groups: groups}
}

func (c *offsetCopier) close() {
	c.source.close()
	c.target.close()
}

func (m *mirror) followGroups(ctx context.Context) {
	c := newOffsetCopier(m.Source, m.Target, m.Groups)
	c.onlyFollowing = true
	defer c.close()
	_ = m.repeat(ctx, "copy group offsets", func(ctx context.Context) error {
		runs, _, _ := m.copying()
		var pairs []Pair
		for _, r := range runs {
			// Until a partition has been checked, its offsets may mean other records.
			if slices.ContainsFunc(r.all(), func(p *partition) bool { return p.snapshot().steps > 0 }) {
				pairs = append(pairs, r.Pair)
			}
		}
		outcome, err := c.copy(ctx, pairs)
		m.commits.Add(int64(outcome.commits))
		if len(outcome.Active) > 0 && m.Prefix == "" {
			m.hush.warn("groups with members at the target keep their own offsets", "groups", len(outcome.Active), "first", outcome.Active[0])
		}
		return err
	})
}

func (c *offsetCopier) copy(ctx context.Context, pairs []Pair) (outcome Offsets, err error) {
	if c.groups == nil || len(pairs) == 0 {
		return outcome, nil
	}
	// Some brokers may not answer, and the groups of the others go ahead.
	theirs, readErr := c.read(ctx, pairs)
	if len(theirs) == 0 {
		return outcome, readErr
	}
	present, listErr := c.target.side.Admin.ListGroups(ctx)
	var idle []string
	for group := range theirs {
		if state := present[group].State; state == "" || state == "Empty" || state == "Dead" {
			idle = append(idle, group)
		} else {
			outcome.Active = append(outcome.Active, group)
		}
	}
	commits, planErr := c.plan(ctx, theirs, idle, pairs)
	commitErr := c.commit(ctx, commits, &outcome)
	slices.Sort(outcome.Copied)
	slices.Sort(outcome.Active)
	return outcome, cmp.Or(readErr, listErr, planErr, commitErr)
}

// read returns each group's offsets at the source, under the copies' names.
func (c *offsetCopier) read(ctx context.Context, pairs []Pair) (map[string]kadm.Offsets, error) {
	all, err := c.source.side.Admin.ListGroups(ctx)
	groups := slices.DeleteFunc(all.Groups(), func(group string) bool {
		kind := all[group].ProtocolType
		return !c.groups.MatchString(group) || kind == "share" || kind == "connect"
	})
	theirs := map[string]kadm.Offsets{}
	for group, answer := range c.source.offsets(ctx, groups) {
		err = cmp.Or(err, answer.Err)
		var offsets kadm.Offsets
		for _, pair := range pairs {
			for index, o := range answer.Fetched[pair.Source] {
				if err = cmp.Or(err, o.Err); o.Err == nil && o.At >= 0 {
					// The source's leader epochs mean nothing at the target.
					offsets.Add(kadm.Offset{Topic: pair.Target, Partition: index, At: o.At, LeaderEpoch: c.condition(), Metadata: o.Metadata})
				}
			}
		}
		if len(offsets) > 0 {
			theirs[group] = offsets
		}
	}
	if err != nil {
		err = fmt.Errorf("reading the source's groups: %w", err)
	}
	return theirs, err
}

// condition has the target refuse a commit once the topic has left the state that it is meant for.
func (c *offsetCopier) condition() int32 {
	if c.onlyFollowing {
		return settings.WhileFollowing
	}
	return settings.WhileSealed
}

// plan returns what each group has to commit, which may be nothing.
func (c *offsetCopier) plan(ctx context.Context, theirs map[string]kadm.Offsets, groups []string, pairs []Pair) (map[string]kadm.Offsets, error) {
	var targets []string
	for _, pair := range pairs {
		targets = append(targets, pair.Target)
	}
	ours := c.target.offsets(ctx, groups)
	ends, err := c.target.side.Admin.ListEndOffsets(ctx, targets...)
	err = cmp.Or(err, ends.Error())
	states, stateErr := c.target.side.Settings(ctx, targets...)
	commits, seen := map[string]kadm.Offsets{}, map[offsetKey]int64{}
	for group, had := range ours {
		if had.Err != nil && !errors.Is(had.Err, kerr.GroupIDNotFound) {
			err = cmp.Or(err, had.Err)
			continue
		}
		var changes kadm.Offsets
		theirs[group].Each(func(o kadm.Offset) {
			end, reached := listed(ends, o.Topic, o.Partition)
			if !reached || c.onlyFollowing && states[o.Topic].State() != Following {
				return
			}
			key := offsetKey{group, o.Topic, o.Partition}
			before, known := c.seen[key]
			seen[key] = o.At
			reset := known && o.At < before
			o.At = min(o.At, end)
			if old, ok := had.Fetched.Lookup(o.Topic, o.Partition); !ok || supersedes(o, old.Offset, reset) {
				changes.Add(o)
			}
		})
		commits[group] = changes
	}
	c.seen = seen
	if err = cmp.Or(err, stateErr); err != nil {
		err = fmt.Errorf("the target: %w", err)
	}
	return commits, err
}

// supersedes keeps what a consumer of the target has read for itself, which its commit shows by
// a leader epoch, unless the source's group has just gone back.
func supersedes(theirs, ours kadm.Offset, reset bool) bool {
	if ours.LeaderEpoch >= 0 && !reset {
		return theirs.At > ours.At
	}
	return theirs.At != ours.At || theirs.Metadata != ours.Metadata
}

func (c *offsetCopier) commit(ctx context.Context, commits map[string]kadm.Offsets, outcome *Offsets) (failure error) {
	var mu sync.Mutex
	var running sync.WaitGroup
	turns := make(chan struct{}, commitsInFlight)
	for group, offsets := range commits {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			var err error
			if len(offsets) > 0 {
				err = c.target.admin.CommitAllOffsets(ctx, group, offsets)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				outcome.Copied = append(outcome.Copied, group)
				outcome.commits += min(len(offsets), 1)
			case errors.Is(err, kerr.UnknownMemberID): // A member has just joined.
				outcome.Active = append(outcome.Active, group)
			case errors.Is(err, mirrorwire.ErrState) && c.onlyFollowing: // A promotion has just begun.
			default:
				failure = fmt.Errorf("committing for group %q at the target: %w", group, err)
			}
		})
	}
	running.Wait()
	return failure
}
