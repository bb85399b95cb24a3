package statelog

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
	"millrace/netio/simio"
	"millrace/replication"
)

// A counter is a machine whose every record builds on the one before: it holds the
// next number. So a log with a record missing or repeated does not load.
type counter struct {
	rig    *rig
	writer *Writer
	n      int
	keys   map[string]int
	closed bool
}

func (c *counter) Load(r batch.Record) error {
	n, err := strconv.Atoi(string(r.Value[:8]))
	if err != nil {
		return err
	}
	if n != c.n+1 && (!c.rig.assignment.Policy.Compaction.Enabled || n <= c.n) {
		c.rig.Errorf("record %d follows %d", n, c.n)
	}
	c.n, c.keys[string(r.Key)] = n, n
	c.rig.loaded++
	return nil
}

func (c *counter) Start() {
	if c.n < c.rig.acknowledged {
		c.rig.Errorf("%d was acknowledged, but the log ends at %d", c.rig.acknowledged, c.n)
	}
}

func (c *counter) Close() { c.closed = true }

// add appends the next number in a record of about size bytes. outcome gets its fate.
func (c *counter) add(size int, outcome func(*kerr.Error)) {
	n := c.n + 1
	key := strconv.Itoa(n % 10)
	if err := c.writer.Append([]batch.Record{{Key: []byte(key), Value: append(fmt.Appendf(nil, "%08d", n), make([]byte, size)...)}}); err != nil {
		outcome(err)
		return
	}
	c.n, c.keys[key] = n, n
	c.writer.Committed(func(err *kerr.Error) {
		if err == nil {
			c.rig.acknowledged = n
		}
		outcome(err)
	})
}

// A rig is one replica on a simulated machine, with a counter on it.
type rig struct {
	*testing.T
	world      *simio.World
	machine    *simio.Machine
	assignment replication.Assignment

	loop     *netio.Loop
	replicas *replication.Manager
	runtime  *Runtime
	log      *Log[*counter]

	acknowledged     int
	machines, loaded int // Counters made, and records given to them.
}

func newRig(t *testing.T, seed uint64) *rig {
	w := simio.NewWorld(simio.Config{Seed: seed})
	t.Cleanup(w.Close)
	r := &rig{T: t, world: w, machine: w.NewMachine(netip.MustParseAddr("10.0.0.1"))}
	r.assignment = replication.Assignment{
		ID: engine.LogID{Topic: [16]byte{1}}, Topic: "state", Leader: 1, Replicas: []replication.Member{{Node: 1, InSync: true}}, MinInSync: 1,
		Policy: engine.Policy{SegmentBytes: 2 << 20, SegmentMillis: 1 << 40, RetentionBytes: -1, RetentionMillis: -1},
		Rules:  batch.Rules{MaxBytes: 1 << 20},
	}
	return r
}

// boot starts a process in the next leader epoch, and opens the log.
func (r *rig) boot() {
	r.Helper()
	sys, logger := r.machine.Boot(), slog.New(slog.DiscardHandler)
	var storage *engine.Storage
	var err error
	r.loop, err = sys.NewLoop(netio.LoopConfig{Name: "shard"})
	r.must(err)
	open := func() {
		storage, err = engine.Open(sys, engine.Config{
			NodeID: 1, Dirs: []string{"/data"}, Shards: 1, ShardOf: func(engine.LogID) int { return 0 },
			JournalBytes: 1 << 20, BypassBytes: 96 << 10, BufferBytes: 1 << 20, CheckpointBytes: 1 << 20, CheckpointInterval: time.Minute,
			MaxOpenFiles: 8, ProducerExpiry: time.Hour, MaxInflatedBytes: 1 << 20, KeyMapBytes: 1 << 20, CompactionRate: 1 << 40,
			Now: r.machine.Now(), Logger: logger,
		})
		if err == nil {
			err = storage.MarkStarted(storage.ClusterID())
		}
	}
	opened := false
	r.do(func() { r.loop.Go(&netio.Job{Work: open, Done: func() { opened = true }}) })
	r.until("recovery", func() bool { return opened })
	r.must(err)
	r.do(func() {
		r.replicas = replication.NewManager(r.loop, storage.Stores(0), replication.ManagerConfig{
			Node: 1, Sys: sys, Controller: r, Logger: logger, RetentionCheck: time.Hour, CompactionCheck: time.Second, MaxLag: time.Hour,
		})
		r.newEpoch()
		r.runtime = NewRuntime(r.loop, 4<<20, logger)
		r.log = Open(r.runtime, r.replicas.Replica(r.assignment.ID), 0, func(w *Writer) *counter {
			r.machines++
			return &counter{rig: r, writer: w, keys: map[string]int{}}
		})
	})
}

func (r *rig) newEpoch() {
	r.assignment.LeaderEpoch++
	r.replicas.Assign(r.assignment)
}

// Report records the new log, which is all that the rig's controller does.
func (r *rig) Reachable() bool { return true }

func (r *rig) Report(report replication.Report) {
	if report.State == replication.Present {
		r.assignment.Replicas = slices.Clone(r.assignment.Replicas)
		r.assignment.Replicas[0].Dir = report.Dir
		r.loop.Post(&netio.Task{Run: func() { r.replicas.Assign(r.assignment) }})
	}
}

func (r *rig) AlterISR(replication.ISRChange) {}

// setFollower lists a second replica, which never fetches.
func (r *rig) setFollower(inSync bool, minInSync int) {
	a := &r.assignment
	a.Replicas = []replication.Member{a.Replicas[0], {Node: 2, Dir: [16]byte{2}, InSync: inSync}}
	a.PartitionEpoch, a.MinInSync = a.PartitionEpoch+1, minInSync
	r.do(func() { r.replicas.Assign(*a) })
}

func (r *rig) until(what string, cond func() bool) {
	r.Helper()
	if !r.world.RunUntil(cond, time.Minute) {
		r.Fatalf("no %s in a minute", what)
	}
}

// do runs f on the loop.
func (r *rig) do(f func()) {
	r.Helper()
	ran := false
	r.loop.Post(&netio.Task{Run: func() { f(); ran = true }})
	r.until("turn", func() bool { return ran })
}

func (r *rig) refusal() *kerr.Error {
	_, err := r.log.Machine()
	return err
}

// counter waits for one that serves.
func (r *rig) counter() *counter {
	r.Helper()
	r.until("load", func() bool { return r.refusal() == nil })
	c, _ := r.log.Machine()
	return c
}

// add appends records of the given sizes in one turn, and returns their fates.
func (r *rig) add(sizes ...int) []*kerr.Error {
	r.Helper()
	c, outcomes, pending := r.counter(), make([]*kerr.Error, len(sizes)), len(sizes)
	r.do(func() {
		for i, size := range sizes {
			c.add(size, func(err *kerr.Error) { outcomes[i], pending = err, pending-1 })
		}
	})
	r.until("answer", func() bool { return pending == 0 })
	return outcomes
}

// flipByte damages the first segment, in which the byte must be zero.
func (r *rig) flipByte(pos int64) {
	r.Helper()
	fs := r.machine.FS()
	logs, err := fs.List("/data/logs")
	r.must(err)
	segment, err := fs.Open("/data/logs/"+logs[0]+"/00000000000000000000-0000.log", 0)
	r.must(err)
	_, err = segment.WriteAt([]byte{1}, pos)
	r.must(errors.Join(err, segment.Close()))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
