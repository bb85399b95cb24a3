package group

import (
	"slices"
	"time"

	"millrace/coordinator/group/state"
	"millrace/netio"
)

// A resolver keeps the Matches of a coordinator's groups up to date, with one search at a time.
type resolver struct {
	c *Coordinator
	// watched has the groups that have used a pattern, by id.
	watched map[string]*consumerGroup
	queue   []subscribedPattern
	queued  map[subscribedPattern]bool

	current subscribedPattern
	search  *search // Belongs to the worker while the job runs. Nil when idle.
	job     netio.Job
	retry   netio.Timer
}

type subscribedPattern struct{ groupID, pattern string }

func (r *resolver) init(c *Coordinator) {
	r.c, r.watched, r.queued = c, map[string]*consumerGroup{}, map[subscribedPattern]bool{}
	r.job = netio.Job{Class: netio.Compute, Work: func() { r.search.run() }, Done: r.searched}
	r.retry.Fire = r.searched
}

// watch resolves a group's patterns, now and whenever topics change.
func (r *resolver) watch(g *consumerGroup) {
	if len(g.Patterns) == 0 {
		r.forget(g)
	}
	for _, pattern := range sortedKeys(g.Patterns) {
		r.add(g, pattern)
	}
}

func (r *resolver) add(g *consumerGroup, pattern string) {
	r.watched[g.id] = g
	if p := (subscribedPattern{g.id, pattern}); !r.queued[p] {
		r.queue, r.queued[p] = append(r.queue, p), true
	}
	if r.search == nil {
		r.next()
	}
}

func (r *resolver) forget(g *consumerGroup) { delete(r.watched, g.id) }

// prune drops what is queued for patterns that have lost their subscribers.
func (r *resolver) prune() {
	r.queue = slices.DeleteFunc(r.queue, func(p subscribedPattern) bool {
		if r.subscriber(p) == nil {
			delete(r.queued, p)
		}
		return !r.queued[p]
	})
}

func (r *resolver) topicsChanged() {
	for _, id := range sortedKeys(r.watched) {
		r.watch(r.watched[id])
	}
}

func (r *resolver) stop() {
	r.c.loop.StopTimer(&r.retry)
	r.queue = nil
}

// subscriber returns p's group, or nil if none of it subscribes to the pattern any more.
func (r *resolver) subscriber(p subscribedPattern) *consumerGroup {
	if g := r.watched[p.groupID]; g != nil && g.Patterns[p.pattern] > 0 {
		return g
	}
	return nil
}

func (r *resolver) next() {
	for r.search = nil; r.search == nil && len(r.queue) > 0; {
		r.current, r.queue = r.queue[0], r.queue[1:]
		delete(r.queued, r.current)
		if g := r.subscriber(r.current); g != nil {
			image := r.c.host.Image()
			r.search = &search{pattern: r.current.pattern, image: image, sights: g.sightsUnder(r.current.pattern, image)}
			r.c.loop.Go(&r.job)
		}
	}
}

func (r *resolver) searched() {
	switch g := r.subscriber(r.current); {
	case g == nil:
		r.next()
	case !r.search.over():
		r.prune()
		r.c.loop.Go(&r.job)
	case !g.resolve(r.current.pattern, r.search.found):
		r.c.loop.After(&r.retry, retryDelay)
	default:
		r.next()
	}
}

// resolve stores the topics of a pattern. It returns false if that should be tried again.
func (g *consumerGroup) resolve(pattern string, topics []string) bool {
	first, changed := g.Matches[pattern] == nil, !slices.Equal(topics, g.Matched(pattern))
	if !first && !changed {
		return true
	}
	records := []state.Record{(&state.Matches{Topics: topics, ResolvedAt: g.c.now()}).Of(pattern)}
	if changed || g.hasTargetUnder(pattern) {
		records = append(records, g.nextEpoch().Record())
	}
	err := g.grow(records...)
	if err == errTooLarge || err == errNoRoom {
		g.c.log.Warn("a pattern matches more topics than can be stored", "group", g.id, "pattern", pattern, "topics", len(topics))
		g.resolveAgainAt = g.c.loop.Elapsed() + unstoredRetry
		return true
	}
	return err == nil
}

// unstoredRetry is how long matches that could not be stored wait for another try.
const unstoredRetry = time.Minute

func (g *consumerGroup) resolveAgainIfDue() {
	if g.resolveAgainAt != 0 && g.c.loop.Elapsed() >= g.resolveAgainAt {
		g.resolveAgainAt = 0
		g.c.resolver.watch(g)
	}
}

// hasTargetUnder reports whether a subscriber of a pattern has a target. It may be left over from its last pattern.
func (g *consumerGroup) hasTargetUnder(pattern string) bool {
	for _, m := range g.Members {
		if m.Subscription.Pattern == pattern && len(m.Target.Partitions) > 0 {
			return true
		}
	}
	return false
}
