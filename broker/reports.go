package broker

import (
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/replication"
)

// reports is a shard's replication.Controller. What its replicas say in one turn
// leaves together, and so costs the quorum one entry.
type reports struct {
	shard   *shard
	records []metadata.Record
	sending netio.Task
}

func (r *reports) init(s *shard) { r.shard, r.sending.Run = s, r.send }

func (r *reports) AlterISR(change replication.ISRChange) {
	isr := make([]metadata.Member, len(change.ISR))
	for i, m := range change.ISR {
		isr[i] = metadata.Member{ID: m.Node, Epoch: m.BrokerEpoch, Since: m.Since}
	}
	r.add(&metadata.AlterISR{
		Topic: change.ID.Topic, Partition: change.ID.Partition, Leader: r.shard.node.cfg.NodeID,
		LeaderEpoch: int32(change.LeaderEpoch), PartitionEpoch: change.PartitionEpoch, ISR: isr, Resign: change.Resign,
	})
}

var replicaStates = map[replication.State]metadata.ReplicaState{
	replication.Present: metadata.ReplicaPresent, replication.Lost: metadata.ReplicaLost, replication.Forget: metadata.ReplicaForget,
}

func (r *reports) Report(report replication.Report) {
	if report.State == replication.Moved {
		r.add(&metadata.MoveReplica{
			Node: r.shard.node.cfg.NodeID, BrokerEpoch: report.BrokerEpoch, Topic: report.ID.Topic, Partition: report.ID.Partition,
			PartitionEpoch: report.PartitionEpoch, Dir: report.Dir,
		})
		return
	}
	r.add(&metadata.ReportReplica{
		Node: r.shard.node.cfg.NodeID, BrokerEpoch: report.BrokerEpoch, Topic: report.ID.Topic, Partition: report.ID.Partition,
		Since: report.Since, State: replicaStates[report.State], Dir: report.Dir,
	})
}

func (r *reports) Reachable() bool { return r.shard.node.controller.Leader() >= 0 }

func (r *reports) add(record metadata.Record) {
	r.records = append(r.records, record)
	r.shard.loop.Defer(&r.sending)
}

func (r *reports) send() {
	r.shard.node.controller.Tell(r.shard.loop, r.records...)
	r.records = nil
}
