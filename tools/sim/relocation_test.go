package sim_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

const disk1, disk2, disk3 = "/disk1/data", "/disk2/data", "/disk3/data"

func movingAt(bytesPerSecond int) sim.Settings {
	return sim.Settings{settings.MoveRateKey: fmt.Sprint(bytesPerSecond)}
}

// elsewhere is a directory of a broker with two that does not hold the replica.
func elsewhere(p *sim.Partition, b *sim.Broker) string {
	return b.Dirs[1-slices.Index(b.Dirs, p.On(b).Dir)]
}

// beginSlowMove returns a lone node whose partition is partly copied.
func beginSlowMove(t *testing.T, seed uint64) (c *sim.Cluster, p *sim.Partition, from, to string) {
	c = sim.New(t, sim.Config{Seed: seed, Dirs: 3, Settings: busySettings.With(movingAt(10_000))})
	p = c.CreatePartition("orders", tinySegments)
	p.Relocate(c.Broker(), disk2)
	fill(c, p, 30, 1000)
	wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(c.Broker(), disk3), nil)
	c.RunFor(time.Second)
	return c, p, disk2, disk3
}

func TestAMoveIsPacedAndShowsItsLag(t *testing.T) {
	c, p, from, to := beginSlowMove(t, 0)
	b, began := c.Broker(), c.Elapsed()-time.Second
	w := p.On(b)
	want(t, "the directories", [2]string{w.Dir, w.Future}, [2]string{from, to})
	want(t, fmt.Sprint("a third is copied in ", w), w.FutureSize > 9_000 && w.FutureSize < 12_000 && w.FutureLag > 17 && w.FutureLag < 23, true)

	size := bytesOnDisk(p) - int(w.FutureSize)
	want(t, "where it ends up", p.AwaitOneCopy(b), to)
	took, due := c.Elapsed()-began, time.Duration(size)*time.Second/10_000
	want(t, fmt.Sprint("it took ", took, " for ", due), took > due-100*time.Millisecond && took < due+500*time.Millisecond, true)
	cutAndRestart(b)
	c.Verify()
}

func TestAMoveOutrunsAWriterThatIsFasterThanItsPace(t *testing.T) {
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		c, p, _, to := beginSlowMove(t, seed)
		consumer, epoch := c.NewConsumer(sim.ConsumerConfig{Session: true}, p), p.SeenBy(c.Broker()).LeaderEpoch
		for i := 0; p.On(c.Broker()).Dir != to; i++ {
			want(t, "the move never ends", i > 500, false)
			fill(c, p, 2, 1000) // These are not retried, so none may be refused.
			c.RunFor(20 * time.Millisecond)
		}
		fill(c, p, 2, 1000)
		consumer.CatchUp()
		want(t, "the leader epoch", p.SeenBy(c.Broker()).LeaderEpoch, epoch)
		p.AwaitOneCopy(c.Broker())
		cutAndRestart(c.Broker())
		c.Verify()
	})
}

func TestAMoveCanBeCalledOffOrSentElsewhere(t *testing.T) {
	for _, dir := range []string{disk1, disk2} {
		c, p, _, _ := beginSlowMove(t, 0)
		p.Relocate(c.Broker(), dir)
		fill(c, p, 2, 100)
		cutAndRestart(c.Broker())
		c.Verify()
	}
}

func TestARestartEndsAMoveAndLeavesNothingOfIt(t *testing.T) {
	for _, ending := range endings {
		c, p, from, _ := beginSlowMove(t, 0)
		ending.restart(c.Broker())
		want(t, "where it is after a "+ending.name, p.AwaitOneCopy(c.Broker()), from)
		c.Verify()
	}
}

func TestDeletionsReachAMovingReplica(t *testing.T) {
	c, p, _, to := beginSlowMove(t, 0)
	_, err := p.DeleteRecords(28)
	wantErr(t, "DeleteRecords", err, nil)
	want(t, "where it ends up", p.AwaitOneCopy(c.Broker()), to)
	want(t, "the segments that are left", len(p.Segments()), 1)
	cutAndRestart(c.Broker())
	want(t, "the start", p.Start(), 28)

	c, p, _, _ = beginSlowMove(t, 0)
	p.Topic().Delete()
	c.RunUntil("the files to go", func() bool { return len(p.DirsWithFiles(c.Broker())) == 0 })
	c.Broker().Stop()
}

func TestAMoveGivesUpOnADiskThatFailsOrFills(t *testing.T) {
	for name, harm := range map[string]func(b *sim.Broker){
		"fails": func(b *sim.Broker) { b.Inject(simio.Fault{Ops: simio.Sync, Path: disk3, Err: syscall.EIO, Times: 1}) },
		"fills": func(b *sim.Broker) { b.ShowFree(disk3, 40_000) },
	} {
		t.Run(name, func(t *testing.T) {
			c, p, from, to := beginSlowMove(t, 0)
			harm(c.Broker())
			c.RunFor(2 * time.Second)
			want(t, "where it is", p.On(c.Broker()), sim.Whereabouts{Dir: from})
			want(t, "the operator is told", c.Logged("gave up moving"), true)
			wantErr(t, "another try", p.StartRelocation(c.Broker(), to), kerr.KafkaStorageError)
			fill(c, p, 2, 100)
			cutAndRestart(c.Broker())
			want(t, "where it is after a restart", p.AwaitOneCopy(c.Broker()), from)
			c.Verify()
		})
	}
}

// stallRecord runs until the move is ready, and its record is stuck on its way to the disk.
func stallRecord(c *sim.Cluster) *simio.Fault {
	stall := c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "/metadata/", Stall: true})
	c.RunUntil("the move to be proposed", func() bool { return stall.Hits() > 0 })
	return stall
}

func TestNothingIsAcknowledgedWhileEitherCopyMayCount(t *testing.T) {
	sim.Seeds(t, 6, func(t *testing.T, seed uint64) {
		c, p, _, _ := beginSlowMove(t, seed)
		stall := stallRecord(c)
		call := pending(p, batchOf("late"))
		p.StartDeleteRecords(0.5)
		c.RunFor(500 * time.Millisecond)
		want(t, "the produce is answered", call.Done, false)
		if seed%2 == 0 {
			stall.Lift()
			c.RunFor(time.Duration(c.Rand().Int64N(int64(5 * time.Millisecond))))
		}
		c.Broker().PowerCut()
		stall.Lift()
		c.Broker().Start()
		p.AwaitOneCopy(c.Broker())
		c.Verify()
	})
}

func TestAMoveTurnsBackIfItsDiskFailsAsItIsRecorded(t *testing.T) {
	c, p, from, to := beginSlowMove(t, 0)
	b, neighbour := c.Broker(), c.CreatePartition("neighbour")
	neighbour.Relocate(b, to)
	p.Relocate(b, from)
	wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(b, to), nil)
	stall := stallRecord(c)
	b.Inject(simio.Fault{Ops: simio.Changes, Path: to, Err: syscall.EIO})
	wantErr(t, "a produce to that disk", produceErr(neighbour, "a"), kerr.KafkaStorageError)
	stall.Lift()

	p.Produce(sim.AcksAll, "after")
	cutAndRestart(b)
	want(t, "where it is", p.On(b), sim.Whereabouts{Dir: from})
	p.Verify()
}

func TestAMoveKeepsProducersAndTransactions(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 2, Settings: quickTransactions})
	b, p := c.Broker(), c.CreatePartition("orders", tinySegments)
	tx := c.NewTransactor(sim.TransactorConfig{ID: "teller", Version: sim.V2, Timeout: time.Minute}).Init()
	for i := range 10 {
		tx.Send(p, c.Value(1000))
		wantErr(t, "a batch", tx.Flush(), nil)
		tx.End([]sim.Fate{sim.Aborted, sim.Committed}[i%2])
	}
	c.AwaitTransactions()
	cutAndRestart(b) // Now the aborts are only in their files.
	tx.Send(p, "open")
	wantErr(t, "the open transaction's batch", tx.Flush(), nil)
	retried := from(c.NewProducerID(), 0, 0, "once")
	end, stable := p.End(), p.StableEnd()
	wantStored(t, p, retried, end)

	p.Relocate(b, elsewhere(p, b))
	want(t, "the aborts files came along", len(b.Files(p.On(b).Dir, "/orders-", ".aborts")) > 1, true)
	for range 2 {
		wantStored(t, p, retried, end)
		want(t, "the last stable offset", p.StableEnd(), stable)
		cutAndRestart(b)
	}
	tx.End(sim.Aborted)
	c.AwaitTransactions()
	c.Verify()
}

func twoDiskTrios(t *testing.T, settings sim.Settings, story func(t *testing.T, c *sim.Cluster)) {
	t.Helper()
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Brokers: 3, Dirs: 2, Memory: 16 << 20, Settings: settings})
		c.Settle()
		story(t, c)
	})
}

func TestLeadersAndFollowersMoveWithoutLeavingTheISR(t *testing.T) {
	twoDiskTrios(t, movingAt(20_000), func(t *testing.T, c *sim.Cluster) {
		p := c.CreateOn("orders", c.Brokers, tinySegments)
		fill(c, p, 10, 1000)
		before := p.State()
		_, stop := trickle(c, p)
		for _, b := range c.Brokers {
			p.Relocate(b, elsewhere(p, b))
		}
		stop()
		want(t, "changes to the partition", p.State().PartitionEpoch-before.PartitionEpoch, 3)
		wantWhole(t, c)
	})
}

func TestAMovingLogIsTruncated(t *testing.T) {
	twoDiskTrios(t, movingAt(4_000), func(t *testing.T, c *sim.Cluster) {
		p := c.CreateOn("orders", c.Brokers, tinySegments)
		kept, old := fill(c, p, 2, 1000), p.Leader()
		c.CutFromPeers(old)
		for range 10 {
			p.Produce(sim.AcksOne, c.Value(1000))
		}
		to := elsewhere(p, old)
		wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(old, to), nil)
		c.RunUntil("a new leader", func() bool { return p.Leader() != old })
		p.Produce(sim.AcksAll, "b")
		want(t, "doomed records are copied", p.On(old).FutureSize > 3000, true)

		c.Heal()
		want(t, "where it ends up", p.AwaitOneCopy(old), to)
		c.Settle()
		p.WantOnEveryReplica(append(kept, "b")...)
		wantWhole(t, c)
	})
}

func TestATruncationWaitsForTheCopyThatWillCount(t *testing.T) {
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		settings := patient.With(unbalanced, sim.Settings{"controller.quorum.size": "1", "broker.session.timeout.ms": "10000", "controller.quorum.election.timeout.ms": "10000"})
		c := sim.New(t, sim.Config{Seed: seed, Brokers: 3, Founders: 1, Dirs: 2, Memory: 16 << 20, Settings: settings})
		c.Settle()
		s := &stage{Cluster: c, t: t, controller: c.Node(1), p: c.CreateOn("orders", c.Brokers[1:], minOne)}
		p, old, next := s.p, c.Node(2), c.Node(3)
		p.Produce(sim.AcksAll, "a")
		s.cutOff(old)
		p.Produce(sim.AcksOne, "doomed")
		s.elect(next)
		p.Produce(sim.AcksOne, "b")
		c.RunFor(100 * time.Millisecond)

		to := elsewhere(p, old)
		c.Delay(old.Machine, s.controller.Machine, 800*time.Millisecond)
		wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(old, to), nil)
		c.RunFor(100 * time.Millisecond)
		c.Mend(old.Machine, next.Machine)
		c.Mend(next.Machine, old.Machine)
		want(t, "where it ends up", p.AwaitOneCopy(old), to)
		c.Heal()
		p.Produce(sim.AcksAll, "c")
		p.WantOnEveryReplica("a", "b", "c")
		wantWhole(t, c)
	})
}

func TestAReplicaArrivesWhereItWasWishedFor(t *testing.T) {
	twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) {
		for i, dir := range []string{disk2, disk2, disk1, disk1} {
			p, b := c.CreateOn(fmt.Sprint("orders", i), c.Brokers[:1]), c.Node(2)
			p.Produce(sim.AcksAll, "a")
			c.Settle()
			wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(b, dir), kerr.ReplicaNotAvailable)
			p.MoveTo(b)
			want(t, "where it is", p.AwaitOneCopy(b), dir)
		}
		want(t, "one had to be moved", c.Logged("moving a replica"), false)
	})
}

// A movingDay takes two logs to another disk and back, while they are written, trimmed and compacted.
type movingDay struct {
	*sim.Cluster
	all      []*sim.Partition
	producer *sim.Producer
	start    int // The broker's steps before the first move.
}

func newMovingDay(t *testing.T, seed uint64) *movingDay {
	c := sim.New(t, sim.Config{Seed: seed, Dirs: 2, Shards: 1, Settings: busySettings.With(eagerCleaner, movingAt(200_000))})
	d := &movingDay{Cluster: c, producer: c.NewProducer()}
	d.all = []*sim.Partition{c.CreatePartition("orders", tinySegments), c.CreatePartition("prices", compacted, promptly, tinySegments)}
	for range 4 {
		d.write(1000)
	}
	d.start = c.Broker().Steps()
	return d
}

func (d *movingDay) write(size int) {
	d.producer.Send(d.all[0], d.Value(size))
	d.producer.Send(d.all[1], updates(d.Cluster, 1, 3, size)...)
	d.producer.Flush()
}

func (d *movingDay) live() {
	b := d.Broker()
	for range 2 {
		for _, p := range d.all {
			_ = p.StartRelocation(b, elsewhere(p, b)) // The rehearsal checks that it happens.
		}
		d.all[0].StartDeleteRecords(0.8)
		for d.all[0].On(b).Future+d.all[1].On(b).Future != "" {
			d.write(300)
			d.RunFor(8 * time.Millisecond)
		}
		d.write(300)
		d.RunFor(100 * time.Millisecond)
	}
}

func rehearseMoves(t *testing.T, seed uint64) int {
	d := newMovingDay(t, seed)
	epochs := func() int32 {
		return d.all[0].SeenBy(d.Broker()).PartitionEpoch + d.all[1].SeenBy(d.Broker()).PartitionEpoch
	}
	before := epochs()
	d.live()
	want(t, "the moves recorded", epochs()-before, 4)
	return d.Broker().Steps() - d.start
}

func (d *movingDay) checkAfterCrash() {
	for range 2 {
		d.Broker().Start()
		d.Verify()
		for _, p := range d.all {
			p.AwaitOneCopy(d.Broker())
		}
		d.write(100)
		d.Broker().PowerCut()
	}
}

func TestPowerCutAtEveryStepOfAMoveLeavesOneWholeCopy(t *testing.T) {
	everyStep(t, 1, rehearseMoves, func(t *testing.T, seed uint64, step int) {
		d := newMovingDay(t, seed)
		d.Broker().PowerCutAtStep(d.start + step)
		want(t, "the power was cut", d.UntilCrash(d.live), true)
		d.checkAfterCrash()
	})
}

func TestKillAtAnyStepOfAMoveLeavesOneWholeCopy(t *testing.T) {
	everyStep(t, sim.Thin(17), rehearseMoves, func(t *testing.T, seed uint64, step int) {
		d := newMovingDay(t, seed)
		d.Broker().KillAtStep(d.start + step)
		want(t, "the broker was killed", d.UntilCrash(d.live), true)
		d.checkAfterCrash()
	})
}

func TestEIOAtAnyStepOfAMoveLosesNothing(t *testing.T) {
	everyStep(t, sim.Thin(17), rehearseMoves, func(t *testing.T, seed uint64, step int) {
		d := newMovingDay(t, seed)
		b := d.Broker()
		eio := b.Inject(simio.Fault{Ops: simio.Changes, Skip: step - 1, Times: 1, Err: syscall.EIO})
		want(t, "the disk failed", d.Until(func() bool { return eio.Hits() > 0 }, d.live), true)
		d.RunFor(150 * time.Millisecond)
		b.BeginStop()
		_ = b.AwaitExit() // It may have an error to report, but it must not hang.
		b.PowerCut()
		d.checkAfterCrash()
	})
}

func TestAStopAtAnyStepOfAMoveIsClean(t *testing.T) {
	everyStep(t, sim.Thin(17), rehearseMoves, func(t *testing.T, seed uint64, step int) {
		d := newMovingDay(t, seed)
		want(t, "the step was reached", d.Until(func() bool { return d.Broker().Steps() >= d.start+step }, d.live), true)
		d.Broker().Stop()
		d.checkAfterCrash()
	})
}
