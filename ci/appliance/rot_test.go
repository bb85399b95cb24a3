package appliance

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/ci/load"
	"millrace/ci/node"
)

var scrubbing = []string{"--set", "log.scrubber.interval.ms=500", "--set", "checkpoint.interval.ms=300"}

func TestRotOnALeaderAndOnAFollowerIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	const size = 16 << 10
	c := startTrio(t, 1, scrubbing...)
	states := c.Partitions("kept")
	follower := slices.DeleteFunc(states[1].Replicas, func(id int32) bool { return id == states[1].Leader || id == states[0].Leader })[0]
	victims := []int32{states[0].Leader, follower} // Of partitions 0 and 1.
	for p, id := range victims {
		d := c.disks[id][0]
		d.Rot(awaitOldest(t, d, fmt.Sprint("kept-", p), size), size/2)
	}
	for p, id := range victims {
		awaitOutput(t, c.Member(id).Node, fmt.Sprintf("kept-%d is damaged", p))
		awaitOutput(t, c.Member(id).Node, fmt.Sprintf(`to copy it anew" partition=kept-%d`, p))
	}
	c.finish(t)

	var first [2][]byte
	for id, disks := range c.disks {
		disks[0].Remount() // What is read now is from the device.
		for p := range victims {
			var all []byte
			for _, path := range segments(t, disks[0], fmt.Sprint("kept-", p)) {
				data, err := os.ReadFile(path)
				node.Check(t, err)
				all = append(all, data...)
			}
			if first[p] == nil {
				first[p] = all
			}
			if len(all) < size || !bytes.Equal(all, first[p]) {
				t.Errorf("node %d's %d bytes of kept-%d differ from another's %d", id, len(all), p, len(first[p]))
			}
		}
	}
}

func TestRotInAnOnlyCopyCostsOneBatch(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "xfs")
	n := node.Start(t, node.Config{DataDir: d.DataDir(), Args: scrubbing})
	ledger := load.NewLedger(n, load.Topic{Name: "kept", Partitions: 2})
	run := ledger.Start(t, n)
	n.CreateTopic("hurt", 1)
	client := n.Client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxVersions(kversion.V2_4_0()))
	defer client.Close()
	ctx := node.Context(t)
	produce := func() {
		node.Check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "hurt", Value: make([]byte, 10_000)}).FirstErr())
	}
	wantFetch := func(offset int64, want *kerr.Error) {
		t.Helper()
		resp, err := node.FetchRequest("hurt", 0, offset, 1<<20).RequestWith(ctx, client)
		node.Check(t, err)
		got := resp.Topics[0].Partitions[0]
		if kerr.TypedErrorForCode(got.ErrorCode) != want || want == nil && len(got.RecordBatches) < 10_000 {
			t.Fatalf("a fetch at offset %d got error %d and %d bytes, want %v", offset, got.ErrorCode, len(got.RecordBatches), want)
		}
	}
	for range 3 {
		produce()
	}
	run.AwaitAcks(1000)
	run.Finish()

	d.Rot(awaitOldest(t, d, "hurt-0", 30_000), 15_000)
	for range 2 {
		awaitOutput(t, n, "hurt-0 is damaged: bad checksum")
		awaitOutput(t, n, "millrace inspect")
		wantFetch(0, nil)
		wantFetch(1, kerr.KafkaStorageError)
		wantFetch(2, nil)
		produce()
		n.Stop()
		n = n.Restart()
	}
	deleted, err := kadm.NewClient(client).DeleteRecords(ctx, kadm.Offsets{"hurt": {0: {Topic: "hurt", At: 2}}})
	node.Check(t, err)
	node.Check(t, deleted.Error())
	wantFetch(4, nil)
	ledger.Verify(t, n)
	n.Stop()
}
