package netio_test

import (
	"errors"
	"io"
	"net/netip"
	"syscall"
	"testing"

	"millrace/netio"
)

// overflow is more than the buffers of a connection hold.
const overflow = 12 << 20

func TestAcceptReportsEveryConnectionUntilCanceled(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		listener, addr := r.listen()
		for round := range 2 { // A listener serves again after a cancellation.
			accept := r.start(netio.Op{Kind: netio.Accept, Sock: listener})
			for i := range 3 {
				client := netio.Socket(r.run(netio.Op{Kind: netio.Connect, Addr: addr}))
				server := netio.Socket(r.want(accept, nil).n)
				r.run(sendOp(client, noise(3*round+i, 10)))
				r.expect(server, noise(3*round+i, 10))
				if peer, err := r.sys.PeerAddr(client); peer != addr || err != nil {
					r.Fatalf("client's peer is %v, %v; want %v", peer, err, addr)
				}
				if peer, err := r.sys.PeerAddr(server); peer.Addr() != addr.Addr() || peer == addr || err != nil {
					r.Fatalf("server's peer is %v, %v", peer, err)
				}
			}
			r.cancel(accept)
		}
	})
}

func TestIPv6(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		listener, addr, err := r.sys.Listen(netip.MustParseAddrPort("[::1]:0"))
		if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) {
			r.Skip(err)
		}
		r.must(err)
		accept := r.start(netio.Op{Kind: netio.Accept, Sock: listener})
		client := netio.Socket(r.run(netio.Op{Kind: netio.Connect, Addr: addr}))
		r.want(accept, nil)
		if peer, err := r.sys.PeerAddr(client); peer != addr || err != nil {
			r.Fatalf("peer is %v, %v; want %v", peer, err, addr)
		}
	})
}

func TestBusyPortIsRefused(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		_, addr := r.listen()
		if _, _, err := r.sys.Listen(addr); !errors.Is(err, syscall.EADDRINUSE) {
			r.Fatalf("second Listen: %v", err)
		}
	})
}

func TestConnectWithoutListenerIsRefused(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		// The listener is gone, but its connection keeps others off the port.
		client, _ := r.pair()
		addr, err := r.sys.PeerAddr(client)
		r.must(err)
		r.want(r.start(netio.Op{Kind: netio.Connect, Addr: addr}), syscall.ECONNREFUSED)
	})
}

func TestRecvLendsBytesAndThenReportsTheEnd(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.pair()
		want := noise(1, 200_000)
		send := r.start(sendOp(client, want))
		var got []byte
		for len(got) < len(want) {
			res := r.want(r.start(netio.Op{Kind: netio.Recv, Sock: server}), nil)
			if res.n == 0 || res.n != len(res.lent) {
				r.Fatalf("received %d bytes, and was lent %d", res.n, len(res.lent))
			}
			got = append(got, res.lent...)
		}
		r.equal(got, want)
		r.want(send, nil)
		r.sys.CloseSocket(client)
		for range 100 { // More often than there are buffers to lose.
			r.want(r.start(netio.Op{Kind: netio.Recv, Sock: server}), io.EOF)
		}
	})
}

func TestSendWritesEverything(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.pair()
		big, small := noise(1, overflow), noise(2, 300_000)
		for _, c := range []struct {
			bufs [][]byte
			want []byte
		}{
			{[][]byte{big}, big},
			{[][]byte{big[:5], big[5 : 1<<20], big[1<<20:]}, big},
			{shred(small), small},
			{[][]byte{{}}, nil},
			{nil, nil},
		} {
			send := r.start(sendOp(server, c.bufs...))
			r.expect(client, c.want)
			if n := r.want(send, nil).n; n != len(c.want) {
				r.Fatalf("sent %d bytes of %d", n, len(c.want))
			}
		}
	})
}

func TestWritingToAClosedPeerFailsAndKillsNothing(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		data := noise(1, 1<<20)
		f := r.file("segment", 0, data)
		client, server := r.pair()
		r.sys.CloseSocket(client)
		for tries := 0; await(r, r.start(sendOp(server, data)).results).err == nil; tries++ {
			if tries == 100 {
				r.Fatal("Send keeps succeeding")
			}
		}
		if got := await(r, r.start(sendFileOp(server, f, 0, len(data))).results); got.err == nil {
			r.Fatal("SendFile succeeded")
		}
	})
}

func TestCanceledRecvLosesNoBytes(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.pair()
		for _, buf := range [][]byte{nil, make([]byte, 10)} {
			waiting := r.start(netio.Op{Kind: netio.Recv, Sock: server, Buf: buf})
			r.run(sendOp(server, []byte("a turn passes")))
			r.cancel(waiting)

			fresh := newCall(netio.Op{Kind: netio.Recv, Sock: server, Buf: buf})
			r.do(func() { r.loop.Submit(&fresh.Op); r.loop.Cancel(&fresh.Op); r.loop.Cancel(&fresh.Op) })
			r.want(fresh, netio.ErrCanceled)
			r.do(func() { r.loop.Cancel(&fresh.Op) })

			r.run(sendOp(client, []byte("still here")))
			r.expect(server, []byte("still here"))
		}
	})
}

func TestCanceledTransferSaysHowMuchItSent(t *testing.T) {
	data := noise(1, 2*overflow)
	onEveryBackend(t, func(r *rig) {
		f := r.file("segment", 0, data)
		for _, op := range []netio.Op{sendOp(0, data), sendFileOp(0, f, 0, len(data))} {
			client, server := r.pair()
			op.Sock = server
			stalled := r.start(op)
			r.expect(client, data[:1])
			sent := r.cancel(stalled).n
			r.sys.CloseSocket(server)
			r.expect(client, data[1:sent])
			r.want(r.start(netio.Op{Kind: netio.Recv, Sock: client}), io.EOF)
		}
	})
}

func TestCanceledConnectEnds(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		_, addr := r.listen()
		c := newCall(netio.Op{Kind: netio.Connect, Addr: addr})
		r.do(func() { r.loop.Submit(&c.Op); r.loop.Cancel(&c.Op) })
		if err := await(r, c.results).err; err != nil && !errors.Is(err, netio.ErrCanceled) {
			r.Fatal(err)
		}
	})
}

func TestSocketMovesToAnotherLoop(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.pair()
		r.run(sendOp(client, []byte("first second")))
		r.expect(server, []byte("first "))
		r.loop = r.newLoop(netio.LoopConfig{Name: "other", Light: true})
		r.expect(server, []byte("second"))
	})
}

func TestStopAbandonsOperations(t *testing.T) {
	data := noise(1, 2*overflow)
	onEveryBackend(t, func(r *rig) {
		f := r.file("segment", 0, data)
		listener, _ := r.listen()
		client, server := r.pair()
		_, idle := r.pair()
		calls := []*call{
			r.start(netio.Op{Kind: netio.Accept, Sock: listener}),
			r.start(netio.Op{Kind: netio.Recv, Sock: idle}),
			r.start(sendOp(client, data)),
			r.start(sendFileOp(server, f, 0, len(data))),
		}
		r.stop()
		for _, c := range calls {
			if len(c.results) > 0 {
				r.Errorf("operation of kind %d reported %+v", c.Kind, <-c.results)
			}
		}
	})
}
