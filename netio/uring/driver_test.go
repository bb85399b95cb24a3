package uring

import (
	"errors"
	"net/netip"
	"path/filepath"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a driver whose turns the test takes itself, and so can look between.
type rig struct {
	*driver
	t testing.TB
}

func newRig(t testing.TB, cfg Config) rig {
	sys, err := New(cfg)
	if err != nil {
		t.Skip(err)
	}
	d, err := sys.openLoop(netio.LoopConfig{})
	must(t, err)
	t.Cleanup(func() { d.drain(); d.close(); must(t, sys.Close()) })
	return rig{d, t}
}

func (r rig) runUntil(done func() bool) {
	deadline := r.loop.Elapsed() + time.Minute
	for r.loop.Turn(); !done(); r.loop.Turn() {
		if r.loop.Elapsed() > deadline {
			r.t.Fatal("gave up waiting")
		}
		r.betweenTurns(time.Second)
	}
}

// run does op, which must succeed, and returns its n.
func (r rig) run(op netio.Op) (n int) {
	op.Done = func(moved int, err error) { n = moved; must(r.t, err) }
	r.loop.Submit(&op)
	r.runUntil(func() bool { return !op.InFlight() })
	return n
}

func (r rig) open(path string) netio.File {
	f, err := r.sys.FS().Open(path, netio.Create)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, f.Close()) })
	return f
}

func (r rig) file(size int) netio.File {
	f := r.open(filepath.Join(r.t.TempDir(), "file"))
	_, err := f.WriteAt(make([]byte, size), 0)
	must(r.t, err)
	return f
}

func (r rig) pair() (client, server netio.Socket) {
	listener, addr, err := r.sys.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	must(r.t, err)
	r.loop.Submit(&netio.Op{Kind: netio.Accept, Sock: listener, Done: func(n int, _ error) { server = netio.Socket(n) }})
	client = netio.Socket(r.run(netio.Op{Kind: netio.Connect, Addr: addr}))
	r.runUntil(func() bool { return server != 0 })
	return client, server
}

func TestStructuresHaveTheKernelsSizes(t *testing.T) {
	got := [...]uintptr{
		unsafe.Sizeof(sqe{}), unsafe.Sizeof(cqe{}), unsafe.Sizeof(params{}), unsafe.Sizeof(waitArg{}),
		unsafe.Sizeof(providedBuffer{}), unsafe.Sizeof(bufferRingArg{}), unsafe.Sizeof(iovec{}), unsafe.Sizeof(msghdr{}),
	}
	if want := [...]uintptr{64, 16, 120, 24, 16, 40, unix.SizeofIovec, unix.SizeofMsghdr}; got != want {
		t.Fatalf("sizes are %v, want %v", got, want)
	}
}

func TestSocketsNeitherBlockNorDelay(t *testing.T) {
	client, server := newRig(t, Config{}).pair()
	for _, sock := range []netio.Socket{client, server} {
		flags, err1 := unix.FcntlInt(uintptr(sock), unix.F_GETFL, 0)
		noDelay, err2 := unix.GetsockoptInt(int(sock), unix.IPPROTO_TCP, unix.TCP_NODELAY)
		if err := errors.Join(err1, err2); flags&unix.O_NONBLOCK == 0 || noDelay == 0 || err != nil {
			t.Errorf("socket %d has flags %#x and TCP_NODELAY %d: %v", sock, flags, noDelay, err)
		}
	}
}

// An empty pipe stands in for a disk that never answers.
func TestFullColdLaneHoldsUpOnlyColdReads(t *testing.T) {
	const stuck = 100
	r := newRig(t, Config{NoCachestat: true})
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, unix.Mkfifo(path, 0o600))
	pipe, f := r.open(path), r.file(100)
	for range stuck {
		r.loop.Submit(&netio.Op{Kind: netio.Read, File: pipe, Buf: make([]byte, 1)})
	}
	r.runUntil(func() bool { return r.cold.inKernel == coldLaneWidth && r.cold.len == stuck-coldLaneWidth })

	_, server := r.pair()
	r.run(netio.Op{Kind: netio.Write, Flags: netio.Durable, File: f, Bufs: [][]byte{{1}}})
	r.run(netio.Op{Kind: netio.Sync, File: f})
	r.run(netio.Op{Kind: netio.SendFile, Flags: netio.Recent, Sock: server, File: f, Len: 100})

	var result error
	waiting := &netio.Op{Kind: netio.SendFile, Sock: server, File: f, Len: 100, Done: func(_ int, err error) { result = err }}
	r.loop.Submit(waiting)
	r.runUntil(func() bool { return r.cold.len == stuck-coldLaneWidth+1 })
	r.loop.Cancel(waiting)
	r.runUntil(func() bool { return !waiting.InFlight() })
	if !errors.Is(result, netio.ErrCanceled) || r.cold.inKernel != coldLaneWidth {
		t.Fatalf("SendFile ended with %v, and %d cold reads are in the kernel", result, r.cold.inKernel)
	}
}

func TestCachestatTellsWarmFromCold(t *testing.T) {
	r := newRig(t, Config{})
	const size = 1 << 20
	op := &netio.Op{File: r.file(size), Pos: size - 5000}
	if err := unix.Cachestat(^uint(0), &unix.CachestatRange{}, &unix.Cachestat_t{}, 0); !errors.Is(err, unix.EBADF) {
		t.Skipf("cachestat: %v", err)
	}
	var fs unix.Statfs_t
	if must(t, unix.Statfs(t.TempDir(), &fs)); fs.Type == unix.OVERLAYFS_SUPER_MAGIC {
		t.Skip("overlayfs hides its cache")
	}
	if !r.cached(op, 5000) || r.cached(op, 5001) {
		t.Fatalf("cached to the end: %v, and beyond it: %v", r.cached(op, 5000), r.cached(op, 5001))
	}
}

func TestConnectionsShareFewBuffersFairly(t *testing.T) {
	const conns, each = 20, 50
	r := newRig(t, Config{RecvBuffers: 2, RecvBufferSize: 1})
	ops, served := make([]netio.Op, conns), make([]int, conns)
	for i := range ops {
		client, server := r.pair()
		r.run(netio.Op{Kind: netio.Send, Sock: client, Bufs: [][]byte{make([]byte, conns*each)}})
		ops[i] = netio.Op{Kind: netio.Recv, Sock: server, Done: func(int, error) { served[i]++; r.loop.Submit(&ops[i]) }}
	}
	for i := range ops {
		r.loop.Submit(&ops[i])
	}
	r.runUntil(func() bool { return served[0] >= each })
	for i, n := range served {
		if n < each/2 {
			t.Fatalf("connection %d was passed over: %v", i, served)
		}
	}
}

func TestLateWakeWritesNowhere(t *testing.T) {
	var w waker
	must(t, w.open())
	old := w.fd
	w.close()
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC) // Takes the lowest free number.
	must(t, err)
	defer func() { must(t, unix.Close(fd)) }()
	w.wake()
	if _, err := unix.Read(fd, make([]byte, 8)); !errors.Is(err, unix.EAGAIN) {
		t.Fatalf("descriptor %d, opened after %d was closed, was written to: %v", fd, old, err)
	}
}

// steadyRound returns a function that does every operation of the hot path once.
func (r rig) steadyRound() func() {
	client, server := r.pair()
	f, heap, mapped := r.file(4096), make([]byte, 20), netio.NewPool(0).Get(100)
	var bufs [3][20][]byte
	ops := []netio.Op{
		{Kind: netio.Send, Sock: client},
		{Kind: netio.Write, File: f},
		{Kind: netio.Write, Flags: netio.Durable, File: f},
		{Kind: netio.Recv, Sock: server},
		{Kind: netio.SendFile, Sock: server, File: f, Len: 100},
		{Kind: netio.Recv, Sock: client, Buf: mapped},
		{Kind: netio.Read, File: f, Buf: heap},
		{Kind: netio.Flush, File: f, Len: 100},
		{Kind: netio.Sync, File: f},
	}
	var op netio.Op
	done := func(_ int, err error) {
		if err != nil {
			r.t.Fatal(err)
		}
	}
	return func() {
		r.Wake()
		for i := range ops {
			op = ops[i]
			op.Done = done
			if i < len(bufs) {
				for j := range bufs[i] {
					bufs[i][j] = heap[j : j+1]
				}
				op.Bufs = bufs[i][:]
			}
			r.loop.Submit(&op)
			r.runUntil(func() bool { return !op.InFlight() })
		}
	}
}

func TestSteadyLoopAllocatesNothing(t *testing.T) {
	for name, cfg := range map[string]Config{"default": {}, "cold": {NoCachestat: true}} {
		t.Run(name, func(t *testing.T) {
			if allocs := testing.AllocsPerRun(50, newRig(t, cfg).steadyRound()); allocs != 0 {
				t.Fatalf("%v allocations a round", allocs)
			}
		})
	}
}

func BenchmarkSendAndRecv(b *testing.B) {
	r := newRig(b, Config{})
	client, server := r.pair()
	done := func(int, error) {}
	send, recv := &netio.Op{Kind: netio.Send, Sock: client, Done: done}, &netio.Op{Kind: netio.Recv, Sock: server, Done: done}
	message, bufs := netio.NewPool(0).Get(1000), make([][]byte, 1)
	b.ReportAllocs()
	for b.Loop() {
		bufs[0], send.Bufs = message, bufs
		r.loop.Submit(send)
		r.loop.Submit(recv)
		r.runUntil(func() bool { return !send.InFlight() && !recv.InFlight() })
	}
}
