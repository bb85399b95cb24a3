package broker

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire"
	"millrace/engine"
	"millrace/netio"
	"millrace/replication"
)

// A fetchEntry is one partition of a fetchSession.
type fetchEntry struct {
	lane  *fetchLane
	topic wire.Topic
	id    engine.LogID

	// Owned by whoever has the tour.
	want            replication.Fetch
	wanted, dropped bool
	refusal         *kerr.Error // By the ACLs.
	found           replication.Fetched
	redirect        int32  // The follower that the consumer is sent to, or noRedirect.
	told            bounds // What the last response said.

	// Owned by the lane's shard.
	watcher replication.Watcher
	cursor  engine.Cursor
	queued  bool // It is in one of the lane's lists.
}

const noRedirect = -1

type bounds struct{ highWatermark, stableEnd, logStart engine.Offset }

func boundsOf(f *replication.Fetched) bounds { return bounds{f.HighWatermark, f.StableEnd, f.LogStart} }

// untold differs from any real bounds, so that the entry is listed.
var untold = bounds{-2, -2, -2}

func (e *fetchEntry) key() fetchKey {
	return fetchKey{string(e.topic.Name), e.topic.ID, e.id.Partition}
}

// A fetchLane is the entries of one fetcher that one shard owns. It runs on that
// shard, and looks only at the entries that may have something to say.
type fetchLane struct {
	fetcher  *fetcher
	shard    *shard
	visiting netio.Task
	// news is set by a watcher and cleared by a visit.
	news atomic.Bool

	// Owned by whoever has the tour.
	changed  []*fetchEntry // By the request.
	leftover bool          // The last visit left entries due.

	// Owned by the shard. A visit moves due into current, and sorts that into
	// passedOver, served, and those with nothing to say.
	due, current       []*fetchEntry
	passedOver, served []*fetchEntry
	at                 int // In current.
	sought             func()
}

func (f *fetcher) lane(shard int) *fetchLane {
	if f.lanes[shard] == nil {
		l := &fetchLane{fetcher: f, shard: f.conn.shard.node.shards[shard]}
		l.visiting.Run, l.sought = l.visit, func() { l.resume(true) }
		f.lanes[shard] = l
	}
	return f.lanes[shard]
}

func (l *fetchLane) newEntry(topic wire.Topic, id engine.LogID) *fetchEntry {
	e := &fetchEntry{lane: l, topic: topic, id: id, told: untold}
	e.watcher.OnChange = e.replicaChanged
	return e
}

func (e *fetchEntry) replicaChanged() {
	l := e.lane
	l.enqueue(e)
	if !l.news.Load() {
		l.news.Store(true)
		l.fetcher.wake(l.shard)
	}
}

func (l *fetchLane) enqueue(e *fetchEntry) {
	if !e.queued {
		e.queued, l.due = true, append(l.due, e)
	}
}

func (l *fetchLane) worthVisiting() bool { return len(l.changed) > 0 || l.leftover || l.news.Load() }

func (l *fetchLane) visit() {
	l.shard.refresh()
	l.news.Store(false)
	if len(l.changed) > 0 && l.fetcher.session.full { // The request's order holds.
		for _, e := range l.due {
			e.queued = false
		}
		l.due = l.due[:0]
	}
	for _, e := range l.changed {
		if e.dropped {
			e.watcher.Stop()
		} else {
			l.enqueue(e)
		}
	}
	clear(l.changed)
	l.changed = l.changed[:0]
	l.current, l.due, l.at = l.due, l.current[:0], 0
	l.resume(false)
}

// resume goes on through current. If an entry needs a seek, the tour waits for it.
func (l *fetchLane) resume(sought bool) {
	if l.shard.startTiming(l.fetcher.conn) {
		defer l.shard.stopTiming()
	}
	for ; l.at < len(l.current); l.at, sought = l.at+1, false {
		e := l.current[l.at]
		if e.dropped {
			continue
		}
		if r := l.fetch(e); e.found.MustSeek && !sought {
			r.Seek(&e.cursor, e.want, l.sought)
			return
		}
		l.collect(e)
	}
	// Those that did not fit go first next time, and those that were served last.
	l.passedOver = append(append(l.passedOver, l.due...), l.served...)
	l.due, l.passedOver, l.served = l.passedOver, l.due[:0], l.served[:0]
	l.leftover = len(l.due) > 0
	l.fetcher.moveOn(l.shard)
}

func (l *fetchLane) fetch(e *fetchEntry) *replication.Replica {
	r, err := l.shard.replica(e.id, l.fetcher.session.byID)
	if e.refusal != nil {
		err = e.refusal
		e.watcher.Stop()
	}
	if e.redirect = noRedirect; err != nil {
		e.found = replication.Refused(err)
		return nil
	}
	e.watcher.Watch(r)
	e.want.FromFollower, e.want.ReadCommitted = l.fetcher.fromFollower, l.fetcher.readsCommitted()
	t, want := &l.fetcher.tour, e.want
	if node := e.nearFollower(r); node != noRedirect {
		e.sendTo(node, r, want)
		return r
	}
	want.MaxBytes, want.AtLeastOne = min(want.MaxBytes, t.budget), t.bytes == 0
	want.Scratch = t.scratch[len(t.scratch):]
	e.found = r.Fetch(&e.cursor, want)
	t.scratch = t.scratch[:len(t.scratch)+len(e.found.Records.Copied)]
	return r
}

// nearFollower picks an in-sync follower in the consumer's rack that has what it wants.
// Partitions begin their search at different ones, and so share the load.
func (e *fetchEntry) nearFollower(r *replication.Replica) int32 {
	near := e.lane.fetcher.near
	for i := range near {
		if node := near[(int(e.id.Partition)+i)%len(near)]; r.HasCaughtUp(node, e.want.Offset) {
			return node
		}
	}
	return noRedirect
}

// sendTo answers with no records, but still checks the consumer's epochs and offset.
func (e *fetchEntry) sendTo(node int32, r *replication.Replica, want replication.Fetch) {
	want.MaxBytes = 0
	e.found = r.Fetch(&e.cursor, want)
	if e.found.More = false; e.found.Err == nil && !e.found.Diverged {
		e.redirect = node
	}
}

// collect adds an entry to the tour if the client should hear of it. It then stays
// due, since the tour may yet be dropped, and the client may not move on.
func (l *fetchLane) collect(e *fetchEntry) {
	t, found := &l.fetcher.tour, &e.found
	n, turnedAway := found.Records.Size(), found.Err != nil || found.Diverged || e.redirect != noRedirect
	worthTelling := n > 0 || turnedAway || e.told != boundsOf(found)
	if worthTelling {
		t.found = append(t.found, e)
		t.bytes, t.budget = t.bytes+n, t.budget-n
		t.urgent = t.urgent || turnedAway
	}
	t.urgent = t.urgent || t.bytes > 0 && found.More // The response cannot carry all that is there.
	switch {
	case n == 0 && found.More:
		l.passedOver, t.withheld = append(l.passedOver, e), t.withheld || t.bytes == 0
	case worthTelling:
		l.served = append(l.served, e)
	default:
		e.queued = false
	}
}
