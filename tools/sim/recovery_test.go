package sim_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

// bypassAll sends every batch past the journal, so a segment holds its only copy.
var bypassAll = sim.Settings{"journal.bypass.bytes": "1"}

// leaveUnsynced sends each value as a batch, and kills the broker once they are in
// the page cache and before any is synced.
func leaveUnsynced(c *sim.Cluster, p *sim.Partition, values ...string) {
	b := c.Broker()
	stall, conn := b.Inject(simio.Fault{Ops: simio.Sync, Stall: true}), b.Dial()
	for _, value := range values {
		conn.Start(p.ProduceRequest(sim.AcksAll, p.Encode(sim.Batch{Values: []string{value}})))
	}
	c.RunFor(50 * time.Millisecond)
	b.Kill()
	stall.Lift()
}

func TestWhatIsConsumedAfterAKillSurvivesAPowerCut(t *testing.T) {
	sim.Seeds(t, 20, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: busySettings})
		p := c.CreatePartition("orders")
		p.Produce(sim.AcksAll, "a")
		cached := c.Value(busyBypass) // Only a batch that bypasses is in the cache before it is durable.
		leaveUnsynced(c, p, cached)

		c.Broker().Start()
		p.WantOnEveryReplica("a", cached)
		cutAndRestart(c.Broker())
		p.WantOnEveryReplica("a", cached)
	})
}

func TestFirstStartThatWasKilledLeavesNoNameUnsynced(t *testing.T) {
	sim.Seeds(t, 3, func(t *testing.T, seed uint64) {
		for step := 1; step <= 40; step++ {
			c := sim.New(t, sim.Config{Seed: seed, Stopped: true})
			b := c.Broker()
			b.Dirs = []string{"/var/lib/millrace"}
			b.KillAtStep(step)
			want(t, "the start was cut short", c.UntilCrash(b.Start), true)
			b.Start()
			p := c.CreatePartition("orders")
			p.Produce(sim.AcksAll, "a")
			cutAndRestart(b)
			p.WantOnEveryReplica("a")
		}
	})
}

func TestTornTailStaysGone(t *testing.T) {
	sim.Seeds(t, 20, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: bypassAll})
		b, p := c.Broker(), c.CreatePartition("orders")
		p.Produce(sim.AcksAll, "one")
		two, three := c.Value(2000), c.Value(2000)
		leaveUnsynced(c, p, two, three)
		segment := p.Segments()[0]
		data := b.ReadFile(segment)
		want(t, "the third batch is in the file", bytes.Contains(data, []byte(three)), true)
		b.FlipBit(segment, bytes.Index(data, []byte(two)))

		b.Start()
		want(t, "the cut is logged", c.Logged("torn"), true)
		newTwo := c.Value(2000)
		p.Produce(sim.AcksAll, newTwo)
		cutAndRestart(b)
		p.WantOnEveryReplica("one", newTwo)
	})
}

func TestOldJournalsAreRetiredWhenTheShardsChange(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Shards: 4})
		b, partitions := c.Broker(), c.CreateTopic("orders", 8, tinySegments).Partitions
		for _, p := range partitions {
			fill(c, p, 3, 500)
		}
		b.Shards = 2
		cutAndRestart(b)
		c.Verify()

		for _, p := range partitions {
			_, err := p.DeleteRecords(3)
			wantErr(t, "DeleteRecords", err, nil)
			p.Produce(sim.AcksAll, "new")
		}
		b.Shards = 4
		cutAndRestart(b)
		for _, p := range partitions {
			p.WantOnEveryReplica("new")
		}
	})
}

func TestRecreatedTopicGetsNoneOfTheOldRecords(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		old := c.CreatePartition("orders")
		oldValues := fill(c, old, 5, 100)
		old.Topic().Delete()
		p := c.CreatePartition("orders")
		want(t, "the topic id is reused", p.Topic().ID == old.Topic().ID, false)
		want(t, "the first offset", p.Produce(sim.AcksAll, "new"), 0)

		cutAndRestart(c.Broker())
		p.WantOnEveryReplica("new")
		c.RunUntil("the old files to go", func() bool { return len(p.Segments()) == 1 })
		want(t, "an old record is left", bytes.Contains(c.Broker().ReadFile(p.Segments()[0]), []byte(oldValues[0])), false)
	})
}

func TestRecoveryReadsTheTailAndNotTheStoredData(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"checkpoint.interval.ms": "1000"}})
	b, p := c.Broker(), c.CreatePartition("orders", tinySegments)
	values := fill(c, p, 100, 2000)
	c.RunFor(2 * time.Second)
	p.Produce(sim.AcksAll, "tail")

	reads := b.Inject(simio.Fault{Ops: simio.Read, Path: "/logs/"})
	cutAndRestart(b)
	if reads.Hits() > 3 {
		t.Errorf("recovery made %d reads of %d segments", reads.Hits(), len(p.Segments()))
	}
	p.WantOnEveryReplica(slices.Concat(values, []string{"tail"})...)
}

func TestCleanStopFinishesWhatIsInFlight(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		b, p, idle := c.Broker(), c.CreatePartition("orders"), c.CreatePartition("idle")
		p.Produce(sim.AcksAll, "first")
		poll := b.Dial().Start(longPoll(time.Minute, 1, idle.At(0)))
		b.Inject(simio.Fault{Ops: simio.Sync, Delay: 200 * time.Millisecond})
		conn, values := b.Dial(), c.Values(5, 100)
		var calls []*sim.Call
		for _, value := range values {
			calls = append(calls, conn.Start(p.ProduceRequest(sim.AcksAll, p.Encode(sim.Batch{Values: []string{value}}))))
		}
		c.RunFor(50 * time.Millisecond)

		began := c.Elapsed()
		b.Stop()
		want(t, "the stop waited for the long poll", c.Elapsed()-began > 10*time.Second, false)
		c.RunUntil("the long poll to end", func() bool { return poll.Done })
		for i, call := range calls {
			_, err := p.Outcome(c.Await(call), values[i])
			wantErr(t, "a produce in flight", err, nil)
		}
		cutAndRestart(b)
		c.Verify()
	})
}

func TestStopIsNotHeldUpByAClientThatDoesNotRead(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders")
	fill(c, p, 4, 200_000)
	stuck := c.Broker().Dial()
	stuck.Pause(true)
	stuck.Start(sim.FetchRequest(p.At(0)))
	c.RunFor(time.Second)
	c.Broker().Stop()
}

func TestStopAtAnyMomentOfAStart(t *testing.T) {
	sim.Seeds(t, 30, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		b, p := c.Broker(), c.CreatePartition("orders")
		p.Produce(sim.AcksAll, "a")
		b.PowerCut()

		c.After(time.Duration(c.Rand().IntN(20_000))*time.Microsecond, b.BeginStop)
		wantErr(t, "the interrupted start", b.TryStart(), nil)
		if b.Running() {
			wantErr(t, "the stop", b.AwaitExit(), nil)
		}
		cutAndRestart(b)
		p.WantOnEveryReplica("a")
	})
}
