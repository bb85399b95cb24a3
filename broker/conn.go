package broker

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/access"
	"millrace/netio"
)

// A conn is one client connection. Bytes come in through its inbound, become
// requests here, and go out through its outbound.
//
// Its requests are some Produces, and then at most one other, the solo. The solo
// starts once the Produces are answered, and nothing is admitted behind it.
type conn struct {
	shard    *shard
	index    int // In shard.conns.
	sock     netio.Socket
	client   netip.AddrPort
	listener int // An index, or noListener.

	transport transport
	in        inbound
	out       outbound

	who   access.Client
	login login
	meter meter

	produces  produceList
	solo      solo
	fetcher   *fetcher
	lingering int // Fetchers that are still letting go of their partitions.
	// transactionalID is that of the last Produce, so that the next need not copy it.
	transactionalID string

	state    connState
	active   time.Duration // When a request last arrived or an answer left.
	timer    netio.Timer
	stepping netio.Task
	closed   netio.Task // Tells the acceptor.
}

type connState uint8

const (
	open      connState = iota
	finishing           // It admits nothing, and closes after its answers.
	aborted             // It drops its answers too.
	closed
)

// A solo is a request other than Produce.
type solo struct {
	frame  frame
	header wire.Header
	body   []byte
	unpark func() // Answers a parked call now.

	present, started bool
	token            bool // Its frame is a bare SASL token, with no header.
}

func newConn(s *shard, sock netio.Socket, client netip.AddrPort, listener int) *conn {
	c := &conn{shard: s, sock: sock, client: client, listener: listener}
	c.who = access.Client{Principal: access.Anonymous, Host: client.Addr().Unmap().WithZone("")}
	c.login.init(c)
	c.transport.init(c)
	c.meter.init(c)
	c.in.init(c)
	c.out.init(c)
	c.timer.Fire, c.stepping.Run = c.checkTimeouts, c.step
	return c
}

// open begins to read, after the wait that the rate of connections imposes.
func (c *conn) open(wait time.Duration) {
	c.shard.add(c)
	c.active = c.shard.loop.Elapsed()
	c.login.open()
	if wait > 0 {
		c.in.pause(wait)
	}
	c.checkTimeouts()
	c.in.pull()
}

// identified is called when who has changed.
func (c *conn) identified() {
	if c.fetcher != nil {
		c.fetcher.session.image = nil // Its topics are judged again.
	}
}

// admits reports whether another request may begin to arrive. A connection with
// none in flight always may, so that memory held by others cannot silence it.
func (c *conn) admits() bool {
	if c.state != open || c.solo.present {
		return false
	}
	return c.produces.len == 0 ||
		c.produces.len < c.shard.node.limits.MaxInFlight && !c.shard.memory.exhausted() && !c.produces.tail.paced()
}

// dispatch takes over a whole frame.
func (c *conn) dispatch(f frame) {
	c.active = c.shard.loop.Elapsed()
	if c.login.wantsToken() {
		c.solo = solo{frame: f, present: true, token: true}
		c.wake()
		return
	}
	header, body, err := wire.ParseHeader(f.buf)
	switch {
	case err != nil:
		c.shard.memory.release(&f)
		c.refuse(err)
	case carriesBatches(header.Key):
		c.startProduce(f, header, body)
	default:
		c.solo = solo{frame: f, header: header, body: body, present: true}
		c.wake()
	}
}

// wake has step run at the end of the turn, so that all the answers of one round
// leave in one send.
func (c *conn) wake() { c.shard.loop.Defer(&c.stepping) }

// step does whatever the connection can do now.
func (c *conn) step() {
	if c.state == closed {
		return
	}
	if c.shard.startTiming(c) {
		defer c.shard.stopTiming()
	}
	if !c.out.busy() {
		c.answerProduces()
	}
	if c.solo.present && !c.solo.started && c.produces.len == 0 && !c.out.busy() {
		c.startSolo()
	}
	if c.state == open {
		c.in.pull()
	} else {
		c.closeIfIdle()
	}
}

func (c *conn) startSolo() {
	c.solo.started = true
	c.shard.refresh()
	switch {
	case c.state == aborted:
		c.endSolo()
	case c.solo.token:
		c.login.token(c.solo.frame.buf)
	case c.solo.header.Key == kmsg.Fetch:
		c.startFetch()
	default:
		c.startCall()
	}
}

// endSolo is called once the solo's answer is with the outbound, or it gets none.
func (c *conn) endSolo() {
	c.shard.memory.release(&c.solo.frame)
	c.solo = solo{}
	c.wake()
}

// affords reports whether an answer of n bytes may be sent, and otherwise closes the connection.
func (c *conn) affords(n int) bool {
	if m := &c.shard.memory; n > smallFrame && m.answers >= m.limit {
		c.refuse(fmt.Errorf("no memory for an answer of %d bytes: other clients are not reading theirs, or --memory is too low", n))
		c.abort()
		return false
	}
	return true
}

// refuse closes a connection that sent what the protocol has no error code for.
// The requests before it are still answered.
func (c *conn) refuse(cause error) {
	if c.state == open {
		c.shard.complaints.closed(c.client, cause)
	}
	c.finish()
}

// finish closes the connection once the requests that have arrived are answered.
func (c *conn) finish() {
	c.state = max(c.state, finishing)
	c.shard.loop.Cancel(&c.in.op)
	c.transport.abort()
	if c.fetcher != nil {
		c.fetcher.expire()
	}
	if c.solo.unpark != nil {
		c.solo.unpark()
	}
	c.wake()
}

// abort closes the connection as soon as its requests have let go of their frames.
func (c *conn) abort() {
	c.state = max(c.state, aborted)
	c.shard.loop.Cancel(&c.out.op)
	c.finish()
}

// closeIfIdle closes the socket only when no operation names it, since its number
// is given to the next connection.
func (c *conn) closeIfIdle() {
	if c.in.op.InFlight() || c.transport.shaking {
		return
	}
	c.in.discard()
	if c.out.busy() || c.produces.len > 0 || c.solo.present {
		return
	}
	if c.fetcher != nil {
		c.dropFetcher()
	}
	if c.lingering > 0 {
		return
	}
	c.state = closed
	c.shard.loop.StopTimer(&c.timer)
	c.login.close()
	c.meter.close()
	c.transport.close(c.closeSocket)
}

func (c *conn) closeSocket() {
	s := c.shard
	s.node.sys.CloseSocket(c.sock)
	s.loop.Send(s.node.shards[0].loop, &c.closed)
	s.remove(c)
}
