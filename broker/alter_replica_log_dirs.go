package broker

import (
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/engine"
)

// handleAlterReplicaLogDirs begins moves between the node's directories, and does not wait
// for them (KIP-113). Asking for the directory that a replica is in calls its move off.
func handleAlterReplicaLogDirs(c *call, req *kmsg.AlterReplicaLogDirsRequest) {
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	s, denied := c.scatter(resp), c.deny(kmsg.ACLOperationAlter, access.Cluster)
	for _, d := range req.Dirs {
		dir := c.node.dirAt(d.Dir)
		for _, t := range d.Topics {
			topic := kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.AlterReplicaLogDirsResponseTopicPartition, len(t.Partitions))}
			for i, p := range t.Partitions {
				out := &topic.Partitions[i]
				switch out.Partition = p; {
				case denied != nil:
					out.ErrorCode = denied.Code
				case dir == nil:
					out.ErrorCode = kerr.LogDirNotFound.Code
				default:
					s.visitShard(t.Topic, p, &out.ErrorCode, relocateTo(dir))
				}
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	s.finish()
}

// dirAt returns the data directory that DescribeLogDirs shows with a path, or nil.
func (n *Node) dirAt(path string) *engine.Dir {
	if i := slices.Index(n.dirPaths, filepath.Clean(path)); i >= 0 {
		return n.storage.Dirs()[i]
	}
	return nil
}

func relocateTo(dir *engine.Dir) shardStep {
	return func(s *shard, id engine.LogID, done func(*kerr.Error)) {
		switch r := s.replicas.Replica(id); {
		case s.topics.partition(id) == nil:
			done(kerr.UnknownTopicOrPartition)
		case s.topics.image.Format() < metadata.SecureFormat && r != nil && r.Usage().Dir != dir:
			done(kerr.UnsupportedVersion) // An older binary could not read the record.
		default:
			done(s.replicas.Relocate(id, dir))
		}
	}
}
