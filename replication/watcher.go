package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Watcher hears when a replica's high watermark, log start or leadership
// changes, and when it goes offline or is deleted. Embed it in its owner.
type Watcher struct {
	// OnChange may stop this watcher, and no other.
	OnChange func()

	audience *audience
	index    int // In audience.watchers.
}

// Watch points w at r, in place of any other replica.
func (w *Watcher) Watch(r *Replica) {
	a := &r.audience
	if w.audience == a {
		return
	}
	w.Stop()
	w.audience, w.index = a, len(a.watchers)
	a.watchers = append(a.watchers, w)
}

// Stop does nothing to a watcher that watches nothing.
func (w *Watcher) Stop() {
	a := w.audience
	if a == nil {
		return
	}
	last := len(a.watchers) - 1
	a.watchers[w.index] = a.watchers[last]
	a.watchers[w.index].index = w.index
	a.watchers[last], a.watchers, w.audience = nil, a.watchers[:last], nil
}

// An audience is one replica's watchers.
type audience struct {
	watchers []*Watcher
	told     visibleState // What they last heard.
}

// visibleState is what a Watcher may be waiting for.
type visibleState struct {
	highWatermark, start, agreedStart engine.Offset
	epoch                             batch.Epoch
	refusal                           *kerr.Error
	servesAsFollower, mayHandOver     bool
}

// tell wakes the watchers if r has changed since they last heard.
func (a *audience) tell(r *Replica) {
	if len(a.watchers) == 0 {
		a.told = visibleState{start: -1}
		return
	}
	now := visibleState{r.highWatermark, r.log.Start(), r.agreedStart(), r.assignment.LeaderEpoch, r.CheckLeader(engine.NoEpoch), r.servesAsFollower(), r.mayHandOver()}
	if now == a.told {
		return
	}
	a.told = now
	// Backwards, because a watcher may stop itself.
	for i := len(a.watchers) - 1; i >= 0; i-- {
		a.watchers[i].OnChange()
	}
}
