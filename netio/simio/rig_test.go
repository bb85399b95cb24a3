package simio_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"millrace/netio"
	"millrace/netio/simio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is one machine with one loop, driven a call at a time.
type rig struct {
	*simio.Machine
	t    *testing.T
	w    *simio.World
	sys  *simio.Process
	loop *netio.Loop
}

func newRig(t *testing.T, seed uint64) *rig {
	w := simio.NewWorld(simio.Config{Seed: seed, SocketBuffer: 1024})
	t.Cleanup(w.Close)
	return joinRig(t, w, "10.0.0.1")
}

func joinRig(t *testing.T, w *simio.World, addr string) *rig {
	r := &rig{Machine: w.NewMachine(netip.MustParseAddr(addr)), t: t, w: w}
	r.boot()
	return r
}

func (r *rig) boot() {
	r.sys = r.Boot()
	loop, err := r.sys.NewLoop(netio.LoopConfig{})
	r.must(err)
	r.loop = loop
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// A result is filled in when its operation or job ends.
type result struct {
	done bool
	n    int
	err  error
}

func (r *rig) submit(op *netio.Op) *result {
	res := &result{}
	op.Done = func(n int, err error) { *res = result{true, n, err} }
	r.loop.Post(&netio.Task{Run: func() { r.loop.Submit(op) }})
	return res
}

func (r *rig) spawn(work func(netio.FS) error) *result {
	res, fsys := &result{}, r.sys.FS()
	job := &netio.Job{Work: func() { res.err = work(fsys) }, Done: func() { res.done = true }}
	r.loop.Post(&netio.Task{Run: func() { r.loop.Go(job) }})
	return res
}

// await runs until res is done or the process is dead.
func (r *rig) await(res *result) *result {
	r.t.Helper()
	if !r.w.RunUntil(func() bool { return res.done || !r.Running() }, time.Hour) {
		r.t.Fatal("the operation never ended")
	}
	return res
}

func (r *rig) do(op *netio.Op) error               { return r.await(r.submit(op)).err }
func (r *rig) job(work func(netio.FS) error) error { return r.await(r.spawn(work)).err }

// create opens an empty file whose name is durable.
func (r *rig) create(path string, mode netio.OpenMode) (f netio.File) {
	r.must(r.job(func(fsys netio.FS) (err error) {
		if f, err = fsys.Open(path, mode|netio.Create); err != nil {
			return err
		}
		return fsys.SyncDir("/")
	}))
	return f
}

// sectors returns 512 bytes of each letter.
func sectors(letters string) (data []byte) {
	for _, c := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{c}, 512)...)
	}
	return data
}

func write(f netio.File, sector int64, letters string) *netio.Op {
	return &netio.Op{Kind: netio.Write, File: f, Pos: 512 * sector, Bufs: [][]byte{sectors(letters)}}
}

func sync(f netio.File) *netio.Op { return &netio.Op{Kind: netio.Sync, File: f} }

// put writes whole sectors in one step.
func (r *rig) put(f netio.File, sector int64, letters string) {
	r.must(r.job(func(netio.FS) error {
		_, err := f.WriteAt(sectors(letters), 512*sector)
		return err
	}))
}

// letters describes a file by the first byte of each sector, "." for zero.
func (r *rig) letters(path string) string {
	data, err := netio.ReadFile(r.FS(), path)
	if err != nil {
		return "missing"
	}
	var letters []byte
	for sector := range slices.Chunk(data, 512) {
		letters = append(letters, max(sector[0], '.'))
	}
	return string(letters)
}

// wantOutcomes checks that, over many seeds, a story ends in exactly these ways.
func wantOutcomes(t *testing.T, story func(*rig) string, want ...string) {
	t.Helper()
	var got []string
	for seed := range uint64(600) {
		r := newRig(t, seed)
		got = append(got, story(r))
		r.w.Close()
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("outcomes are %q, want %q", got, want)
	}
}

func wantPanic(t *testing.T, text string, misuse func()) {
	t.Helper()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
			t.Errorf("panic is %q, want one about %q", got, text)
		}
	}()
	misuse()
}
