package powercut

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"millrace/ci/disk"
	"millrace/ci/node"
	"millrace/ci/traffic"
)

func TestPowerCutsOfAWholeClusterLoseNoAcknowledgedRecord(t *testing.T) {
	var disks []*disk.Disk
	var configs []node.Config
	for i := range 3 {
		disks = append(disks, disk.New(t, disk.Filesystems[i%len(disk.Filesystems)], 8<<30))
		configs = append(configs, broker(disks[i], 0))
	}
	c := node.NewCluster(t, configs...)
	c.Start()
	clients := traffic.Start(t, c, traffic.Config{
		Topics:    []traffic.Topic{{Name: "kept", Partitions: 6, Replicas: 3}, {Name: "trimmed", Partitions: 2, Replicas: 3, RetentionBytes: 1 << 20}},
		Producers: slices.Repeat([]traffic.Client{traffic.FranzGo}, 4),
		Interval:  4 * time.Millisecond,
	})
	for cut := 1; cut <= *cuts; cut++ {
		time.Sleep(rand.N(time.Second))
		disk.CutPowerUnder(c.Members, disks)
		for i, m := range c.Members {
			disks[i].Remount()
			m.Config.Args = broker(disks[i], cut+i).Args
		}
		c.Start()
		clients.AwaitProgress()
	}
	t.Logf("after %d cuts:\n%s", *cuts, clients.Finish(*cuts))
	c.Stop()
}
