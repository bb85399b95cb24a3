package broker

import (
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/quota"
	"millrace/broker/wire"
	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/replication"
)

// quotaRecheck is how often a waiting request looks whether its quota has been raised.
const quotaRecheck = time.Second

var errConnectionRate = errors.New("its user or client id is over its connection_creation_rate")

// A meter ties a connection to its quotas. While the cluster has none, it does nothing.
type meter struct {
	quota.Meter
	conn    *conn
	on      bool
	waiting bool // A request has been told to wait.

	// Any shard that works for the connection may use these.
	timed atomic.Bool
	spent atomic.Int64 // Nanoseconds that are yet to be charged.
}

func (m *meter) init(c *conn) { m.conn, m.Ledger = c, &c.shard.node.ledger }

func (m *meter) now() time.Duration { return m.conn.shard.loop.Elapsed() }

// follow takes up the newest quotas, and reports whether the connection has to mind them.
// rest is what has arrived of a request's header, after its key and version. If that
// lacks the client id, the last one stands for it.
func (m *meter) follow(rest []byte) bool {
	c := m.conn
	quotas := c.shard.node.image.Load().Quotas()
	if !m.on && (quotas.Empty() || !c.login.done()) {
		return false
	}
	id, ok := wire.PeekClientID(rest)
	if !ok {
		id = []byte(m.ClientID())
	}
	m.Identify(strings.TrimPrefix(c.who.Principal, "User:"), id)
	m.Follow(m.now(), quotas)
	m.on = !quotas.Empty()
	m.timed.Store(m.Limits(access.RequestTime))
	return m.on
}

// admit returns how long a request must wait before it is read, and is asked again then.
func (m *meter) admit(key kmsg.Key, size int, rest []byte) (time.Duration, error) {
	if !m.follow(rest) {
		m.waiting = false
		return 0, nil
	}
	counters := &m.conn.shard.counters
	now, kind, throttled := m.now(), access.RequestTime, &counters.ThrottledOthers
	switch key {
	case kmsg.Produce, mirrorwire.AppendKey:
		kind, throttled = access.ProduceBytes, &counters.ThrottledProduces
	case kmsg.Fetch:
		kind, throttled = access.FetchBytes, &counters.ThrottledFetches
	default:
	}
	if !m.Connect(now) {
		return 0, errConnectionRate
	}
	if !m.waiting { // Or the cost of each look at the clock could put its turn off for ever.
		m.settle()
	}
	wait := min(m.Admit(now, kind, size)-now, quotaRecheck)
	if wait > 0 && !m.waiting {
		throttled.Requests++
	}
	throttled.Waited += max(wait, 0)
	m.waiting = wait > 0
	return wait, nil
}

// settle charges for the time spent so far.
func (m *meter) settle() {
	if m.spent.Load() > 0 {
		m.Worked(m.now(), time.Duration(m.spent.Swap(0)))
	}
}

// throttleMillis is for an answer that is about to leave.
func (m *meter) throttleMillis() int32 {
	if !m.on {
		return 0
	}
	if s := m.conn.shard; s.stopwatch.payer == m {
		s.lapTiming()
	}
	m.settle()
	return m.ThrottleMillis(m.now())
}

// spare is how long the client has to pause for the bytes that it has produced.
func (m *meter) spare() time.Duration {
	if !m.on {
		return 0
	}
	return m.PaidAt(access.ProduceBytes) - m.now()
}

// chargeWorker charges, once, for what a worker has done to a batch.
func (m *meter) chargeWorker(p *replication.Produce) {
	if m.on && (p.Worked > 0 || p.Grew > 0) {
		m.Recompressed(m.now(), p.Worked, p.Grew)
	}
	p.Worked, p.Grew = 0, 0
}

func (m *meter) close() {
	m.settle()
	m.Close(m.now())
}

// spend counts work that was done for the connection. It may be called on any loop.
func (m *meter) spend(took time.Duration) {
	if took > 0 && m.timed.Load() {
		m.spent.Add(int64(took))
	}
}

// A stopwatch times a shard's work for connections that have a quota of request time.
type stopwatch struct {
	payer *meter // Nil while it stands still.
	since time.Duration
}

// startTiming reports whether stopTiming is to be called. Work that is part of other timed
// work is not counted twice.
func (s *shard) startTiming(c *conn) bool {
	if !c.meter.timed.Load() || s.stopwatch.payer != nil {
		return false
	}
	s.stopwatch = stopwatch{&c.meter, s.loop.Clock()}
	return true
}

// lapTiming counts the time so far, and runs on.
func (s *shard) lapTiming() {
	now := s.loop.Clock()
	s.stopwatch.payer.spend(now - s.stopwatch.since)
	s.stopwatch.since = now
}

func (s *shard) stopTiming() {
	s.lapTiming()
	s.stopwatch.payer = nil
}

// mayMutate charges for partitions that are about to be created or deleted.
func (c *call) mayMutate(partitions int, strict bool) bool {
	m := &c.conn.meter
	return !m.on || m.Mutate(m.now(), partitions, strict)
}

// mutated settles what mayMutate charged.
func (c *call) mutated(partitions int, made bool) {
	m := &c.conn.meter
	m.Mutated(m.now(), partitions, made)
}
