package sim

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio"
)

// A Conn is a client's connection. It pipelines whatever it is given, and fails the
// test on an answer that is out of order, malformed or unasked for.
//
// The simulator has one thread, so a Conn uses the clients' loop from outside it.
type Conn struct {
	cluster *Cluster
	host    *Host
	sock    netio.Socket // Zero until connected, and again once freed.
	closed  bool
	paused  bool

	dial, send, recv netio.Op
	out, in          []byte
	calls            []*Call // Awaiting answers, oldest first.
	lastID           int32
}

// A Call is a request, and in time its answer.
type Call struct {
	Request kmsg.Request
	// Answer is nil until Done, and stays nil if the connection closed first.
	Answer kmsg.Response
	Done   bool
	Took   time.Duration

	id     int32
	bare   bool // It is a SASL token without a header, and so is its answer.
	began  time.Duration
	onDone func(*Call)
}

// Dial starts a connection, which takes requests at once.
func (b *Broker) Dial() *Conn { return b.dial(b.cluster.host, kafkaPort) }

func (b *Broker) dial(from *Host, port uint16) *Conn {
	c := &Conn{cluster: b.cluster, host: from}
	c.dial = netio.Op{Kind: netio.Connect, Addr: netip.AddrPortFrom(b.Addr(), port), Done: c.connected}
	c.send = netio.Op{Kind: netio.Send, Done: c.sent}
	c.recv = netio.Op{Kind: netio.Recv, Done: c.received}
	c.host.loop.Submit(&c.dial)
	return c
}

// Frame encodes a request as it goes on the wire.
func Frame(req kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("sim")).AppendRequest(nil, req, correlationID)
}

// Start sends a request without waiting. A Produce with acks=0 is Done at once.
func (c *Conn) Start(req kmsg.Request) *Call { return c.start(req, func(*Call) {}) }

func (c *Conn) start(req kmsg.Request, onDone func(*Call)) *Call {
	call, frame := c.prepare(req, onDone)
	c.Write(frame)
	return call
}

// startWithin is start for a client that hangs up when it has waited that long. A lone
// broker's clients never do, so a request that it forgets fails the test.
func (c *Conn) startWithin(limit time.Duration, req kmsg.Request, onDone func(*Call)) *Call {
	call := c.start(req, onDone)
	if c.cluster.replicated() {
		c.cluster.After(limit, func() {
			if !call.Done {
				c.Close()
			}
		})
	}
	return call
}

// Expect is Start for a test that wants to Write the frame itself.
func (c *Conn) Expect(req kmsg.Request) (*Call, []byte) { return c.prepare(req, func(*Call) {}) }

func (c *Conn) prepare(req kmsg.Request, onDone func(*Call)) (*Call, []byte) {
	c.lastID++
	call := &Call{Request: req, id: c.lastID, began: c.cluster.Elapsed(), onDone: onDone}
	if produce, ok := req.(*kmsg.ProduceRequest); c.closed || ok && produce.Acks == 0 {
		call.Done = true
	} else {
		c.calls = append(c.calls, call)
	}
	return call, Frame(req, call.id)
}

// Await returns a call's answer, and fails if the connection closes instead.
func (c *Cluster) Await(call *Call) kmsg.Response {
	c.t.Helper()
	name := kmsg.NameForKey(call.Request.Key())
	c.RunUntil("the answer to "+name, func() bool { return call.Done })
	if call.Answer == nil {
		c.failf("the connection closed before %s was answered", name)
	}
	return call.Answer
}

// Ask sends a request and waits for its answer.
func (c *Conn) Ask(req kmsg.Request) kmsg.Response {
	c.cluster.t.Helper()
	return c.cluster.Await(c.Start(req))
}

// Ask is Conn.Ask on a connection of its own.
func (b *Broker) Ask(req kmsg.Request) kmsg.Response {
	b.cluster.t.Helper()
	conn := b.Dial()
	defer conn.Close()
	return conn.Ask(req)
}

// Write sends raw bytes.
func (c *Conn) Write(raw []byte) {
	c.out = append(c.out, raw...)
	c.pump()
}

// Flushed reports whether the socket has taken all that was written.
func (c *Conn) Flushed() bool { return len(c.out) == 0 && !c.send.InFlight() }

// Pause stops reading answers, or goes on with that.
func (c *Conn) Pause(paused bool) {
	c.paused = paused
	c.pump()
}

// Closed reports whether either end has closed the connection.
func (c *Conn) Closed() bool { return c.closed }

// Close ends the connection, and the calls that await answers.
func (c *Conn) Close() {
	c.closed = true
	for _, op := range []*netio.Op{&c.dial, &c.send, &c.recv} {
		c.host.loop.Cancel(op)
	}
	if c.sock != 0 && !c.send.InFlight() && !c.recv.InFlight() {
		c.host.sys.CloseSocket(c.sock)
		c.sock = 0
	}
	for len(c.calls) > 0 {
		c.finish(nil)
	}
}

func (c *Conn) pump() {
	if c.sock == 0 || c.closed {
		return
	}
	if len(c.out) > 0 && !c.send.InFlight() {
		c.send.Sock, c.send.Bufs, c.out = c.sock, [][]byte{c.out}, nil
		c.host.loop.Submit(&c.send)
	}
	if !c.paused && !c.recv.InFlight() {
		c.recv.Sock = c.sock
		c.host.loop.Submit(&c.recv)
	}
}

func (c *Conn) connected(sock int, err error) {
	if err == nil {
		c.sock = netio.Socket(sock)
	}
	c.proceed(err)
}

// sent leaves a failure for the reader to find, after any answers that got through.
func (c *Conn) sent(int, error) { c.proceed(nil) }

func (c *Conn) received(_ int, err error) {
	if err == nil {
		c.in = append(c.in, c.recv.Lent...)
	}
	for !c.closed && len(c.in) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32(c.in))
		if len(c.in) < end {
			break
		}
		frame := slices.Clip(c.in[4:end])
		c.in = c.in[end:]
		c.finish(c.decode(frame))
	}
	c.proceed(err)
}

func (c *Conn) proceed(err error) {
	if err != nil || c.closed {
		c.Close()
	}
	c.pump()
}

func (c *Conn) decode(frame []byte) kmsg.Response {
	if len(c.calls) > 0 && c.calls[0].bare {
		return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: frame}
	}
	id := int32(binary.BigEndian.Uint32(frame))
	if len(c.calls) == 0 || c.calls[0].id != id {
		c.cluster.failf("got the answer to request %d out of turn", id)
	}
	req, body := c.calls[0].Request, frame[4:]
	answer := req.ResponseKind()
	if req.Key() != kmsg.ApiVersions.Int16() && answer.IsFlexible() {
		body = body[1:] // The header's tagged fields: none.
	} else if req.Key() == kmsg.ApiVersions.Int16() && binary.BigEndian.Uint16(body) != 0 {
		answer.SetVersion(0)
	}
	if err := answer.ReadFrom(body); err != nil || len(answer.AppendTo(nil)) != len(body) {
		c.cluster.failf("the answer to %s is malformed or has trailing bytes: %v", kmsg.NameForKey(req.Key()), err)
	}
	return answer
}

func (c *Conn) finish(answer kmsg.Response) {
	call := c.calls[0]
	c.calls = c.calls[1:]
	call.Answer, call.Done, call.Took = answer, true, c.cluster.Elapsed()-call.began
	call.onDone(call)
}
