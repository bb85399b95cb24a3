package chaos

import (
	"fmt"
	"slices"
	"testing"

	"millrace/ci/disk"
	"millrace/ci/load"
	"millrace/ci/node"
	"millrace/ci/traffic"
)

// Topics are what the traffic under a Nemesis must have.
var Topics = []traffic.Topic{
	{Name: "kept", Partitions: 4, Replicas: 3},
	{Name: "trimmed", Partitions: 2, Replicas: 3, RetentionBytes: 64 << 10},
	moved,
}

// moved is the topic that reassignments change.
var moved = traffic.Topic{Name: "moved", Partitions: 2, Replicas: 2}

// A World is what the faults act on.
type World struct {
	Cluster *node.Cluster

	t       *testing.T
	network *network
	disks   []*disk.Disk // In the members' order.
	args    []string
	// prefix begins the names of the traffic that is under way.
	prefix string
}

// NewWorld starts three nodes, which are secured unless realm is nil. They get args at every start.
func NewWorld(t *testing.T, realm *node.Realm, args ...string) *World {
	w := &World{t: t, network: newNetwork(t), args: args}
	var configs []node.Config
	for id := int32(1); id <= 3; id++ {
		d := disk.New(t, "ext4", 16<<30)
		w.disks = append(w.disks, d)
		w.network.attach(id)
		configs = append(configs, node.Config{
			DataDir: d.DataDir(), Host: host(id), Realm: realm, Command: append(w.network.enter(id), *node.Binary), Args: w.brokerArgs(int(id)),
		})
	}
	w.Cluster = node.NewCluster(t, configs...)
	w.Cluster.Start()
	return w
}

// brokerArgs make a light load reach checkpoints, retention, compaction and snapshots of
// the metadata. The variant chooses the shard count and the backend.
func (w *World) brokerArgs(variant int) []string {
	backend := "uring"
	if variant%5 == 4 {
		backend = "portable"
	}
	return slices.Concat(load.BrokerArgs, []string{
		"--shards", fmt.Sprint(1 + variant%2), "--io", backend, "--memory", "256MiB",
		"--set", "log.retention.check.interval.ms=500",
		"--set", "checkpoint.bytes=1MiB",
		"--set", "metadata.log.max.record.bytes.between.snapshots=16KiB",
		"--set", "offsets.topic.num.partitions=6",
		"--set", "offsets.topic.segment.bytes=1MiB",
		"--set", "transaction.state.log.num.partitions=6",
		"--set", "transaction.state.log.segment.bytes=1MiB",
	}, w.args)
}
