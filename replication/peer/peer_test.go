package peer_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
	"millrace/replication/peer"
)

// A rig is a listening node and a calling one.
type rig struct {
	t              *testing.T
	world          *simio.World
	server, client host
	addr           netip.AddrPort
	listener       *peer.Listener
	accepted       []peer.Socket
	hello          peer.Hello
	// self is the listener's identity, and calling that of connect's caller.
	self, calling peer.Identity
	log           strings.Builder
}

type host struct {
	machine *simio.Machine
	sys     *simio.Process
	loop    *netio.Loop
}

var server = peer.Identity{Cluster: "blue", Node: 1, Secret: []byte("the cluster's secret")}

func caller() peer.Identity { return peer.Identity{Cluster: "blue", Node: 2, Secret: server.Secret} }

func newRig(t *testing.T, seed uint64) *rig {
	netio.PoisonBuffers.Store(true)
	r := &rig{t: t, world: simio.NewWorld(simio.Config{Seed: seed}), self: server, calling: caller()}
	t.Cleanup(r.world.Close)
	r.server, r.client = r.boot("10.0.0.1"), r.boot("10.0.0.2")
	sock, addr, err := r.server.sys.Listen(netip.AddrPortFrom(r.server.machine.Addr(), 9093))
	if err != nil {
		t.Fatal(err)
	}
	r.addr = addr
	r.on(r.server, func() {
		r.listener = peer.Listen(peer.ListenerConfig{
			Sys: r.server.sys, Loop: r.server.loop, Sock: sock, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
			Self:   func() peer.Identity { return r.self },
			Accept: func(sock peer.Socket, h peer.Hello) { r.accepted, r.hello = append(r.accepted, sock), h },
		})
	})
	return r
}

func (r *rig) boot(addr string) (h host) {
	h.machine = r.world.NewMachine(netip.MustParseAddr(addr))
	h.sys = h.machine.Boot()
	var err error
	if h.loop, err = h.sys.NewLoop(netio.LoopConfig{}); err != nil {
		r.t.Fatal(err)
	}
	return h
}

func (r *rig) until(what string, cond func() bool) {
	r.t.Helper()
	if !r.world.RunUntil(cond, time.Minute) {
		r.t.Fatal("waited in vain for", what)
	}
}

func (r *rig) on(h host, run func()) {
	ran := false
	h.loop.Post(&netio.Task{Run: func() { run(); ran = true }})
	r.until("a task", func() bool { return ran })
}

func (r *rig) dial(self peer.Identity, node int32) (sock peer.Socket, h peer.Hello, err error) {
	done := false
	d := &peer.Dial{
		Sys: r.client.sys, Loop: r.client.loop, Self: self, Addr: r.addr.String(), Node: node, Purpose: peer.Control, Shard: 3,
		Done: func(s peer.Socket, hello peer.Hello, e error) { sock, h, err, done = s, hello, e, true },
	}
	r.on(r.client, d.Start)
	r.until("the end of the call", func() bool { return done })
	r.world.RunFor(time.Second)
	return sock, h, err
}

// sendRaw connects without a handshake.
func (r *rig) sendRaw(p []byte) {
	op := &netio.Op{Kind: netio.Connect, Addr: r.addr}
	op.Done = func(n int, err error) {
		if op.Kind == netio.Connect && err == nil && len(p) > 0 {
			op.Kind, op.Sock, op.Bufs = netio.Send, netio.Socket(n), [][]byte{p}
			r.client.loop.Submit(op)
		}
	}
	r.on(r.client, func() { r.client.loop.Submit(op) })
}

func TestBothSidesLearnWhoTheOtherIs(t *testing.T) {
	r, self := newRig(t, 1), caller()
	self.Cluster = "" // A node that is joining.
	_, h, err := r.dial(self, -1)
	if err != nil || h.Node != 1 || h.Cluster != "blue" {
		t.Fatalf("the caller got %+v, %v", h, err)
	}
	if want := (peer.Hello{Purpose: peer.Control, Node: 2, Shard: 3}); r.hello != want {
		t.Fatalf("the listener got %+v", r.hello)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for cause, spoil := range map[string]func(self *peer.Identity, node *int32){
		"secrets differ":            func(self *peer.Identity, _ *int32) { self.Secret = nil },
		"belongs to cluster gr?een": func(self *peer.Identity, _ *int32) { self.Cluster = "gr\x1been" },
		"both nodes have node id 1": func(self *peer.Identity, _ *int32) { self.Node = 1 },
		"node 1 is at that address": func(_ *peer.Identity, node *int32) { *node = 7 },
	} {
		r, self, node := newRig(t, 1), caller(), int32(1)
		spoil(&self, &node)
		if _, _, err := r.dial(self, node); !errors.As(err, new(peer.Refusal)) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal with %q", err, cause)
		}
		if len(r.accepted) > 0 || r.server.sys.OpenSockets() != 1 || r.client.sys.OpenSockets() != 0 {
			t.Errorf("%s: a connection was accepted or left open", cause)
		}
	}
}

func TestDeadAndSilentPeersAreToldApart(t *testing.T) {
	r := newRig(t, 1)
	r.world.Cut(r.server.machine, r.client.machine)
	if _, _, err := r.dial(caller(), 1); err == nil || errors.Is(err, syscall.ECONNREFUSED) || errors.As(err, new(peer.Refusal)) {
		t.Fatalf("a silent peer gave %v", err)
	}
	r.world.Heal()
	r.server.machine.Kill()
	if _, _, err := r.dial(caller(), 1); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("a dead peer gave %v", err)
	}
}

func TestSilentStrangersDoNotLockPeersOut(t *testing.T) {
	r := newRig(t, 1)
	for range 3 * peer.MaxHandshakes {
		r.sendRaw(nil)
	}
	r.world.RunFor(100 * time.Millisecond)
	if n := r.server.sys.OpenSockets(); n > 1+peer.MaxHandshakes {
		t.Fatalf("strangers hold %d sockets", n-1)
	}
	if _, _, err := r.dial(caller(), 1); err != nil {
		t.Fatal(err)
	}
	stopped := false
	r.on(r.server, func() { r.listener.Stop(func() { stopped = true }) })
	r.until("the listener to stop", func() bool { return stopped })
	if n := r.server.sys.OpenSockets(); n != 2 {
		t.Fatalf("%d sockets are open besides the listener and the peer's", n-2)
	}
}

// An end is a Conn that keeps what it receives.
type end struct {
	*peer.Conn
	pool   *netio.Pool
	frames []peer.Frame
	err    error
}

func (r *rig) connect(maxFrame int) (from, to *end) {
	sock, _, err := r.dial(r.calling, 1)
	if err != nil {
		r.t.Fatal(err)
	}
	open := func(h host, sock peer.Socket) *end {
		e := &end{pool: netio.NewPool(1 << 20)}
		keep := func(f peer.Frame) { e.frames = append(e.frames, peer.Frame{Kind: f.Kind, Body: e.Keep(f)}) }
		r.on(h, func() {
			e.Conn = peer.NewConn(peer.ConnConfig{Sys: h.sys, Loop: h.loop, Sock: sock, Pool: e.pool, MaxFrame: maxFrame, OnFrame: keep, OnClose: func(err error) { e.err = err }})
		})
		return e
	}
	return open(r.client, sock), open(r.server, r.accepted[0])
}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, seed)
		if seed%2 == 1 {
			r.self.TLS, r.calling.TLS = trusted, trusted
		}
		from, to := r.connect(1 << 17)
		var sent [][]byte
		for kind := range byte(40) {
			body := make([]byte, r.world.Rand().IntN(1<<r.world.Rand().IntN(18)))
			r.client.sys.Random(body)
			sent = append(sent, body)
			r.on(r.client, func() { from.Send(kind, body) })
		}
		r.on(r.client, from.CloseAfterSending)
		r.until("both ends to close", func() bool { return from.err != nil && to.err != nil })
		if len(to.frames) != len(sent) {
			t.Fatalf("seed %d: %d frames of %d arrived", seed, len(to.frames), len(sent))
		}
		for i, f := range to.frames {
			if int(f.Kind) != i || !bytes.Equal(f.Body, sent[i]) {
				t.Fatalf("seed %d: frame %d differs", seed, i)
			}
			to.pool.Put(f.Body)
		}
		if from.pool.InUse() != 0 || to.pool.InUse() != 0 {
			t.Fatalf("seed %d: buffers leaked", seed)
		}
	}
}

func TestOversizedFrameClosesTheConnection(t *testing.T) {
	r := newRig(t, 1)
	from, to := r.connect(100)
	r.on(r.client, func() { from.Send(1, make([]byte, 101)) })
	r.until("the close", func() bool { return to.err != nil })
	if len(to.frames) > 0 || !strings.Contains(to.err.Error(), "exceeds the limit") {
		t.Fatalf("got %d frames and %v", len(to.frames), to.err)
	}
}

func FuzzStrangerIsNeverAccepted(f *testing.F) {
	greeting := []byte("\x00\x00\x00\x08MILLPEER\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x00sixteen-of-nonce")
	framed := append(binary.BigEndian.AppendUint32(nil, uint32(len(greeting))), greeting...)
	f.Add(append(framed, "\x00\x00\x00\x20thirty-two bytes of a false proof"...))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, p []byte) {
		r := newRig(t, 1)
		r.sendRaw(p)
		r.world.RunFor(5 * time.Second)
		if len(r.accepted) > 0 || r.server.sys.OpenSockets() != 1 {
			t.Fatal("the stranger was accepted, or keeps its socket")
		}
	})
}
