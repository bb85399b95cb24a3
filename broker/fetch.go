package broker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"millrace/broker/wire"
	"millrace/netio"
)

// The versions of Fetch at which something begins.
const (
	fetchStorageErrorSince = 6
	fetchFollowerSince     = 11
	fetchTopicIDSince      = 13
)

// shortWait bounds the wait of a fetch that the broker lacks the means to serve
// well. It is long enough that the client does not spin.
const shortWait = 50 * time.Millisecond

// scratchPerPartition is about the most that a log keeps only in memory.
const scratchPerPartition = 256 << 10

// A fetcher serves one connection's Fetch requests, one at a time.
//
// It keeps an entry for each partition, in a lane for each shard (fetch_lane.go),
// and the entries watch their replicas between requests too. To collect records,
// the fetcher goes on a tour of the lanes that have news, carrying the bytes that
// the response may still take. If that is too little, it parks until a commit
// wakes it or its time is up, and tours again. So the cost of a fetch follows the
// partitions that changed.
//
// Whichever shard the tour is at owns the fetcher's tour and the entries' shared
// fields. Between tours that is the connection's shard.
type fetcher struct {
	conn    *conn
	req     wire.Fetch
	session fetchSession
	lanes   []*fetchLane // By shard, made as needed.
	tour    tour
	reply   fetchReply

	// The request may be served by a follower, and would rather be by one of near (KIP-392).
	fromFollower bool
	near         []int32

	state    fetcherState
	deadline time.Duration
	expired  bool
	timer    netio.Timer

	wakeQueued   atomic.Bool
	waking, home netio.Task
}

type fetcherState uint8

const (
	resting fetcherState = iota // It has no request.
	working                     // It is taking in a request, or replying.
	touring
	parked
	closing // It is on its last tour, which stops the watchers.
)

// A tour is one pass over the lanes, and what it has collected.
type tour struct {
	first, passed int // The lane that it starts at, and how many are behind it.
	budget        int
	bytes         int
	urgent        bool   // Something was found that waiting would not improve.
	withheld      bool   // Records are there, but a descriptor to read them was not.
	scratch       []byte // Holds the records that were copied from memory.
	found         []*fetchEntry
}

func newFetcher(c *conn) *fetcher {
	f := &fetcher{conn: c, lanes: make([]*fetchLane, len(c.shard.node.shards))}
	f.session.init(f)
	f.reply.init(f)
	f.timer.Fire, f.waking.Run, f.home.Run = f.expire, f.woken, f.returned
	return f
}

func (c *conn) startFetch() {
	if c.fetcher == nil {
		c.fetcher = newFetcher(c)
	}
	f := c.fetcher
	f.state = working
	if err := f.decode(); err != nil {
		c.refuse(fmt.Errorf("bad Fetch request: %w", err))
		c.endSolo()
		return
	}
	f.fromFollower, f.near = c.solo.header.Version >= fetchFollowerSince, c.shard.cluster.near[vicinity{c.listener, string(f.req.Rack)}]
	err := f.session.update(&f.req, c.solo.header.Version >= fetchTopicIDSince)
	c.shard.memory.release(&c.solo.frame) // The session has its own copy, and the wait may be long.
	if err != nil {
		f.reply.refuse(err)
		return
	}
	f.expired = f.req.MaxWaitMillis <= 0 || len(f.session.entries) == 0 || c.state != open
	f.deadline = c.shard.loop.Elapsed() + min(time.Duration(f.req.MaxWaitMillis)*time.Millisecond, c.shard.node.limits.IdleTimeout)
	f.tour.first = f.session.firstLane(f.tour.first)
	f.startTour(touring)
}

func (f *fetcher) decode() error {
	c := f.conn
	elements := min(c.shard.node.limits.MaxElements, c.shard.memory.limit/entryCost)
	if err := f.req.Decode(c.solo.header.Version, c.solo.body, elements); err != nil {
		if errors.Is(err, wire.ErrTooManyElements) && elements < c.shard.node.limits.MaxElements {
			return fmt.Errorf("it names more than the %d topics and partitions that --memory allows", elements)
		}
		return err
	}
	for i := range f.req.Partitions {
		if n := len(f.req.Partitions[i].Topic.Name); n > maxTopicName {
			return fmt.Errorf("a topic's name cannot have %d bytes", n)
		}
	}
	for i := range f.req.Forgotten {
		if n := len(f.req.Forgotten[i].Topic.Name); n > maxTopicName {
			return fmt.Errorf("a topic's name cannot have %d bytes", n)
		}
	}
	return nil
}

func (f *fetcher) startTour(state fetcherState) {
	t := &f.tour
	f.state = state
	*t = tour{first: t.first, found: t.found[:0], budget: min(int(f.req.MaxBytes), f.conn.shard.node.limits.MaxFetchBytes, f.conn.meter.FetchLimit())}
	if m := &f.conn.shard.memory; state == touring && !m.exhausted() {
		t.scratch = m.get(min(inlineTotal, len(f.session.entries)*scratchPerPartition))[:0]
	}
	f.moveOn(f.conn.shard)
}

func (f *fetcher) releaseScratch() {
	f.conn.shard.memory.put(f.tour.scratch)
	f.tour.scratch = nil
}

// moveOn sends the tour from the shard that it is at to the next lane with news, or home.
func (f *fetcher) moveOn(at *shard) {
	for t := &f.tour; t.passed < len(f.lanes); {
		lane := f.lanes[(t.first+t.passed)%len(f.lanes)]
		if t.passed++; lane != nil && lane.worthVisiting() {
			at.loop.Send(lane.shard.loop, &lane.visiting)
			return
		}
	}
	at.loop.Send(f.conn.shard.loop, &f.home)
}

func (f *fetcher) returned() {
	c, t := f.conn, &f.tour
	if c.shard.startTiming(c) {
		defer c.shard.stopTiming()
	}
	switch {
	case f.state == closing:
		c.lingering--
		c.wake()
	case f.expired || t.urgent || t.bytes >= int(f.req.MinBytes):
		f.state = working
		c.shard.loop.StopTimer(&f.timer)
		f.reply.send()
	default:
		f.park()
	}
}

func (f *fetcher) park() {
	loop := f.conn.shard.loop
	for _, e := range f.tour.found {
		e.found.Records.Release(loop)
	}
	f.releaseScratch()
	f.state = parked
	if f.session.evicted || f.tour.withheld {
		f.deadline = min(f.deadline, loop.Elapsed()+shortWait)
	}
	loop.After(&f.timer, f.deadline-loop.Elapsed())
	f.tourIfNews() // A commit may have come while the tour was elsewhere.
}

// wake may be called from any shard.
func (f *fetcher) wake(from *shard) {
	if !f.wakeQueued.Swap(true) {
		from.loop.Send(f.conn.shard.loop, &f.waking)
	}
}

func (f *fetcher) woken() {
	f.wakeQueued.Store(false)
	if f.state == parked {
		f.tourIfNews()
	}
}

func (f *fetcher) tourIfNews() {
	for _, lane := range f.lanes {
		if lane != nil && lane.news.Load() {
			f.startTour(touring)
			return
		}
	}
}

// expire has the current request answered with whatever there is.
func (f *fetcher) expire() {
	f.expired = true
	if f.state == parked {
		f.startTour(touring)
	}
}

// dropFetcher frees a resting fetcher. The connection lingers until that is done.
func (c *conn) dropFetcher() {
	f := c.fetcher
	c.fetcher = nil
	c.lingering++
	f.session.clear()
	f.session.unweigh()
	f.startTour(closing)
}
