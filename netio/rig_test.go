package netio_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/portable"
	"millrace/netio/simio"
	"millrace/netio/uring"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

var loopback = netip.MustParseAddrPort("127.0.0.1:0")

func TestMain(m *testing.M) {
	netio.PoisonBuffers.Store(true)
	os.Exit(m.Run())
}

// A rig lets a test drive one loop of any backend in straight-line code.
type rig struct {
	*testing.T
	sys   netio.System
	world *simio.World // Nil on a real backend.
	dir   string
	loop  *netio.Loop
	loops []*netio.Loop
}

// ringVariants are the configurations of the ring that take different paths.
var ringVariants = []struct {
	name string
	cfg  uring.Config
}{
	{"uring", uring.Config{OwnProcessors: true}},
	{"uring-tiny", uring.Config{Entries: 8, RecvBuffers: 4, RecvBufferSize: 4096}},
	{"uring-old-kernel", uring.Config{NoCachestat: true, NoDeferTaskrun: true}},
}

// onRealBackends runs test on every backend that talks to the kernel.
func onRealBackends(t *testing.T, test func(*rig)) {
	for _, variant := range ringVariants {
		t.Run(variant.name, func(t *testing.T) { test(newRingRig(t, variant.cfg)) })
	}
	t.Run("portable", func(t *testing.T) { test(newRig(t, portable.New(), nil, t.TempDir())) })
}

func onEveryBackend(t *testing.T, test func(*rig)) {
	onRealBackends(t, test)
	t.Run("simio", func(t *testing.T) { test(newSimRig(t)) })
}

func newRingRig(t *testing.T, cfg uring.Config) *rig {
	sys, err := uring.New(cfg)
	if err != nil {
		t.Skip(err)
	}
	return newRig(t, sys, nil, t.TempDir())
}

func newSimRig(t *testing.T) *rig {
	world := simio.NewWorld(simio.Config{Seed: 1})
	r := newRig(t, world.NewMachine(loopback.Addr()).Boot(), world, "/data")
	r.job(func(fsys netio.FS) error { return netio.EnsureDir(fsys, r.dir) })
	return r
}

func newRig(t *testing.T, sys netio.System, world *simio.World, dir string) *rig {
	r := &rig{T: t, sys: sys, world: world, dir: dir}
	t.Cleanup(r.stop)
	r.loop = r.newLoop(netio.LoopConfig{Name: "test"})
	return r
}

func (r *rig) newLoop(cfg netio.LoopConfig) *netio.Loop {
	loop, err := r.sys.NewLoop(cfg)
	r.must(err)
	r.loops = append(r.loops, loop)
	return loop
}

// stop ends the loops and the System, unless that is done.
func (r *rig) stop() {
	if r.loops == nil {
		return
	}
	for _, loop := range r.loops {
		r.on(loop, loop.Stop)
	}
	r.loops = nil
	r.must(r.sys.Close())
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// await receives from ch, which must be buffered, while the loops run.
func await[T any](r *rig, ch chan T) (value T) {
	r.Helper()
	if r.world != nil && !r.world.RunUntil(func() bool { return len(ch) > 0 }, patience) {
		r.Fatal("gave up waiting, in virtual time")
	}
	select {
	case value = <-ch:
	case <-time.After(patience):
		r.Fatal("gave up waiting")
	}
	return value
}

// on runs f on a loop and waits for it.
func (r *rig) on(loop *netio.Loop, f func()) {
	r.Helper()
	ran := make(chan bool, 1)
	loop.Post(&netio.Task{Run: func() { f(); ran <- true }})
	await(r, ran)
}

func (r *rig) do(f func()) { r.Helper(); r.on(r.loop, f) }

// try runs work as a job and returns its error.
func (r *rig) try(work func(netio.FS) error) error {
	r.Helper()
	var err error
	done := make(chan error, 1)
	r.do(func() {
		r.loop.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work(r.sys.FS()) }, Done: func() { done <- err }})
	})
	return await(r, done)
}

func (r *rig) job(work func(netio.FS) error) { r.Helper(); r.must(r.try(work)) }

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// file returns an open file that holds data, and that is closed with the test.
func (r *rig) file(name string, mode netio.OpenMode, data []byte) (f netio.File) {
	r.Helper()
	r.job(func(fsys netio.FS) (err error) {
		if err = netio.WriteFile(fsys, r.path(name), data); err == nil {
			f, err = fsys.Open(r.path(name), mode)
		}
		return err
	})
	if r.world == nil {
		r.Cleanup(func() { r.stop(); _ = f.Close() })
	}
	return f
}

func (r *rig) contents(name string) (data []byte) {
	r.Helper()
	r.job(func(fsys netio.FS) (err error) { data, err = netio.ReadFile(fsys, r.path(name)); return err })
	return data
}

// A result is what one Done was told.
type result struct {
	n    int
	err  error
	lent []byte
}

// A call is an Op whose results a test can wait for.
type call struct {
	netio.Op
	results chan result
}

func newCall(op netio.Op) *call {
	c := &call{Op: op, results: make(chan result, 16)}
	c.Done = func(n int, err error) { c.results <- result{n, err, bytes.Clone(c.Lent)} }
	return c
}

func (r *rig) start(op netio.Op) *call {
	r.Helper()
	c := newCall(op)
	r.do(func() { r.loop.Submit(&c.Op) })
	return c
}

// want waits for c's next result, which must have the error want, or none for nil.
func (r *rig) want(c *call, want error) result {
	r.Helper()
	got := await(r, c.results)
	if !errors.Is(got.err, want) {
		r.Fatalf("operation of kind %d ended with %d, %v; want error %v", c.Kind, got.n, got.err, want)
	}
	return got
}

// run does op, which must succeed, and returns its n.
func (r *rig) run(op netio.Op) int { r.Helper(); return r.want(r.start(op), nil).n }

func (r *rig) cancel(c *call) result {
	r.Helper()
	r.do(func() { r.loop.Cancel(&c.Op) })
	return r.want(c, netio.ErrCanceled)
}

func (r *rig) listen() (netio.Socket, netip.AddrPort) {
	r.Helper()
	listener, addr, err := r.sys.Listen(loopback)
	r.must(err)
	return listener, addr
}

// pair returns the two ends of a new connection.
func (r *rig) pair() (client, server netio.Socket) {
	r.Helper()
	listener, addr := r.listen()
	accept := r.start(netio.Op{Kind: netio.Accept, Sock: listener})
	client = netio.Socket(r.run(netio.Op{Kind: netio.Connect, Addr: addr}))
	server = netio.Socket(r.want(accept, nil).n)
	r.cancel(accept)
	r.sys.CloseSocket(listener)
	return client, server
}

func sendOp(sock netio.Socket, bufs ...[]byte) netio.Op {
	return netio.Op{Kind: netio.Send, Sock: sock, Bufs: bufs}
}

// expect reads len(want) bytes from sock, which must equal want.
func (r *rig) expect(sock netio.Socket, want []byte) {
	r.Helper()
	got := make([]byte, len(want))
	for rest := got; len(rest) > 0; {
		rest = rest[r.run(netio.Op{Kind: netio.Recv, Sock: sock, Buf: rest}):]
	}
	r.equal(got, want)
}

func (r *rig) equal(got, want []byte) {
	r.Helper()
	if !bytes.Equal(got, want) {
		r.Fatalf("got %d bytes, starting %.16x; want %d others, starting %.16x", len(got), got, len(want), want)
	}
}

// noise is n bytes that depend only on seed.
func noise(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

// shred cuts data into more pieces than the kernel takes at once, with a longer
// run of empty ones in front.
func shred(data []byte) [][]byte {
	pieces := slices.Repeat([][]byte{nil}, 1500)
	for len(data) > 0 {
		n := min(len(pieces)%97, len(data))
		pieces, data = append(pieces, data[:n]), data[n:]
	}
	return append(pieces, nil)
}
