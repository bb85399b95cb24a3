package engine

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/engine/batch"
	"millrace/netio"
	"millrace/netio/simio"
)

// A rig is one node's storage on a simulated machine, with all its shards on one loop.
type rig struct {
	t       *testing.T
	story   string // What a failure says first.
	world   *simio.World
	machine *simio.Machine
	cfg     Config
	policy  Policy

	process *simio.Process
	loop    *netio.Loop
	storage *Storage
}

// errDied unwinds a test whose machine has crashed, as far as survives.
var errDied = errors.New("the machine died")

func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, story: fmt.Sprint("seed ", seed), world: simio.NewWorld(simio.Config{Seed: seed})}
	r.machine = r.world.NewMachine(netip.MustParseAddr("10.0.0.1"))
	r.cfg = Config{
		Dirs: []string{"/data"}, Shards: 1, ShardOf: func(id LogID) int { return int(id.Partition) % r.cfg.Shards },
		JournalBytes: 256 << 10, BypassBytes: 12 << 10, BufferBytes: 128 << 10,
		CheckpointBytes: 1 << 30, CheckpointInterval: time.Hour, ReserveBytes: 64 << 10, MaxOpenFiles: 32,
		MaxProducers: 10, ProducerExpiry: 24 * time.Hour, MaxInflatedBytes: 1 << 20,
		KeyMapBytes: 1 << 16, CompactionRate: 1 << 30, Logger: slog.New(slog.DiscardHandler),
	}
	r.policy = Policy{SegmentBytes: 1 << 20, SegmentMillis: math.MaxInt64, RetentionBytes: -1, RetentionMillis: -1}
	return r
}

// startRig returns a running rig and its first log.
func startRig(t *testing.T, seed uint64) (*rig, *Log) {
	r := newRig(t, seed)
	t.Cleanup(r.world.Close)
	r.boot()
	return r, r.log(0)
}

func (r *rig) fatalf(message string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s: %s", r.story, fmt.Sprintf(message, args...))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.fatalf("%v", err)
	}
}

func (r *rig) survives(story func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != any(errDied) {
			panic(fmt.Sprint(r.story, ": ", cause))
		}
	}()
	story()
	return true
}

// await gives up well before the checkpoint interval could come to the rescue.
func (r *rig) await(what string, cond func() bool) {
	r.t.Helper()
	if !r.world.RunUntil(func() bool { return !r.machine.Running() || cond() }, time.Minute) {
		r.fatalf("waited in vain for %s", what)
	}
	if !r.machine.Running() {
		panic(errDied)
	}
}

// call runs start on the loop, and waits until that calls done.
func (r *rig) call(what string, start func(done func())) {
	r.t.Helper()
	finished := false
	r.loop.Post(&netio.Task{Run: func() { start(func() { finished = true }) }})
	r.await(what, func() bool { return finished })
}

func (r *rig) do(f func()) { r.call("a turn", func(done func()) { f(); done() }) }

// until runs try on the loop, and again at each of the log's changes until it succeeds.
func (r *rig) until(l *Log, what string, try func() bool) {
	r.t.Helper()
	r.call(what, func(done func()) {
		l.OnChange = func() {
			if try() {
				l.OnChange = func() {}
				done()
			}
		}
		l.OnChange()
	})
}

func (r *rig) job(work func() error) (err error) {
	r.call("a job", func(done func()) {
		r.loop.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work() }, Done: done})
	})
	return err
}

func (r *rig) open() {
	r.t.Helper()
	r.process, r.cfg.Now = r.machine.Boot(), r.machine.Now()
	r.loop, _ = r.process.NewLoop(netio.LoopConfig{})
	r.must(r.job(func() (err error) {
		r.storage, err = Open(r.process, r.cfg)
		return err
	}))
}

func (r *rig) boot() {
	r.t.Helper()
	r.open()
	r.must(r.job(func() error { return r.storage.MarkStarted(r.storage.ClusterID()) }))
	r.do(func() {
		for _, s := range r.storage.dirs[0].stores {
			s.Start(r.loop)
		}
	})
}

// stop is a clean one. It fails the test if a file stays open.
func (r *rig) stop() {
	r.t.Helper()
	for _, s := range r.storage.dirs[0].stores {
		r.call("the store to close", s.Close)
	}
	r.must(r.job(func() error { r.storage.Close(); return nil }))
	if n := r.process.OpenFiles(); n > 0 {
		r.fatalf("%d files are still open", n)
	}
	r.machine.Kill()
}

// powerCycle returns the first log as recovery finds it.
func (r *rig) powerCycle() *Log {
	r.t.Helper()
	r.machine.PowerCut()
	r.boot()
	return r.log(0)
}

// log finds a partition's log, or creates it.
func (r *rig) log(partition int) (l *Log) {
	id := LogID{Partition: int32(partition)}
	store := r.storage.Stores(r.cfg.ShardOf(id))[0]
	if i := slices.IndexFunc(store.logs, func(l *Log) bool { return l.id == id }); i >= 0 {
		l = store.logs[i]
	} else {
		r.do(func() { l = store.Create(id, "orders") })
	}
	l.Policy = r.policy
	return l
}

// offer copies batches into a log, in as few rounds as it allows, and waits for no sync.
func (r *rig) offer(l *Log, batches ...batch.Batch) (err error) {
	r.t.Helper()
	r.until(l, "room", func() bool {
		for ; len(batches) > 0; batches = batches[1:] {
			var room bool
			if room, err = l.Room(len(batches[0])); !room {
				return err != nil
			}
			l.AppendCopy(batches[0])
		}
		return true
	})
	return err
}

func (r *rig) settle(l *Log) {
	r.t.Helper()
	r.until(l, "the log to be durable", func() bool { return l.DurableEnd() == l.End() })
}

func (r *rig) write(l *Log, batches ...batch.Batch) {
	r.t.Helper()
	r.must(r.offer(l, batches...))
	r.settle(l)
}

func (r *rig) truncated(l *Log) {
	r.t.Helper()
	r.until(l, "the truncation", func() bool { return !l.Truncating() || l.Err() != nil })
	r.must(l.Err())
}

func (r *rig) truncate(l *Log, end Offset) {
	r.t.Helper()
	r.do(func() { l.Truncate(end) })
	r.truncated(l)
}

func (r *rig) checkpoint(l *Log) {
	r.do(func() { l.store.checkpointer.demand(l) })
	r.until(l, "a checkpoint", l.Checkpointed)
}

// quiet waits for the store's jobs, and for the compaction that they may belong to.
func (r *rig) quiet(l *Log) {
	r.t.Helper()
	r.await("the jobs to end", func() bool { return l.store.jobs == 0 && l.store.compactor.log == nil })
}

// awaitDescriptor lets evicted files close, so that a seek is not refused as busy.
func (r *rig) awaitDescriptor(l *Log) {
	r.t.Helper()
	c := &l.store.files
	r.await("files to close", func() bool { return c.descriptors < r.cfg.MaxOpenFiles-c.headroom() || c.descriptors == len(c.files) })
}

// fetch returns one answer, which the caller releases.
func (r *rig) fetch(l *Log, c *Cursor, from Offset, maxBytes int) (records Records) {
	r.t.Helper()
	found := false
	for tries := 0; !found; tries++ {
		if r.must(l.Err()); tries == 10 {
			r.fatalf("no seek finds offset %d", from)
		}
		r.awaitDescriptor(l)
		r.call("a seek", func(done func()) {
			read := func() {
				records, found = l.Read(c, Request{From: from, Below: l.Staged(), MaxBytes: maxBytes, AtLeastOne: true, Scratch: make([]byte, 32<<10)})
			}
			if read(); found {
				done()
			} else {
				l.Seek(c, from, done)
			}
		})
	}
	return records
}

// consume reads and releases an answer.
func (r *rig) consume(records *Records) []byte {
	r.t.Helper()
	data := make([]byte, records.Len)
	if len(data) > 0 {
		r.must(r.job(func() error { _, err := records.File.ReadAt(data, records.Pos); return err }))
	}
	data = slices.Concat(data, records.Copied)
	r.do(func() { records.Release(r.loop) })
	return data
}

func (r *rig) read(l *Log, c *Cursor, from Offset) (batches []batch.Batch) {
	r.t.Helper()
	for from < l.Staged() {
		records := r.fetch(l, c, from, 100<<10)
		from = records.Next
		for rest := batch.Batch(r.consume(&records)); len(rest) > 0; rest = rest[rest.Size():] {
			batches = append(batches, rest[:rest.Size()])
		}
	}
	return batches
}

func sameBatches(a, b []batch.Batch) bool {
	return slices.EqualFunc(a, b, func(a, b batch.Batch) bool { return bytes.Equal(a, b) })
}

func spans(batches []batch.Batch) (text string) {
	for _, b := range batches {
		text += fmt.Sprintf("[%d,%d)e%d ", b.BaseOffset(), b.NextOffset(), b.LeaderEpoch())
	}
	return text
}

func (r *rig) want(l *Log, batches ...batch.Batch) {
	r.t.Helper()
	r.must(l.Err())
	if got := r.read(l, &Cursor{}, l.Start()); !sameBatches(got, batches) {
		r.fatalf("%s holds %s\nwant %s", l, spans(got), spans(batches))
	}
}

func (r *rig) segmentFiles(l *Log) []string {
	names, _ := r.machine.FS().List(l.dir)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, segmentSuffix) })
}

// edit changes a segment's file behind the engine's back, durably.
func (r *rig) edit(l *Log, s *segment, change func([]byte) []byte) {
	r.t.Helper()
	fsys, path := r.machine.FS(), s.stem(l.dir)+segmentSuffix
	data, err := netio.ReadFile(fsys, path)
	r.must(err)
	r.must(netio.WriteFile(fsys, path, change(data)))
}

func (r *rig) fileSize(l *Log, s *segment) Position {
	r.t.Helper()
	data, err := netio.ReadFile(r.machine.FS(), s.stem(l.dir)+segmentSuffix)
	r.must(err)
	return Position(len(data))
}

// A recipe describes a batch. Its records have keys that no other offset or epoch has,
// and their offsets as timestamps.
type recipe struct {
	base     Offset
	epoch    batch.Epoch
	records  int // Zero means one.
	bytes    int // Of each value.
	producer *batch.Producer
	empty    bool // Compaction has taken the records.
}

func (c recipe) build() batch.Batch {
	builder := batch.Builder{Producer: c.producer}
	for i := range Offset(max(1, c.records)) {
		key := fmt.Appendf(nil, "%06d/%03d", c.base+i, c.epoch)
		builder.Add(batch.Record{Timestamp: int64(c.base + i), Key: key, Value: bytes.Repeat(key, 1+c.bytes/len(key))})
	}
	b := builder.Build()
	if c.empty {
		var sieve batch.Sieve
		_, _ = sieve.Sift(b, func(batch.Keyed) bool { return false }) // It was just built.
		b = sieve.Rebuild(b, batch.NoHorizon)
	}
	b.Place(c.base, c.epoch)
	return b
}

// series is n batches of one record, the first as described and each next a step further.
func series(first recipe, n int, step Offset) (batches []batch.Batch) {
	for ; len(batches) < n; first.base += step {
		batches = append(batches, first.build())
	}
	return batches
}
