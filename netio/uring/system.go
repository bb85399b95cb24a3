package uring

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"millrace/netio"
	"millrace/netio/internal/osfs"
	"millrace/netio/internal/osthread"
)

// Config tunes a System. The zero value suits any program.
type Config struct {
	// Entries is the size of a loop's submission ring, by default 512. It does not
	// limit the operations in flight.
	Entries int
	// RecvBuffers is how many buffers a loop lends to Recv: a power of two, by
	// default 64. RecvBufferSize is their size, by default 32 KiB.
	RecvBuffers, RecvBufferSize int
	// OwnProcessors says that GOMAXPROCS has one for each loop, and some to spare.
	OwnProcessors bool
	// NoCachestat acts as on a kernel before 6.5, and NoDeferTaskrun before 6.1.
	NoCachestat, NoDeferTaskrun bool
}

const (
	maxRecvBuffers   = 1 << 15
	lightRecvBuffers = 8
)

// light shrinks c for a loop that does little.
func (c Config) light() Config {
	c.Entries, c.RecvBuffers = min(c.Entries, minEntries), min(c.RecvBuffers, lightRecvBuffers)
	c.OwnProcessors = false
	return c
}

// A System makes loops that each have a ring.
type System struct {
	cfg          Config
	started      time.Time
	portPatience time.Duration
	running      sync.WaitGroup // Loops and their jobs.

	mu      sync.Mutex
	sockets map[netio.Socket]struct{}
}

// New returns a System once it has opened a ring. Otherwise its error says why
// io_uring is unusable and how to enable it, and wraps the kernel's.
func New(cfg Config) (*System, error) {
	cfg.Entries = cmp.Or(cfg.Entries, 512)
	cfg.RecvBuffers = cmp.Or(cfg.RecvBuffers, 64)
	cfg.RecvBufferSize = cmp.Or(cfg.RecvBufferSize, 32<<10)
	if cfg.Entries < 0 || cfg.RecvBufferSize < 0 || uint(cfg.RecvBuffers) > maxRecvBuffers || bits.OnesCount(uint(cfg.RecvBuffers)) != 1 {
		return nil, fmt.Errorf("bad io_uring configuration %+v: sizes must be positive, and RecvBuffers a power of two up to %d", cfg, maxRecvBuffers)
	}
	s := &System{cfg: cfg, started: time.Now(), portPatience: portPatience, sockets: map[netio.Socket]struct{}{}}
	probe, err := s.NewLoop(netio.LoopConfig{Name: "probe", Light: true})
	if err != nil {
		return nil, err
	}
	probe.Post(&netio.Task{Run: probe.Stop})
	s.running.Wait()
	return s, nil
}

// Name implements [netio.System].
func (*System) Name() string { return "uring" }

// FS implements [netio.System].
func (*System) FS() netio.FS { return osfs.FS{} }

// Random implements [netio.System].
func (*System) Random(p []byte) { _, _ = rand.Read(p) }

// NewLoop implements [netio.System].
func (s *System) NewLoop(cfg netio.LoopConfig) (*netio.Loop, error) {
	var loop *netio.Loop
	opened := make(chan error)
	s.running.Go(func() {
		d, err := s.openLoop(cfg)
		if err != nil {
			opened <- err
			return
		}
		loop = d.loop
		close(opened)
		d.run()
		d.drain()
		d.close()
	})
	err := <-opened
	return loop, err
}

// openLoop runs on the loop's goroutine: a ring belongs to the thread that made it.
func (s *System) openLoop(cfg netio.LoopConfig) (*driver, error) {
	if err := osthread.Claim(cfg); err != nil {
		return nil, err
	}
	sizes := s.cfg
	if cfg.Light {
		sizes = sizes.light()
	}
	d, err := openDriver(s, sizes)
	if err != nil {
		return nil, err
	}
	d.loop = netio.NewLoop(d)
	return d, nil
}

// Close implements [netio.System]. It also waits for the jobs that are running,
// and closes the sockets that are still open.
func (s *System) Close() error {
	s.running.Wait()
	s.closeSockets()
	return nil
}
