package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/engine"
	"millrace/replication"
)

// handleAlterReplicaLogDirs moves nothing: it agrees if a replica is where it is wanted.
// The file that kafka-reassign-partitions offers for undoing a move asks no more.
func handleAlterReplicaLogDirs(c *call, req *kmsg.AlterReplicaLogDirsRequest) {
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	s, denied := c.scatter(resp), c.deny(kmsg.ACLOperationAlter, access.Cluster)
	s.noReplica = kerr.ReplicaNotAvailable // The tool waits on this for a reassignment to bring one.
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
					s.visit(t.Topic, p, &out.ErrorCode, checkIsIn(dir))
				}
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	s.finish()
}

// dirAt returns the data directory that DescribeLogDirs shows with a path, or nil.
func (n *Node) dirAt(path string) *engine.Dir {
	if i := slices.Index(n.dirPaths, path); i >= 0 {
		return n.storage.Dirs()[i]
	}
	return nil
}

func checkIsIn(dir *engine.Dir) replicaStep {
	return func(r *replication.Replica, done func(*kerr.Error)) {
		switch {
		case dir.Err() != nil:
			done(kerr.KafkaStorageError)
		case r.Usage().Dir != dir:
			done(kerr.PolicyViolation)
		default:
			done(nil)
		}
	}
}
