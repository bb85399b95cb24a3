package link

import (
	"bytes"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"millrace/coordinator/controller/wire"
	"millrace/netio"
	"millrace/netio/simio"
	"millrace/replication/peer"
)

// An end is a mesh on a simulated machine.
type end struct {
	*Mesh
	machine  *simio.Machine
	sys      *simio.Process
	loop     *netio.Loop
	card     Card
	received [][]byte
	changes  int
}

func newEnd(t *testing.T, w *simio.World, node int32) *end {
	addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(node)}), 9093)
	e := &end{machine: w.NewMachine(addr.Addr()), card: Card{Node: node, Incarnation: 1, Addr: addr.String()}}
	e.sys = e.machine.Boot()
	e.loop, _ = e.sys.NewLoop(netio.LoopConfig{})
	sock, _, err := e.sys.Listen(addr)
	if err != nil {
		t.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	e.Mesh = New(Config{
		Sys: e.sys, Loop: e.loop, Logger: logger, SilentTicks: 15,
		Card: func() Card { return e.card }, Status: func() Status { return Status{} }, Judge: func(Card) Reply { return Reply{Verdict: Linked} },
		Changed: func(*Peer) { e.changes++ }, Echoed: func() {}, Died: func(*Peer) {}, Refused: func(error) {}, Expelled: func(string) {},
		Received: func(_ *Peer, _ Kind, body []byte) error {
			e.received = append(e.received, bytes.Clone(body))
			return nil
		},
	})
	var ticker netio.Timer
	ticker.Fire = func() {
		e.Tick()
		e.loop.After(&ticker, 100*time.Millisecond)
	}
	e.do(func() {
		self := func() peer.Identity { return peer.Identity{Node: node} }
		peer.Listen(peer.ListenerConfig{Sys: e.sys, Loop: e.loop, Sock: sock, Self: self, Logger: logger, Accept: e.Accept})
		ticker.Fire()
	})
	return e
}

func (e *end) do(f func()) { e.loop.Post(&netio.Task{Run: f}) }

// linkedPair has nodes 1 and 2 dial each other at once.
func linkedPair(t *testing.T, seed uint64) (w *simio.World, a, b *end) {
	w = simio.NewWorld(simio.Config{Seed: seed})
	t.Cleanup(w.Close)
	a, b = newEnd(t, w, 1), newEnd(t, w, 2)
	a.do(func() { a.List(2, b.card.Addr) })
	b.do(func() { b.List(1, a.card.Addr) })
	if w.RunFor(time.Second); !a.Peer(2).Live() || !b.Peer(1).Live() {
		t.Fatalf("seed %d: no link", seed)
	}
	return w, a, b
}

func TestCrossedCallsMakeOneLink(t *testing.T) {
	for seed := range uint64(100) {
		if _, a, b := linkedPair(t, seed); a.changes != 1 || b.changes != 1 || a.sys.OpenSockets() != 2 {
			t.Errorf("seed %d: %d and %d changes, %d sockets", seed, a.changes, b.changes, a.sys.OpenSockets())
		}
	}
}

func TestMessagesOfAnySizeKeepTheirOrder(t *testing.T) {
	w, a, b := linkedPair(t, 1)
	sizes := []int{0, maxFrame, 1, 3*maxFrame + 1, maxFrame + 1, 7}
	a.do(func() {
		for i, size := range sizes {
			a.Peer(2).Send(Snapshot, bytes.Repeat([]byte{byte(i)}, size))
		}
	})
	w.RunFor(time.Second)
	for i, size := range sizes {
		if i >= len(b.received) || !bytes.Equal(b.received[i], bytes.Repeat([]byte{byte(i)}, size)) {
			t.Fatalf("message %d is missing or wrong", i)
		}
	}
}

func TestOneWayLinkIsBoundedAndDropped(t *testing.T) {
	w, a, b := linkedPair(t, 1)
	w.Cut(a.machine, b.machine)
	taken, body := 0, make([]byte, 1<<20)
	a.do(func() {
		for taken < 1000 && a.Peer(2).Send(Raft, body) {
			taken++
		}
	})
	if w.RunFor(time.Second); taken > maxQueued>>20+1 || a.Peer(2).Live() || b.Peer(1).Live() {
		t.Errorf("it took %d MiB, or a side thinks that the link works", taken)
	}
	if w.RunFor(time.Second); a.Peer(2).Linked() || b.Peer(1).Linked() || a.Peer(2).Dead {
		t.Error("the link stays, or silence was taken for death")
	}
	if w.Heal(); !w.RunUntil(a.Peer(2).Live, 3*time.Second) {
		t.Error("no new link")
	}
	if b.machine.Kill(); !w.RunUntil(func() bool { return a.Peer(2).Dead }, 50*time.Millisecond) {
		t.Error("the death was not seen")
	}
}

// FuzzFrames has a node that knows the secret send two frames, linked or not yet.
func FuzzFrames(f *testing.F) {
	f.Add(true, byte(pingFrame), wire.Encode(ping{Status{Leader: 2, LeaderAddr: "10.0.0.2:1"}, true}), byte(Raft|more), []byte("x"))
	f.Add(false, byte(cardFrame), wire.Encode(Card{Node: 2}), byte(replyFrame), wire.Encode(Reply{}))
	f.Fuzz(func(t *testing.T, linked bool, kind1 byte, body1 []byte, kind2 byte, body2 []byte) {
		w, a, b := linkedPair(t, 1)
		send := func(c *peer.Conn) {
			c.Send(kind1, body1)
			c.Send(kind2, body2)
		}
		dial := peer.Dial{Sys: b.sys, Loop: b.loop, Self: peer.Identity{Node: 2}, Addr: a.card.Addr, Node: 1, Purpose: peer.Control}
		dial.Done = func(sock peer.Socket, _ peer.Hello, _ error) { send(b.newConn(sock, 1).Conn) }
		if linked {
			b.do(func() { send(b.Peer(1).conn.Conn) })
		} else {
			b.do(dial.Start)
		}
		if w.RunFor(3 * time.Second); !a.Peer(2).Live() || a.sys.OpenSockets() != 2 {
			t.Errorf("no link, or %d sockets", a.sys.OpenSockets())
		}
	})
}
