package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func TestOneEIOEndsAllAcknowledgements(t *testing.T) {
	for name, fault := range map[string]simio.Fault{
		"journal commit":     {Ops: simio.Sync, Path: "/journals/"},
		"segment write":      {Ops: simio.Write, Path: ".log"},
		"segment sync":       {Ops: simio.Sync, Path: ".log"},
		"segment flush":      {Ops: simio.Flush},
		"segment name":       {Ops: simio.SyncDir, Path: "/logs/"},
		"preallocation":      {Ops: simio.Allocate, Path: "/logs/"},
		"checkpoint sync":    {Ops: simio.Sync, Path: "/checkpoints/"},
		"checkpoint rename":  {Ops: simio.Rename, Path: "/checkpoints/"},
		"checkpoint syncdir": {Ops: simio.SyncDir, Path: "/checkpoints/"},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Seeds(t, 6, func(t *testing.T, seed uint64) { failOnce(t, seed, fault) })
		})
	}
}

func failOnce(t *testing.T, seed uint64, fault simio.Fault) {
	settings, segmentBytes := busySettings, "16384"
	if fault.Ops == simio.Flush { // Only a long run of journaled batches is flushed.
		settings, segmentBytes = sim.Settings{"journal.bytes": "16MiB"}, "16777216"
	}
	c := sim.New(t, sim.Config{Seed: seed, Settings: settings})
	b, partitions := c.Broker(), c.CreateTopic("orders", 4, sim.Settings{"internal.segment.bytes": segmentBytes}).Partitions
	producer := c.NewProducer()
	c.NewConsumer(sim.ConsumerConfig{}, partitions...)
	c.RunFor(100 * time.Millisecond) // The replicas get recorded, in a file that is a ".log" too.
	fault.Err, fault.Skip, fault.Times = syscall.EIO, c.Rand().IntN(4), 1
	eio := b.Inject(fault)
	for i := 0; eio.Hits() == 0; i++ {
		want(t, "the fault is never met", i > 1000, false)
		producer.Send(partitions[i%4], c.Value(pick(c.Rand(), 100, 1000, busyBypass)))
		c.RunFor(time.Millisecond)
	}

	c.RunUntil("the broker to notice", func() bool { return b.Ready() != nil })
	for _, p := range partitions {
		wantErr(t, "a produce after the failure", produceErr(p, c.Value(10)), kerr.KafkaStorageError)
	}
	want(t, "the operator is told", c.Logged("is offline"), true)

	// After a kill the cache still shows bytes that the disk never got.
	b.Kill()
	if seed%2 == 0 {
		b.PowerCut()
	}
	b.Start()
	producer.Flush()
	c.Verify()
	cutAndRestart(b)
	c.Verify()
}

func TestFailedDirectoryLeavesTheOtherServing(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 2, Shards: 1})
	partitions := c.CreateTopic("orders", 4).Partitions
	for _, p := range partitions {
		p.Produce(sim.AcksAll, "before")
	}
	c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "/disk2/", Err: syscall.EIO, Times: 1})
	refused := 0
	for _, p := range partitions {
		if err := produceErr(p, "after"); strings.HasPrefix(p.Segments()[0], "/disk2/") {
			wantErr(t, "the failed directory", err, kerr.KafkaStorageError)
			refused++
		} else {
			p.WantOnEveryReplica("before", "after")
		}
	}
	want(t, "partitions in the failed directory", refused, 2)
}

func TestMetadataEIOAcknowledgesNoLaterTopic(t *testing.T) {
	c := sim.New(t, sim.Config{})
	c.CreatePartition("before").Produce(sim.AcksAll, "a")
	c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "/metadata/", Err: syscall.EIO, Times: 1})
	for _, name := range []string{"first", "second"} {
		var err error
		if closed := c.Catch(func() { _, err = c.TryCreateTopic(name, 1) }); closed == "" && err == nil {
			t.Fatalf("topic %s was acknowledged after a failed sync", name)
		}
	}
	cutAndRestart(c.Broker())
	c.Verify()
}

func TestNothingIsAcknowledgedOrServedBeforeItsSync(t *testing.T) {
	for _, size := range []int{10, busyBypass} {
		c := sim.New(t, sim.Config{Settings: busySettings})
		p := c.CreatePartition("orders")
		p.Produce(sim.AcksAll, "a")
		stall := c.Broker().Inject(simio.Fault{Ops: simio.Sync, Stall: true})
		value := c.Value(size)
		call := c.Broker().Dial().Start(p.ProduceRequest(sim.AcksOne, p.Encode(sim.Batch{Values: []string{value}})))
		c.RunFor(5 * time.Second)
		want(t, "acknowledged while the sync stalls", call.Done, false)
		p.WantOnEveryReplica("a")

		stall.Lift()
		c.Await(call)
		p.WantOnEveryReplica("a", value)
	}
}

// fillDisk produces until the broker refuses.
func fillDisk(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	for range 1000 {
		if err := produceErr(p, c.Value(4000)); err != nil {
			wantErr(t, "a produce to a full disk", err, kerr.KafkaStorageError)
			return
		}
	}
	t.Fatal("the disk never filled")
}

func awaitSpace(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	for try := 0; errors.Is(produceErr(p, c.Value(4000)), kerr.KafkaStorageError); try++ {
		want(t, "still refusing after ten seconds", try == 100, false)
		c.RunFor(100 * time.Millisecond)
	}
	fill(c, p, 20, 4000)
}

func TestFullDiskRefusesProducesAndRecoversAlone(t *testing.T) {
	for _, ending := range endings {
		for _, lastByte := range []bool{false, true} {
			t.Run(fmt.Sprint(ending.name, " lastByte=", lastByte), func(t *testing.T) {
				sim.Seeds(t, 2, func(t *testing.T, seed uint64) { fullDisk(t, seed, ending, lastByte) })
			})
		}
	}
}

// With lastByte, another program takes the margin that the broker leaves.
func fullDisk(t *testing.T, seed uint64, ending ending, lastByte bool) {
	c := sim.New(t, sim.Config{Seed: seed, Settings: sim.Settings{"disk.reserve.bytes": "128KiB"}})
	b, segments := c.Broker(), sim.Settings{"internal.segment.bytes": "65536"}
	hog, kept := c.CreatePartition("hog", segments), c.CreatePartition("kept", segments)
	b.LeaveFree(1 << 20)
	fill(c, kept, 5, 100)
	fillDisk(t, c, hog)
	fillDisk(t, c, kept)
	if lastByte {
		b.LeaveFree(0)
	}
	c.Verify()

	ending.restart(b)
	c.Verify()
	hog.Topic().Delete()
	awaitSpace(t, c, kept)
	cutAndRestart(b)
	c.Verify()
}

func TestDeleteRecordsFreesAFullDisk(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"internal.segment.bytes": "65536"})
	c.Broker().LeaveFree(1 << 20)
	fillDisk(t, c, p)
	c.Broker().LeaveFree(0)
	_, err := p.DeleteRecords(p.End() - 1)
	wantErr(t, "DeleteRecords on a full disk", err, nil)
	awaitSpace(t, c, p)
	c.Verify()
}

func TestRetentionFreesAFullDisk(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"log.retention.check.interval.ms": "1000"}})
	p := c.CreatePartition("orders", sim.Settings{"internal.segment.bytes": "65536", "retention.ms": "5000"})
	c.Broker().LeaveFree(1 << 20)
	fillDisk(t, c, p)
	c.Broker().LeaveFree(0)
	awaitSpace(t, c, p)
	c.Verify()
}
