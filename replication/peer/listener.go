package peer

import (
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"millrace/netio"
	"millrace/netio/secure"
)

const (
	// MaxHandshakes bounds the connections that have yet to prove themselves. The oldest
	// makes room for a new one, so strangers that say nothing cannot lock the cluster out.
	MaxHandshakes = 16
	// maxCallers also counts those that have made room, but still wait for a worker to end
	// their TLS handshake.
	maxCallers  = MaxHandshakes + MaxHandshakes/2
	acceptRetry = 100 * time.Millisecond
	// complaintInterval is the least time between two log lines about refusals.
	complaintInterval = 10 * time.Second
)

// ListenerConfig describes a Listener.
type ListenerConfig struct {
	Sys  netio.System
	Loop *netio.Loop
	Sock netio.Socket
	// Self is asked at each handshake, since a node learns its cluster late.
	Self   func() Identity
	Logger *slog.Logger
	// Accept takes over each connection that passes.
	Accept func(Socket, Hello)
}

// A Listener takes connections from peers.
type Listener struct {
	cfg     ListenerConfig
	op      netio.Op
	retry   netio.Timer
	callers []*caller // Oldest first.

	complainAt time.Duration
	stopped    func() // Set by Stop.
}

// A caller is the listener's side of one handshake.
type caller struct {
	exchange
	listener *Listener
	from     netip.AddrPort
	greeting greeting
}

// Listen starts to accept connections.
func Listen(cfg ListenerConfig) *Listener {
	l := &Listener{cfg: cfg}
	l.op = netio.Op{Kind: netio.Accept, Sock: cfg.Sock, Done: l.accepted}
	l.retry.Fire = func() { cfg.Loop.Submit(&l.op) }
	l.retry.Fire()
	return l
}

// Stop calls done once no more connections can be accepted. The socket may be closed then.
func (l *Listener) Stop(done func()) {
	l.stopped = done
	l.cfg.Loop.StopTimer(&l.retry)
	l.cfg.Loop.Cancel(&l.op)
	for _, c := range l.callers {
		c.abort(netio.ErrCanceled)
	}
	l.reportIfStopped()
}

func (l *Listener) reportIfStopped() {
	if l.stopped != nil && !l.op.InFlight() && len(l.callers) == 0 {
		l.stopped()
	}
}

func (l *Listener) accepted(n int, err error) {
	switch sock := netio.Socket(n); {
	case err == nil && (l.stopped != nil || len(l.callers) >= maxCallers):
		l.cfg.Sys.CloseSocket(sock)
	case err == nil:
		l.greet(sock)
	case l.stopped != nil:
		l.reportIfStopped()
	default:
		l.complain(netip.AddrPort{}, err)
		l.cfg.Loop.After(&l.retry, acceptRetry)
	}
}

func (l *Listener) greet(sock netio.Socket) {
	if over := len(l.callers) - MaxHandshakes; over >= 0 {
		l.callers[over].abort(netio.ErrCanceled)
	}
	c := &caller{listener: l}
	c.from, _ = l.cfg.Sys.PeerAddr(sock) // If it has gone already, so will the first read say.
	l.callers = append(l.callers, c)
	c.begin(l.cfg.Sys, l.cfg.Loop, c.ended)
	c.adopt(sock)
	c.receiveLength(c.sniffed)
}

func (l *Listener) complain(from netip.AddrPort, cause error) {
	if now := l.cfg.Loop.Elapsed(); now >= l.complainAt {
		l.complainAt = now + complaintInterval
		l.cfg.Logger.Warn("refused a connection to the peer listener", "from", from, "cause", cause)
	}
}

// sniffed tells TLS from plaintext by the bytes that would be a greeting's length.
func (c *caller) sniffed() {
	switch own, hello := c.listener.cfg.Self().TLS, secure.LooksLikeHello(c.received); {
	case hello && own.Config != nil:
		stream := secure.Server(secure.Config{Loop: c.loop, Sock: c.op.Sock, TLS: own.mutual(""), Head: c.received})
		c.encrypt(stream, func() { c.receive(c.greeted) })
	case hello:
		c.listener.complain(c.from, errNoTLSHere)
		c.send(answer(errNoTLSHere.Cause), c.drain)
	case own.refusesPlaintext():
		c.receiveBody(func([]byte) { c.refuse(errTLSOnly) })
	default:
		c.receiveBody(c.greeted)
	}
}

// drain reads until the caller hangs up, or time is up. To close with bytes unread would
// reset the connection, and lose the refusal.
func (c *caller) drain() { c.receiveLength(func() { c.fill(cap(c.received), c.drain) }) }

func (c *caller) greeted(message []byte) {
	var err error
	if c.greeting, err = decodeGreeting(message); err != nil {
		c.refuse(err)
		return
	}
	c.transcript = append(c.transcript, message...)
	var n nonce
	c.sys.Random(n[:])
	w := answer("")
	w.Int32(min(c.greeting.newest, newestVersion))
	w.UUID(n)
	c.ask(w, c.proved)
}

func (c *caller) proved(proof []byte) {
	self := c.listener.cfg.Self()
	if !signed(string(proof), self.Secret, callerRole, c.transcript) {
		c.refuse(errWrongSecret)
		return
	}
	if err := c.greeting.check(self); err != nil {
		c.refuse(err)
		return
	}
	w := appendIDs(answer(""), self.Cluster, self.Node)
	w.Text(sign(self.Secret, listenerRole, appendIDs(append(c.transcript, proof...), self.Cluster, self.Node)))
	c.send(w, c.welcomed)
}

func (c *caller) welcomed() {
	c.listener.cfg.Accept(c.finish(), c.greeting.Hello)
	c.ended(nil)
}

// refuse tells the caller only of a cause that will last.
func (c *caller) refuse(err error) {
	if !errors.As(err, new(Refusal)) {
		c.fail(err)
		return
	}
	cause := err.Error()
	c.send(answer(cause[:min(len(cause), maxMessage/2)]), func() { c.fail(err) })
}

func (c *caller) ended(err error) {
	l := c.listener
	if errors.As(err, new(Refusal)) {
		l.complain(c.from, err)
	}
	l.callers = slices.DeleteFunc(l.callers, func(other *caller) bool { return other == c })
	l.reportIfStopped()
}
