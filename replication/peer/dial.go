package peer

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"millrace/engine/format"
	"millrace/netio"
	"millrace/netio/secure"
)

// A Dial is one attempt to reach a peer. It may be started again once Done has begun.
type Dial struct {
	Sys  netio.System
	Loop *netio.Loop
	Self Identity
	Addr string // Host and port.
	// Node is who is expected there, or -1 for anyone.
	Node    int32
	Purpose Purpose
	Shard   int32
	Visitor Visitor
	// Done gets the socket, or an error: a Refusal, or one that may pass, such as
	// syscall.ECONNREFUSED. It never runs before Start has returned.
	Done func(Socket, Hello, error)

	attempt *attempt
}

type attempt struct {
	exchange
	dial *Dial
	// tryingTLS is set during a TLS handshake that plaintext may follow, and plain after it.
	tryingTLS, plain bool
}

// Start begins the attempt, which is bounded in time.
func (d *Dial) Start() {
	a := &attempt{dial: d}
	d.attempt = a
	a.begin(d.Sys, d.Loop, a.lost)
	var err error
	if a.op.Addr, err = netip.ParseAddrPort(d.Addr); err == nil {
		a.submit(netio.Connect, a.connected)
		return
	}
	name := d.Addr
	d.Loop.Go(&netio.Job{Class: netio.Lookup, Work: func() { a.op.Addr, err = resolve(name) }, Done: func() { a.resolved(err) }})
}

// Abort has the attempt in flight, if there is one, end soon with an error.
func (d *Dial) Abort() {
	if d.attempt != nil {
		d.attempt.abort(netio.ErrCanceled)
	}
}

// Cancel is Abort without the call of Done.
func (d *Dial) Cancel() {
	d.Abort()
	d.attempt = nil
}

// resolve blocks. It prefers IPv4, which is what "localhost" is usually bound to.
func resolve(hostPort string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	best := max(0, slices.IndexFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() }))
	return netip.AddrPortFrom(found[best].Unmap(), uint16(port)), nil
}

func (a *attempt) resolved(err error) {
	if err = cmp.Or(a.err, err); err != nil {
		a.fail(err)
		return
	}
	a.submit(netio.Connect, a.connected)
}

func (a *attempt) connected() {
	own := a.dial.Self.TLS
	if own.Config == nil || a.plain {
		a.greet()
		return
	}
	host, _, _ := net.SplitHostPort(a.dial.Addr)
	a.tryingTLS = own.AllowPlaintext
	a.encrypt(secure.Client(secure.Config{Loop: a.loop, Sock: a.op.Sock, TLS: own.mutual(host)}), a.greet)
}

// lost calls again in plaintext a node that has no TLS, if that is allowed. Such a node's
// refusal may be lost as it hangs up. A bad certificate is never a reason.
func (a *attempt) lost(err error) {
	if !a.tryingTLS || !errors.Is(err, errNoTLSThere) && !hungUp(err) {
		a.end(Socket{}, Hello{}, err)
		return
	}
	a.tryingTLS, a.plain = false, true
	a.loop.After(&a.deadline, handshakeTimeout)
	a.submit(netio.Connect, a.connected)
}

func (a *attempt) greet() {
	d := a.dial
	a.tryingTLS = false
	g := greeting{Hello: Hello{d.Purpose, d.Self.Cluster, d.Self.Node, d.Shard, d.Visitor}, to: d.Node, oldest: oldestVersion, newest: newestVersion}
	d.Sys.Random(g.nonce[:])
	a.ask(g.encode(), a.challenged)
}

func (a *attempt) challenged(message []byte) {
	if _, err := readAnswer(message); err != nil {
		a.fail(err)
		return
	}
	a.transcript = append(a.transcript, message...)
	a.ask([]byte(sign(a.dial.Self.Secret, callerRole, a.transcript)), a.welcomed)
}

func (a *attempt) welcomed(message []byte) {
	r, err := readAnswer(message)
	if err != nil {
		a.fail(err)
		return
	}
	d := a.dial
	h := Hello{Purpose: d.Purpose, Shard: d.Shard, Cluster: r.Text(), Node: r.Int32()}
	if !signed(r.Text(), d.Self.Secret, listenerRole, appendIDs(a.transcript, h.Cluster, h.Node)) {
		a.fail(errWrongSecret)
		return
	}
	a.end(a.finish(), h, nil)
}

func appendIDs(w format.Writer, cluster string, node int32) format.Writer {
	w.Text(cluster)
	w.Int32(node)
	return w
}

func (a *attempt) end(sock Socket, h Hello, err error) {
	if d := a.dial; d.attempt == a { // A canceled attempt only ever fails.
		d.attempt = nil
		d.Done(sock, h, err)
	}
}
