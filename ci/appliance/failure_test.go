package appliance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/ci/disk"
	"millrace/ci/node"
)

func TestReplicasOfAFailedDiskAreRebuiltOnTheOther(t *testing.T) {
	t.Parallel()
	c := startTrio(t, 2)
	m := c.Members[0]
	working, failing := c.disks[m.ID][0], c.disks[m.ID][1]
	spared, lost := held(t, working), held(t, failing)
	if len(spared) == 0 || len(lost) == 0 {
		t.Fatalf("the disks hold %v and %v", spared, lost)
	}
	failing.Fail()
	awaitOutput(t, m.Node, failing.DataDir()+" is offline")

	node.Await(t, "the replicas to be rebuilt", func() bool {
		whole := true
		for _, p := range c.Partitions("kept") {
			if slices.Contains(spared, p.Partition) && slices.Contains(p.OfflineReplicas, m.ID) {
				t.Fatalf("kept-%d went offline with a disk that it is not on", p.Partition)
			}
			whole = whole && len(p.ISR) == 3
		}
		return whole && len(held(t, working)) == partitions
	})
	for _, p := range spared {
		if strings.Contains(m.Output(), fmt.Sprintf(`anew" partition=kept-%d`, p)) {
			t.Errorf("kept-%d was copied for no reason", p)
		}
	}
	t.Log(c.clients.Finish(10))
}

func held(t *testing.T, d *disk.Disk) (indexes []int32) {
	for p := range int32(partitions) {
		if len(segments(t, d, fmt.Sprint("kept-", p))) > 0 {
			indexes = append(indexes, p)
		}
	}
	return indexes
}
