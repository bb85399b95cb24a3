package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

// A storm is a random run: clients at work while the machine misbehaves.
type storm struct {
	*sim.Cluster
	t         *testing.T
	rand      *rand.Rand
	broker    *sim.Broker
	producers []*sim.Producer
	consumers []*sim.Consumer
	topics    []*sim.Topic
	deleting  *sim.Topic // Its deletion has not been acknowledged.
	names     int
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newStorm(t *testing.T, seed uint64, more ...sim.Settings) *storm {
	r := rand.New(rand.NewPCG(seed, 0))
	settings := busySettings.With(more...)
	settings["auto.create.topics.enable"] = "false"
	settings["checkpoint.bytes"] = pick(r, "8KiB", "64KiB", "1GiB")
	settings["journal.bypass.bytes"] = pick(r, "1", "3000", "3000", "1MiB")
	settings["log.cleaner.backoff.ms"] = "100"
	settings["log.cleaner.dedupe.buffer.size"] = pick(r, "400", "1MiB")
	c := sim.New(t, sim.Config{Seed: seed, Shards: 1 + r.IntN(4), Dirs: 1 + r.IntN(2), MaxFiles: pick(r, 256, 4096), Settings: settings})
	s := &storm{Cluster: c, t: t, rand: r, broker: c.Broker()}
	s.producers = []*sim.Producer{c.NewProducer(), c.NewProducer(), c.NewProducer()}
	return s
}

func (s *storm) run(actions int) {
	s.createTopic()
	s.rage(actions, s.deleteRecords, s.createTopic, s.recreateTopic)
	for _, consumer := range s.consumers {
		consumer.CatchUp()
	}
	s.end()
}

// awaitCompaction checks that no fault has left the cleaner with work that it will never do.
func (s *storm) awaitCompaction() {
	for _, topic := range s.topics {
		if topic.Limit("max.compaction.lag.ms") > 0 && topic.Limit("retention.ms") < 0 && topic.Limit("retention.bytes") < 0 {
			for _, p := range topic.Partitions {
				awaitCompacted(s.t, s.Cluster, p)
			}
		}
	}
}

// rage takes random actions, among them the given ones, and waits for the producers.
func (s *storm) rage(actions int, more ...func()) {
	choices := slices.Concat(slices.Repeat([]func(){s.produce}, 10), more, []func(){
		s.pause, s.pause, s.flush, s.flush, s.Verify,
		s.armCrash, s.armCrash, s.restart, s.broker.ResetConnections, s.slowDisk, s.jumpClock, s.shortage,
		s.diskError, s.cutNetwork,
	})
	for range actions {
		for crashed := s.UntilCrash(pick(s.rand, choices...)); crashed; {
			crashed = s.UntilCrash(s.comeBack)
		}
	}
	s.broker.PowerCutAtStep(0)
	s.flush()
}

func (s *storm) end() {
	s.broker.PowerCut()
	s.broker.Start()
	s.Verify()
	s.awaitCompaction()
	s.broker.Stop()
}

func (s *storm) partition() *sim.Partition {
	return pick(s.rand, pick(s.rand, s.topics...).Partitions...)
}

func (s *storm) produce() {
	producer := pick(s.rand, s.producers...)
	for range 1 + s.rand.IntN(8) {
		producer.Codec = sim.Codec(max(0, s.rand.IntN(12)-7))
		p := s.partition()
		size := min(pick(s.rand, 10, 10, 100, 100, 700, 2500, 9000), int(p.Topic().Limit("internal.segment.bytes")/4))
		if p.Topic().Compacts() {
			producer.Send(p, updates(s.Cluster, 1+s.rand.IntN(3), 6, size)...)
		} else {
			producer.Send(p, s.Values(1+s.rand.IntN(3), size)...)
		}
	}
	s.RunFor(time.Duration(s.rand.IntN(2000)) * time.Microsecond)
}

func (s *storm) pause() { s.RunFor(time.Duration(s.rand.IntN(300)) * time.Millisecond) }

func (s *storm) flush() {
	for _, producer := range s.producers {
		producer.Flush()
	}
}

func (s *storm) deleteRecords() {
	p := s.partition()
	_, err := p.DeleteRecords(min(p.End(), s.rand.Int64N(p.End()*5/4+1)))
	wantErr(s.t, "DeleteRecords", err, nil)
}

// createTopic never uses a name twice, since a creation that a crash cut short may have happened.
func (s *storm) createTopic() {
	if s.names++; len(s.topics) < 4 {
		s.create(fmt.Sprint("topic", s.names))
	}
}

func (s *storm) create(name string) {
	compactedToo := sim.Settings{"cleanup.policy": "compact,delete", "min.cleanable.dirty.ratio": "0.1"}
	topic := s.CreateTopic(name, 1+s.rand.Int32N(4),
		sim.Settings{"internal.segment.bytes": pick(s.rand, "1024", "8192", "40000", "1048576")},
		sim.Settings{"compression.type": pick(s.rand, "producer", "producer", "producer", "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd")},
		pick(s.rand, nil, nil, compactedToo, compactedToo.With(promptly)),
		pick(s.rand, nil, nil, sim.Settings{"retention.bytes": "10000"}, sim.Settings{"retention.ms": "500"}))
	s.topics = append(s.topics, topic)
	cfg := sim.ConsumerConfig{Session: s.rand.IntN(2) == 0, MaxBytes: pick[int32](s.rand, 0, 0, 1, 5000)}
	s.consumers = append(s.consumers, s.NewConsumer(cfg, topic.Partitions...))
}

func (s *storm) recreateTopic() {
	if len(s.topics) < 2 {
		return
	}
	old := s.topics[0]
	s.deleting, s.topics = old, s.topics[1:]
	s.finishDeleting()
	s.create(old.Name)
}

func (s *storm) finishDeleting() {
	if s.deleting != nil {
		s.deleting.Delete()
		s.deleting = nil
	}
}

func (s *storm) armCrash() {
	arm := pick(s.rand, s.broker.KillAtStep, s.broker.PowerCutAtStep)
	arm(s.broker.Steps() + 1 + s.rand.IntN(60))
}

func (s *storm) restart() {
	pick(s.rand, endings...).end(s.broker)
	s.comeBack()
}

// comeBack starts the broker, often in another shape, and checks it.
func (s *storm) comeBack() {
	if s.rand.IntN(3) == 0 {
		s.broker.Shards = 1 + s.rand.IntN(4)
		s.broker.Settings["journal.bytes"] = pick(s.rand, "64KiB", "64KiB", "256KiB")
		slices.Reverse(s.broker.Dirs)
	}
	if s.rand.IntN(4) == 0 {
		s.armCrash()
	}
	s.broker.Start()
	s.finishDeleting()
	s.Verify()
}

func (s *storm) slowDisk() {
	ops := pick(s.rand, simio.Write, simio.Sync, simio.SyncDir, simio.Read, simio.Open, simio.Allocate|simio.Remove|simio.Rename)
	fault := s.broker.Inject(simio.Fault{Ops: ops, Path: pick(s.rand, "", ".log", "journals"), Stall: true, Times: 1 + s.rand.IntN(3)})
	s.After(time.Duration(s.rand.IntN(400))*time.Millisecond, fault.Lift)
}

// strike keeps the producers at work for a moment while a fault lasts.
func (s *storm) strike(lift func()) {
	defer lift()
	for range 1 + s.rand.IntN(4) {
		s.produce()
	}
	s.pause()
}

// shortage must pass without a restart.
func (s *storm) shortage() {
	if s.rand.IntN(2) == 0 {
		s.broker.LeaveFree(s.rand.Int64N(100_000))
		s.strike(func() { s.broker.SetCapacity(1 << 30) })
		return
	}
	path := pick(s.rand, "/logs/", "/checkpoints/")
	s.strike(s.broker.Inject(simio.Fault{Ops: simio.Open, Path: path, Err: syscall.EMFILE, Times: s.rand.IntN(4)}).Lift)
}

func (s *storm) diskError() {
	s.broker.PowerCutAtStep(0)
	ops := pick(s.rand, simio.Changes, simio.Sync, simio.Sync|simio.Flush, simio.Read)
	s.strike(s.broker.Inject(simio.Fault{Ops: ops, Err: syscall.EIO, Skip: s.rand.IntN(10), Times: 1}).Lift)
	pick(s.rand, s.broker.Kill, s.broker.PowerCut)()
	s.comeBack()
}

func (s *storm) cutNetwork() {
	machines := []*simio.Machine{s.Clients, s.broker.Machine}
	from := s.rand.IntN(2)
	s.Cut(machines[from], machines[1-from])
	s.strike(s.Heal)
}

func (s *storm) jumpClock() { s.broker.JumpClock(time.Duration(s.rand.IntN(400)) * time.Millisecond) }

func TestRandomFaultsLoseNothing(t *testing.T) {
	sim.Seeds(t, 30, func(t *testing.T, seed uint64) { newStorm(t, seed).run(120) })
}

func TestSameSeedGivesSameTrace(t *testing.T) {
	wantRepeatable(t, func(t *testing.T, seed uint64) uint64 {
		s := newStorm(t, seed)
		s.run(60)
		return s.TraceHash()
	})
}

func wantRepeatable(t *testing.T, trace func(t *testing.T, seed uint64) uint64) {
	seen := map[uint64]bool{}
	sim.Seeds(t, 4, func(t *testing.T, seed uint64) {
		first := trace(t, seed)
		want(t, "the second run's trace", trace(t, seed), first)
		want(t, "another seed had this trace", seen[first], false)
		seen[first] = true
	})
}
