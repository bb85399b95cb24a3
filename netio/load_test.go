package netio_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

// An echo is a connection that returns what it receives. Every other message goes
// through memory that only its Op keeps alive, and the rest through the Pool.
type echo struct {
	r      *rig
	pool   *netio.Pool
	op     netio.Op
	pooled []byte
	count  int
}

// serveEchoes returns the address of an echo server on the rig's loop.
func (r *rig) serveEchoes() netip.AddrPort {
	listener, addr := r.listen()
	pool := netio.NewPool(1 << 20)
	accept := &netio.Op{Kind: netio.Accept, Sock: listener, Done: func(n int, err error) {
		if err != nil {
			r.Errorf("accept: %v", err)
			return
		}
		e := &echo{r: r, pool: pool, op: netio.Op{Sock: netio.Socket(n)}, count: n}
		e.sent(0, nil)
	}}
	r.do(func() { r.loop.Submit(accept) })
	return addr
}

func (e *echo) received(n int, err error) {
	if err != nil {
		e.r.sys.CloseSocket(e.op.Sock)
		return
	}
	reply := bytes.Clone(e.op.Lent)
	if e.count++; e.count%2 == 0 {
		e.pooled = e.pool.Get(n)
		reply = e.pooled[:copy(e.pooled, reply)]
	}
	e.op.Kind, e.op.Bufs, e.op.Done = netio.Send, [][]byte{reply[:n/2], reply[n/2:]}, e.sent
	e.r.loop.Submit(&e.op)
}

func (e *echo) sent(int, error) {
	e.pool.Put(e.pooled)
	e.pooled, e.op.Kind, e.op.Done = nil, netio.Recv, e.received
	e.r.loop.Submit(&e.op)
}

func dial(addr netip.AddrPort) (net.Conn, error) {
	conn, err := new(net.Dialer).DialTCP(context.Background(), "tcp", netip.AddrPort{}, addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func readBack(conn net.Conn, want []byte) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%v got bytes that were not its own", conn.LocalAddr())
	}
	return nil
}

// chat connects and has a few messages of its own echoed.
func chat(addr netip.AddrPort, seed int) error {
	conn, err := dial(addr)
	for i := 0; i < 3 && err == nil; i++ {
		message := noise(3*seed+i, 1+seed*7919%40_000)
		if _, err = conn.Write(message); err == nil {
			err = readBack(conn, message)
		}
	}
	if conn == nil {
		return err
	}
	return errors.Join(err, conn.Close())
}

// churn has eight clients each make connection after connection.
func (r *rig) churn(each int) {
	addr := r.serveEchoes()
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range each {
				if err := chat(addr, client*each+i); err != nil {
					r.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestBuffersSurviveAnEagerCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	onRealBackends(t, func(r *rig) { r.churn(10) })
}

func TestCollectorDoesNotWaitForASleepingLoop(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		_, server := r.pair()
		recv := r.start(netio.Op{Kind: netio.Recv, Sock: server})
		collected := make(chan bool, 1)
		go func() { runtime.GC(); collected <- true }()
		await(r, collected)
		r.cancel(recv)
	})
}

// Connections and files come and go together, and so trade descriptors.
func TestNoClientGetsAnothersBytes(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		var clients sync.WaitGroup
		defer clients.Wait()
		clients.Go(func() { r.churn(40) })
		for i := range 20 {
			data := noise(-i, 20_000)
			f := r.file("segment", 0, data)
			client, server := r.pair()
			recv := r.start(netio.Op{Kind: netio.Recv, Sock: server})
			r.run(sendFileOp(server, f, 0, len(data)))
			r.expect(client, data)
			r.cancel(recv)
			r.sys.CloseSocket(server)
			r.sys.CloseSocket(client)
			r.must(f.Close())
		}
	})
}

func TestSignalsDisturbNothing(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		var thread int
		r.do(func() { thread = unix.Gettid() })
		var calm atomic.Bool
		var storm sync.WaitGroup
		defer storm.Wait()
		defer calm.Store(true)
		storm.Go(func() {
			for pause := unix.NsecToTimespec(20_000); !calm.Load(); _ = unix.Nanosleep(&pause, nil) {
				_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG)
			}
		})
		r.churn(10)
		f := r.file("journal", 0, nil)
		for i := range 20 {
			r.run(netio.Op{Kind: netio.Write, Flags: netio.Flags(i%2) * netio.Durable, File: f, Pos: int64(i), Bufs: [][]byte{{7}}})
		}
		r.equal(r.contents("journal"), bytes.Repeat([]byte{7}, 20))
	})
}

// crowd is n, or as many connections as the limit on descriptors allows.
func (r *rig) crowd(n int) int {
	var limit unix.Rlimit
	r.must(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	return int(min(uint64(n), (limit.Cur-100)/2))
}

// While the loop is held up, all speak at once. The tiny ring then runs out of
// entries, of completions and of buffers, and its Accept is cut short.
func TestAThousandConnectionsAtOnce(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		addr, conns := r.serveEchoes(), make([]net.Conn, r.crowd(1000))
		for batch := range slices.Chunk(conns, 100) { // Within the smallest usual backlog.
			r.whileHeld(func() {
				for i := range batch {
					conn, err := dial(addr)
					r.must(err)
					r.Cleanup(func() { _ = conn.Close() })
					batch[i] = conn
				}
			})
			r.must(chat(addr, 0))
		}
		for round := range 2 {
			r.whileHeld(func() {
				for i, conn := range conns {
					r.must(conn.SetDeadline(time.Now().Add(patience)))
					_, err := conn.Write(noise(2*i+round, 5000))
					r.must(err)
				}
			})
			for i, conn := range conns {
				r.must(conn.SetDeadline(time.Now().Add(patience))) // For each, however slow the machine.
				r.must(readBack(conn, noise(2*i+round, 5000)))
			}
		}
	})
}

// whileHeld runs f while the loop is stuck in a task.
func (r *rig) whileHeld(f func()) {
	held, release := make(chan bool, 1), make(chan struct{})
	defer close(release)
	r.loop.Post(&netio.Task{Run: func() { held <- true; <-release }})
	await(r, held)
	f()
}

func TestStalledAndColdReadersDoNotStarveCommits(t *testing.T) {
	data := noise(1, overflow)
	onRealBackends(t, func(r *rig) {
		segment, journal := r.file("segment", 0, data), r.file("journal", 0, nil)
		r.evictSegment()
		stalled := r.stallReaders(r.crowd(500), sendFileOp(0, segment, 0, len(data)))
		var reads []*call
		for pos := 0; pos < len(data); pos += len(data) / 64 {
			reads = append(reads, r.start(netio.Op{Kind: netio.Read, File: segment, Pos: int64(pos), Buf: make([]byte, 100)}))
		}

		r.run(netio.Op{Kind: netio.Write, Flags: netio.Durable, File: journal, Bufs: [][]byte{{1}}})
		r.run(netio.Op{Kind: netio.Sync, File: journal})
		for _, read := range reads {
			r.want(read, nil)
		}
		r.evictSegment()
		client, server := r.pair()
		r.run(sendFileOp(server, segment, len(data)-100, 100))
		r.expect(client, data[len(data)-100:])

		r.do(func() {
			for _, c := range stalled {
				r.loop.Cancel(&c.Op)
			}
		})
		for _, c := range stalled {
			r.want(c, netio.ErrCanceled)
		}
	})
}

// narrow dials connections whose buffers stay small at both ends.
var narrow = net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 4096)
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1024)
	})
}}

// stallReaders starts op towards each of n clients that never read.
func (r *rig) stallReaders(n int, op netio.Op) []*call {
	listener, addr := r.listen()
	accept := r.start(netio.Op{Kind: netio.Accept, Sock: listener})
	calls := make([]*call, n)
	for i := range calls {
		conn, err := narrow.DialContext(r.Context(), "tcp", addr.String())
		r.must(err)
		r.Cleanup(func() { _ = conn.Close() })
		op.Sock = netio.Socket(r.want(accept, nil).n)
		calls[i] = newCall(op)
	}
	r.do(func() {
		for _, c := range calls {
			r.loop.Submit(&c.Op)
		}
	})
	return calls
}

func TestClosedSystemHoldsNoDescriptor(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip(err)
		}
		return len(entries)
	}
	// The runtime's poller opens its own on first use.
	in, out, err := os.Pipe()
	if err = errors.Join(err, in.Close(), out.Close()); err != nil {
		t.Fatal(err)
	}
	before := open()
	onRealBackends(t, func(r *rig) {
		addr := r.serveEchoes()
		for range 20 {
			r.start(netio.Op{Kind: netio.Connect, Addr: addr})
		}
		r.stop()
		if after := open(); after != before {
			r.Fatalf("%d descriptors are open, and %d were before", after, before)
		}
	})
}
