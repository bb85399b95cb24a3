package powercut

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"millrace/ci/disk"
	"millrace/ci/load"
	"millrace/ci/node"
)

var cuts = flag.Int("cuts", 20, "power cuts on each filesystem")

func TestPowerCutsLoseNoAcknowledgedRecord(t *testing.T) {
	for _, filesystem := range disk.Filesystems {
		t.Run(filesystem, func(t *testing.T) {
			d := disk.New(t, filesystem, 8<<30)
			n := node.Start(t, broker(d, 0))
			ledger := load.NewLedger(n, load.Mixed...)
			for cut := 1; cut <= *cuts; cut++ {
				run := ledger.Start(t, n)
				run.AwaitAcks(minAcks + rand.Int64N(minAcks))
				if cut%4 == 3 {
					// Recovery finds bytes that are only in the cache. Once a consumer
					// has seen them, they must outlast the cut too.
					n.Kill()
					run.Abandon()
					n = node.Start(t, broker(d, cut+1))
					ledger.Verify(t, n)
				}
				cutPowerUnder(d, n, run)
				n = node.Start(t, broker(d, cut))
				ledger.Verify(t, n)
				t.Logf("cut %d: all of %d acknowledged records are there", cut, run.Acks())
			}
			if !ledger.Trimmed() {
				t.Error("retention never dropped a segment")
			}
			n.Stop()
		})
	}
}

// minAcks records are about 10 MB: several rolls and checkpoints.
const minAcks = 7000

// broker is the configuration of the nth start. The shard count changes each
// time, and every fifth start does without the ring.
func broker(d *disk.Disk, nth int) node.Config {
	shards, backend := []int{4, 2, 1, 3}[nth%4], "uring"
	if nth%5 == 4 {
		backend = "portable"
	}
	return node.Config{
		DataDir: d.DataDir(),
		Args:    slices.Concat(load.BrokerArgs, []string{"--shards", strconv.Itoa(shards), "--io", backend}),
	}
}

func cutPowerUnder(d *disk.Disk, n *node.Node, run *load.Run) {
	d.CutPower()
	// Whatever the broker acknowledges from a dead disk is held against it too.
	time.Sleep(rand.N(50 * time.Millisecond))
	n.Kill()
	run.Abandon()
	d.Remount()
}
