package sim_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func TestJournaledRecordsOutliveTheirMissingSegment(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p := c.Broker(), c.CreatePartition("orders")
	values := fill(c, p, 2, 100)
	endings[0].restart(b)
	segment := p.Segments()[0]
	backup := b.ReadFile(segment)
	values = append(values, fill(c, p, 3, 100)...)
	b.PowerCut()
	b.RemoveFile(segment)

	for _, ending := range endings {
		b.Start()
		wantOffline(t, c, p)
		ending.end(b)
	}
	b.WriteFile(segment, backup)
	b.Start()
	p.WantOnEveryReplica(values...)
	want(t, "files left over", len(b.Files(".unplaced")), 0)
}

func TestUnreadableSegmentTakesOnlyItsPartitionOffline(t *testing.T) {
	for name, size := range map[string]int{"copied": 100, "by sendfile": 100_000} {
		for _, seek := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				c := sim.New(t, sim.Config{Shards: 1})
				b, partitions := c.Broker(), c.CreateTopic("orders", 2).Partitions
				hurt, other := partitions[0], partitions[1]
				fill(c, hurt, 1, size)
				c.RunFor(2 * time.Minute) // A checkpoint takes it from memory to its file.
				if seek {
					endings[0].restart(b)
				}
				fault := b.Inject(simio.Fault{Ops: simio.Read, Path: hurt.Segments()[0], Err: syscall.EIO})
				first := b.Dial().Start(sim.FetchRequest(hurt.At(0)))
				c.RunUntil("the fetch to end", func() bool { return first.Done })
				wantOffline(t, c, hurt)
				other.Produce(sim.AcksAll, "a")
				fault.Lift()
				endings[0].restart(b)
				c.Verify()
			})
		}
	}
}

func TestBatchCannotOvertakeOneThatAFullDiskPostponed(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p, id := c.Broker(), c.CreatePartition("orders"), c.NewProducerID()
	p.Produce(sim.AcksAll, "first")
	b.LeaveFree(64 << 10)
	large := from(id, 0, 0, c.Value(500_000))
	wantRefused(t, p, large, kerr.KafkaStorageError)
	wantRefused(t, p, from(id, 0, 1, "small"), kerr.KafkaStorageError) // The gap is not the producer's fault.
	b.LeaveFree(64 << 20)
	wantStored(t, p, large, 1)
	wantStored(t, p, from(id, 0, 1, "small"), 2)
}

func TestReserveIsNotTakenTwiceAfterARestart(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"disk.reserve.bytes": "4MiB"}})
	b, p := c.Broker(), c.CreatePartition("orders")
	b.Stop()
	b.LeaveFree(3 << 20) // More than the margin, and less than another reserve.
	b.Start()
	p.Produce(sim.AcksAll, "a")
	c.Verify()
}

func TestJournalThatFillsDuringACheckpointIsFreed(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Settings: sim.Settings{"journal.bytes": "64KiB"}})
	b, p := c.Broker(), c.CreatePartition("orders")
	fill(c, p, 1, 100)
	endings[0].restart(b)
	slow := b.Inject(simio.Fault{Ops: simio.Rename, Path: "checkpoints", Stall: true})
	c.CreatePartition("other")
	fill(c, p, 30, 100)
	slow.Lift()
	c.RunFor(time.Second)

	journaled := b.Inject(simio.Fault{Ops: simio.Write, Path: "journals", Delay: time.Microsecond})
	fill(c, p, 1, 100)
	want(t, "the journal is in use again", journaled.Hits() > 0, true)
}
