package sim_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

// A clusterStorm is a random run: clients and an administrator at work while machines
// and the network misbehave, with calms in which the cluster must recover.
type clusterStorm struct {
	*sim.Cluster
	t    *testing.T
	rand *rand.Rand
	// In a destructive storm disks lose what they hold, so every topic keeps its
	// committed records on two nodes at least. The others have frail topics too.
	destructive bool
	manyDisks   bool
	work        workload
	harm        harm
	bank        *sim.Bank                                      // Nil in a storm without transactions.
	ambush      func(p *sim.Partition, was metadata.Partition) // It lies in wait for a change.
}

var racks = []string{"north", "south", "west"}

func stormSettings(r *rand.Rand, founders int) sim.Settings {
	return busySettings.With(quickGroups, quickTransactions, pick(r, nil, quickFailover, quickFailover), sim.Settings{
		"auto.create.topics.enable":      "false",
		"controller.quorum.size":         fmt.Sprint(max(3, founders)),
		"checkpoint.bytes":               pick(r, "8KiB", "64KiB", "1GiB"),
		"checkpoint.interval.ms":         pick(r, "500", "60000"),
		"journal.commit.spacing.ms":      pick(r, "0", "0", "0", "2"),
		"journal.bypass.bytes":           pick(r, "1", "3000", "3000", "1MiB"),
		"log.cleaner.backoff.ms":         "300",
		"log.cleaner.dedupe.buffer.size": pick(r, "1600", "64KiB"),
		"replica.lag.time.max.ms":        pick(r, "500", "1000", "4000"),
		"replica.fetch.bytes":            pick(r, "4KiB", "32KiB"),
		"replica.fetch.pipeline.depth":   pick(r, "1", "2", "32"),

		"leader.imbalance.check.interval.seconds":         "1",
		"log.retention.check.interval.ms":                 "400",
		"metadata.log.max.record.bytes.between.snapshots": pick(r, "1500", "8000", "1MiB"),
	})
}

var quickFailover = sim.Settings{"broker.session.timeout.ms": "600", "controller.quorum.election.timeout.ms": "300"}

func newClusterStorm(t *testing.T, seed uint64) *clusterStorm {
	r := rand.New(rand.NewPCG(seed, 1))
	nodes := pick(r, 3, 3, 3, 4, 4, 5)
	founders := pick(r, 1, 3, 3, 3, 3+2*(nodes/5))
	c := sim.New(t, sim.Config{
		Seed: seed, Brokers: nodes, Founders: founders, Stopped: true,
		Memory: 16 << 20, MaxFiles: pick(r, 256, 4096), Settings: stormSettings(r, founders),
	})
	s := &clusterStorm{Cluster: c, t: t, rand: r, destructive: r.IntN(2) == 0, harm: newHarm()}
	for i, b := range c.Brokers {
		b.Shards, b.Settings["broker.rack"] = 1+r.IntN(3), racks[i%len(racks)]
		if r.IntN(5) == 0 {
			b.Dirs = append(b.Dirs, "/disk2/data")
		}
	}
	c.Notef("%d nodes, %d founders, destructive=%t, %v", nodes, founders, s.destructive, c.Broker().Settings)
	c.OnLead, c.OnChange = s.tookLead, s.changed
	return s
}

func runClusterStorm(t *testing.T, seed uint64) (trace uint64) { return newClusterStorm(t, seed).run() }

// run calls each of the additions once the ordinary work has begun.
func (s *clusterStorm) run(additions ...func()) (trace uint64) {
	defer func() {
		if r := recover(); r != nil { // So that the seed is printed, and the next one tried.
			s.t.Fatalf("at %v: panic: %v\n%s", s.Elapsed(), r, debug.Stack())
		}
	}()
	s.found()
	s.beginWork()
	for _, add := range additions {
		add()
	}
	for range 2 {
		s.rage(6 + s.rand.IntN(12))
		s.calm()
	}
	s.endWork()
	s.StopAndCompare()
	return s.TraceHash()
}

// found brings the cluster up, and now and then crashes nodes while it forms.
func (s *clusterStorm) found() {
	for _, b := range s.Brokers {
		s.launch(b)
	}
	if s.rand.IntN(4) == 0 {
		for range 3 {
			s.armCrash()
			s.pass(s.upTo(300 * time.Millisecond))
		}
	}
	s.repair()
	s.Settle()
}

// rage strikes that many times. Each storm has only some kinds of trouble, which lets
// those pile up.
func (s *clusterStorm) rage(strikes int) {
	kinds := slices.DeleteFunc(slices.Concat(s.faults(), s.chores(), s.bankTroubles(), s.diskTroubles()), func(func()) bool { return s.rand.IntN(2) == 0 })
	kinds = append(kinds, s.crash, s.layAmbush)
	s.work.busy, s.work.focus = true, s.partition()
	s.setTellers(sim.Forever)
	for range strikes {
		s.burst()
		s.pass(s.upTo(pick(s.rand, 300*time.Microsecond, 3*time.Millisecond)))
		pick(s.rand, kinds...)()
		s.burst()
		s.pass(s.upTo(pick(s.rand, 5*time.Millisecond, 100*time.Millisecond, time.Second, 2*time.Second)))
	}
	s.work.busy, s.ambush = false, nil
	s.setTellers(1)
}

// calm ends all trouble. The cluster must then recover, with nothing lost.
func (s *clusterStorm) calm() {
	s.Notef("calm")
	s.repair()
	s.unthrottle()
	s.Settle()
	s.finishTransfers()
	s.finishWork()
	s.finishMoves()
	s.Verify()
	s.VerifyFollowers()
	s.Settle()
	s.harm.wounded = false
}

// pass lets time pass, and starts again whatever ends meanwhile.
func (s *clusterStorm) pass(d time.Duration) {
	for end := s.Elapsed() + d; s.Elapsed() < end; s.supervise() {
		s.RunFor(min(end-s.Elapsed(), 50*time.Millisecond))
	}
}

func (s *clusterStorm) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(s.rand.Int64N(int64(d)))
}

// tookLead asks a new leader for its latest offset, which is when it knows least.
func (s *clusterStorm) tookLead(p *sim.Partition) {
	if s.work.busy {
		p.CheckLatest()
	}
}

func (s *clusterStorm) changed(p *sim.Partition, was metadata.Partition) {
	if s.ambush != nil && !p.Topic().Internal() && len(was.Replicas) > 0 {
		s.ambush(p, was)
	}
}

func TestClusterLosesNothingInAStorm(t *testing.T) {
	sim.Seeds(t, 30, func(t *testing.T, seed uint64) { runClusterStorm(t, seed) })
}

func TestSameSeedGivesSameTraceInACluster(t *testing.T) { wantRepeatable(t, runClusterStorm) }
