package sim_test

import (
	"testing"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

var roomyJournal = sim.Settings{"journal.bytes": "16MiB"}

func TestJournaledRecordsAreAcknowledgedAndReadBeforeTheirSegmentIsWritten(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: roomyJournal})
	b, p := c.Broker(), c.CreatePartition("orders")
	stall := b.Inject(simio.Fault{Ops: simio.Write | simio.Read, Path: "/logs/", Stall: true})
	values := fill(c, p, 5, 1000)
	want(t, "records read from memory", len(p.Fetch(2).Records), 3)
	b.PowerCut()
	stall.Lift()
	b.Start()
	p.WantOnEveryReplica(values...)
}

func TestOneFetchJoinsTheFileAndTheTail(t *testing.T) {
	for name, size := range map[string]int{"copied": 1000, "by sendfile": 30_000} {
		t.Run(name, func(t *testing.T) {
			c := sim.New(t, sim.Config{Settings: roomyJournal})
			p := c.CreatePartition("orders")
			fill(c, p, 3, size)
			c.RunFor(2 * time.Minute) // A checkpoint writes those.
			fill(c, p, 2, size)
			want(t, "in the file", len(c.Broker().ReadFile(p.Segments()[0]))/size, 3)
			want(t, "records in one fetch", len(p.Fetch(1).Records), 4)
		})
	}
}

func TestFullCommitBufferHoldsProducersUntilSegmentsAreWritten(t *testing.T) {
	sim.Seeds(t, 5, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Shards: 1, Memory: 2 << 20, Settings: roomyJournal}) // A buffer of 256 KiB.
		partitions, producer := c.CreateTopic("orders", 20).Partitions, c.NewProducer()
		consumer := c.NewConsumer(sim.ConsumerConfig{Session: true}, partitions...)
		for _, p := range partitions {
			p.Produce(sim.AcksAll, "so that it has a segment")
		}
		stall := c.Broker().Inject(simio.Fault{Ops: simio.Write, Path: "/logs/", Stall: true})
		for i := range 600 {
			producer.Send(partitions[i%20], c.Value(2000))
		}
		c.RunFor(5 * time.Second)
		want(t, "some were taken and the rest wait", producer.Pending() > 400 && producer.Pending() < 600, true)
		stall.Lift()
		producer.Flush()
		consumer.CatchUp()
		cutAndRestart(c.Broker())
		c.Verify()
	})
}

func TestWritebackSpreadsTheWorkOfACheckpoint(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: roomyJournal})
	b, p := c.Broker(), c.CreatePartition("orders")
	flushes := b.Inject(simio.Fault{Ops: simio.Flush, Delay: time.Microsecond})
	syncs := b.Inject(simio.Fault{Ops: simio.Sync, Path: "/logs/", Delay: time.Microsecond})
	fill(c, p, 100, 30_000)
	want(t, "it flushed as it went", flushes.Hits() >= 8, true)
	want(t, "syncs of the segment", syncs.Hits(), 0)
}

func TestNewJournalIsWrittenAheadOfItsCommits(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Shards: 1, Settings: sim.Settings{"journal.bytes": "4MiB"}, Stopped: true})
		b := c.Broker()
		// The first write is the file's head. The second is the fill's first, which lags for long.
		slow := b.Inject(simio.Fault{Ops: simio.Write, Path: "/journals/", Skip: 1, Times: 1, Stall: true})
		b.Start()
		p := c.CreatePartition("orders")
		values := fill(c, p, 100, 20_000) // Twice what the head holds.
		want(t, "the fill was held up", slow.Hits(), 1)
		slow.Lift()
		c.RunFor(time.Second)
		values = append(values, fill(c, p, 5, 20_000)...)
		cutAndRestart(b)
		p.WantOnEveryReplica(values...)
	})
}
