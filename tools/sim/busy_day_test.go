package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

const (
	busyJournal = 64 << 10
	busyBypass  = 3000
)

// busySettings make a few dozen batches exercise all of the storage engine.
var busySettings = sim.Settings{
	"journal.bytes":                   fmt.Sprint(busyJournal),
	"journal.bypass.bytes":            fmt.Sprint(busyBypass),
	"checkpoint.bytes":                "16KiB",
	"log.retention.check.interval.ms": "100",

	"metadata.log.max.record.bytes.between.snapshots": "300",
}

// A busyDay is a short life of a broker, from its very first start, in which
// everything that the storage engine can do happens.
type busyDay struct {
	*sim.Cluster
	producer  *sim.Producer
	consumers []*sim.Consumer
	all       []*sim.Partition

	orders, sized, aged, doomed *sim.Topic

	// afterRound sees a small and a large value that were just acknowledged.
	afterRound func(small, large string)
}

func newBusyDay(t *testing.T, seed uint64) *busyDay {
	c := sim.New(t, sim.Config{Seed: seed, Shards: 2, Settings: busySettings, Stopped: true})
	return &busyDay{Cluster: c, afterRound: func(_, _ string) {}}
}

func (d *busyDay) live() {
	d.Broker().Start()
	d.orders = d.create("orders", 3, nil)
	d.sized = d.create("sized", 1, sim.Settings{"retention.bytes": "4096"})
	d.aged = d.create("aged", 1, sim.Settings{"retention.ms": "150"})
	d.doomed = d.CreateTopic("doomed", 1)
	d.producer = d.NewProducer()
	d.consumers = []*sim.Consumer{d.NewConsumer(sim.ConsumerConfig{Session: true}, d.all...)}
	d.producer.Send(d.doomed.Partitions[0], d.Value(100))

	for round := range 12 {
		d.round(round)
		switch round {
		case 4, 9:
			p := d.orders.Partitions[round%3]
			_, _ = p.DeleteRecords(p.End() - 1) // The test checks that the start moved.
		case 6:
			d.doomed.Delete()
		}
	}
	d.RunFor(time.Second)
	d.Broker().Stop()
}

func (d *busyDay) create(name string, partitions int32, settings sim.Settings) *sim.Topic {
	topic := d.CreateTopic(name, partitions, tinySegments, settings)
	d.all = append(d.all, topic.Partitions...)
	return topic
}

// round pipelines journaled batches to every partition, around one that bypasses.
func (d *busyDay) round(n int) {
	d.sendToAll()
	large := d.Value(busyBypass)
	d.producer.Send(d.all[n%len(d.all)], large)
	for _, p := range d.all {
		d.producer.Send(p, d.Value(50))
	}
	d.producer.Flush()

	small := d.Value(50)
	d.all[1].Produce(sim.AcksOne, d.Value(50)) // On the other shard.
	d.all[0].Produce(sim.AcksOne, small)
	d.afterRound(small, large)
	d.RunFor(30 * time.Millisecond)
}

// checkAfterCrash restarts the broker, and checks it before and after the clients'
// retries land, and again after one more cut.
func (d *busyDay) checkAfterCrash() {
	d.Broker().Start()
	d.Verify()
	d.carryOn()
	cutAndRestart(d.Broker())
	d.Verify()
}

// carryOn writes to every partition, and waits until the clients are up to date.
func (d *busyDay) carryOn() {
	if d.producer == nil {
		d.producer = d.NewProducer()
		d.create("late", 1, nil)
	}
	d.sendToAll()
	d.producer.Flush()
	for _, consumer := range d.consumers {
		consumer.CatchUp()
	}
}

func (d *busyDay) sendToAll() {
	for _, p := range d.all {
		d.producer.Send(p, d.Values(2, 200)...)
	}
}

// sweep tells a story about a fresh day for every stride-th step of that day.
func sweep(t *testing.T, stride int, story func(t *testing.T, d *busyDay, step int)) {
	everyStep(t, stride, rehearse, func(t *testing.T, seed uint64, step int) { story(t, newBusyDay(t, seed), step) })
}

// everyStep tells a story for every stride-th of the steps that a rehearsal counts.
func everyStep(t *testing.T, stride int, rehearse func(*testing.T, uint64) int, story func(t *testing.T, seed uint64, step int)) {
	stride *= sim.Stride
	sim.FewSeeds(t, func(t *testing.T, seed uint64) {
		steps := rehearse(t, seed)
		t.Logf("the day has %d steps", steps)
		for step := 1 + int(seed)%stride; step <= steps && !t.Failed(); step += stride {
			t.Run(fmt.Sprint("step=", step), func(t *testing.T) { story(t, seed, step) })
		}
	})
}

// wantAllHappened checks that a rehearsal did all that it is meant to.
func wantAllHappened(t *testing.T, events map[string]bool) {
	t.Helper()
	for what, happened := range events {
		if !happened {
			t.Errorf("the scenario never %s", what)
		}
	}
}

// rehearse lives the day without a cut, checks that it does all it is meant to,
// and returns its number of steps.
func rehearse(t *testing.T, seed uint64) int {
	d := newBusyDay(t, seed)
	b := d.Broker()
	count := func(ops simio.DiskOp, path string) *simio.Fault { return b.Inject(simio.Fault{Ops: ops, Path: path}) }
	rolls, deletions := count(simio.Create, "-0001.log"), count(simio.Remove, ".log")
	checkpoints, snapshots := count(simio.Rename, "/shard-"), count(simio.Rename, "/metadata/")
	commits := []*simio.Fault{count(simio.Sync, "journals/shard-0"), count(simio.Sync, "journals/shard-1")}
	journaled, bypassed := 0, 0
	d.afterRound = func(small, large string) {
		journals := fmt.Sprint(b.Contents("/journals/"))
		journaled += strings.Count(journals, small)
		bypassed += 1 - strings.Count(journals, large)
	}
	d.live()
	steps := b.Steps()

	b.Start()
	wantAllHappened(t, map[string]bool{
		"rolled every partition":    rolls.Hits() >= len(d.all),
		"deleted segments":          deletions.Hits() >= 5,
		"took checkpoints":          checkpoints.Hits() >= 10,
		"snapshotted its metadata":  snapshots.Hits() >= 2,
		"wrapped both journals":     min(commits[0].Hits(), commits[1].Hits()) > busyJournal/netio.BlockSize,
		"journaled small batches":   journaled >= 10,
		"bypassed with large ones":  bypassed == 12,
		"applied retention by size": d.sized.Partitions[0].Start() > 0,
		"applied retention by time": d.aged.Partitions[0].Start() > 0,
		"applied DeleteRecords":     d.orders.Partitions[0].Start() > 0 && d.orders.Partitions[1].Start() > 0,
		"removed the deleted topic": len(b.Files("doomed")) == 0,
		"served the consumer":       d.consumers[0].Read > 100,
	})
	d.Verify()
	return steps
}
