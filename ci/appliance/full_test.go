package appliance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/disk"
	"millrace/ci/load"
	"millrace/ci/node"
)

// A site is one node on a small disk, with records that it must keep and a topic to fill it with.
type site struct {
	*node.Node
	t      *testing.T
	disk   *disk.Disk
	ledger *load.Ledger
}

func startSite(t *testing.T, filesystem string) *site {
	s := &site{t: t, disk: newDisk(t, filesystem)}
	s.start(2)
	s.ledger = load.NewLedger(s.Node, load.Topic{Name: "kept", Partitions: 4})
	s.CreateTopic("ballast", 1, "segment.bytes=4194304")
	s.work()
	return s
}

func (s *site) start(shards int) {
	s.Node = node.Start(s.t, node.Config{DataDir: s.disk.DataDir(), Args: []string{"--shards", fmt.Sprint(shards), "--set", "group.initial.rebalance.delay.ms=0"}})
}

func (s *site) work() {
	run := s.ledger.Start(s.t, s.Node)
	run.AwaitAcks(3000)
	run.Finish()
	s.ledger.Verify(s.t, s.Node)
}

func TestDiskThatProducersFillServesGroupsAndResumesAfterADeletion(t *testing.T) {
	t.Parallel()
	for filesystem, size := range smallest {
		t.Run(filesystem, func(t *testing.T) {
			s := startSite(t, filesystem)
			stored := fill(t, s.Node, size)
			t.Logf("refused after %d MiB", stored*ballastBytes>>20)
			if stored*ballastBytes < size/4 {
				t.Fatal("that is far from full")
			}
			s.ledger.Verify(t, s.Node)
			s.consumeInANewGroup()
			s.Stop()

			s.start(2)
			s.ledger.Verify(t, s.Node)
			stored += fill(t, s.Node, size)
			deleteBallast(t, s.Node, stored)
			s.work()
			s.Stop()
		})
	}
}

func (s *site) consumeInANewGroup() {
	client := s.Client(kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("kept"), kgo.DisableAutoCommit())
	defer client.Close()
	ctx := node.Context(s.t)
	node.Check(s.t, client.PollFetches(ctx).Err())
	node.Check(s.t, client.CommitUncommittedOffsets(ctx))
}

func TestDiskThatAnotherProgramFillsRestartsDeletesAndResumes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		filesystem string
		exhaust    func(*disk.Disk)
	}{"ext4": {"ext4", (*disk.Disk).Fill}, "xfs": {"xfs", (*disk.Disk).Fill}, "inodes": {"ext4", (*disk.Disk).UseUpInodes}} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, c.filesystem)
			run := s.ledger.Start(t, s.Node)
			run.AwaitAcks(1000)
			c.exhaust(s.disk)
			awaitOutput(t, s.Node, "disk full")
			s.Kill()
			run.Abandon()

			c.exhaust(s.disk)
			s.start(3)
			c.exhaust(s.disk)
			s.ledger.Verify(t, s.Node)
			deleteBallast(t, s.Node, fill(t, s.Node, smallest[c.filesystem]))
			s.disk.Clear()
			s.work()
			s.Stop()
		})
	}
}

func TestClusterWritesOnWithoutItsFullNode(t *testing.T) {
	t.Parallel()
	c := startTrio(t, 1)
	m := c.Member(c.Partitions("kept")[0].Leader) // It follows other partitions.
	d := c.disks[m.ID][0]
	d.Fill()
	c.Eventually("the full node to stand aside", func(context.Context) error {
		for _, p := range c.Partitions("kept") {
			if slices.Contains(p.ISR, m.ID) {
				return fmt.Errorf("kept-%d has %v in sync", p.Partition, p.ISR)
			}
		}
		return nil
	})
	c.clients.AwaitProgress()
	d.Clear()
	c.finish(t)
}

const ballastBytes = 512 << 10

// fill produces until the broker refuses, and returns how many records it took.
func fill(t *testing.T, n *node.Node, diskSize int64) int64 {
	producer := n.Client(kgo.DisableIdempotentWrite(), kgo.RecordRetries(0), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer producer.Close()
	ctx, value := node.Context(t), make([]byte, ballastBytes)
	for stored := range diskSize / ballastBytes {
		err := producer.ProduceSync(ctx, &kgo.Record{Topic: "ballast", Value: value}).FirstErr()
		if errors.Is(err, kerr.KafkaStorageError) {
			return stored
		}
		node.Check(t, err)
	}
	t.Fatal("the broker acknowledged more than the disk holds")
	return 0
}

func deleteBallast(t *testing.T, n *node.Node, stored int64) {
	client := n.Client()
	defer client.Close()
	admin, ctx := kadm.NewClient(client), node.Context(t)
	ends, err := admin.ListEndOffsets(ctx, "ballast")
	node.Check(t, errors.Join(err, ends.Error()))
	if end := ends["ballast"][0].Offset; end != stored {
		t.Fatalf("the log holds %d records, and %d were acknowledged", end, stored)
	}
	_, err = admin.DeleteTopic(ctx, "ballast")
	node.Check(t, err)
}
