package powercut

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/disk"
	"millrace/ci/load"
	"millrace/ci/node"
)

func TestFullDiskRefusesProducesAndRecoversAlone(t *testing.T) {
	// mkfs.xfs makes nothing below 300 MiB.
	for filesystem, size := range map[string]int64{"ext4": 256 << 20, "xfs": 300 << 20} {
		t.Run(filesystem, func(t *testing.T) {
			cfg := node.Config{DataDir: disk.New(t, filesystem, size).DataDir(), Args: []string{"--shards", "2"}}
			n := node.Start(t, cfg)
			ledger := load.NewLedger(n, load.Topic{Name: "kept", Partitions: 4})
			n.CreateTopic("ballast", 1)
			run := ledger.Start(t, n)
			run.AwaitAcks(2000)
			run.Finish()

			stored := fill(t, n, size)
			t.Logf("refused after %d MiB", stored*ballastBytes>>20)
			if stored*ballastBytes < size/4 {
				t.Fatal("that is far from full")
			}
			ledger.Verify(t, n)
			n.Stop()

			n = node.Start(t, cfg)
			ledger.Verify(t, n)
			stored += fill(t, n, size)
			deleteBallast(t, n, stored)
			run = ledger.Start(t, n)
			run.AwaitAcks(10_000)
			run.Finish()
			ledger.Verify(t, n)
			n.Stop()
		})
	}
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
