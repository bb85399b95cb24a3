package broker

import (
	"maps"

	"millrace/broker/stats"
	"millrace/coordinator/metadata"
	"millrace/engine"
)

// countTraffic adds to the shard's figures, and to those of a topic.
func (s *shard) countTraffic(id metadata.TopicID, more stats.Traffic) {
	s.counters.Traffic.Add(more)
	t := s.traffic[id]
	if t == nil {
		if len(s.traffic) > 2*len(s.topics.byID) {
			s.forgetDeletedTraffic()
		}
		t = new(stats.Traffic)
		s.traffic[id] = t
	}
	t.Add(more)
}

func (s *shard) forgetDeletedTraffic() {
	maps.DeleteFunc(s.traffic, func(id metadata.TopicID, _ *stats.Traffic) bool { return s.topics.byID[id] == nil })
}

// countISRChanges compares the partitions of a topic that this shard leads with what they were.
func (s *shard) countISRChanges(t, old *metadata.Topic) {
	for i := range min(len(t.Partitions), len(old.Partitions)) {
		p := &t.Partitions[i]
		change := len(p.ISR) - len(old.Partitions[i].ISR)
		if change != 0 && p.Leader == s.node.cfg.NodeID && s.node.shardOf(engine.LogID{Topic: t.ID, Partition: int32(i)}) == s.index {
			s.counters.ISRExpansions += uint64(max(change, 0))
			s.counters.ISRShrinks += uint64(max(-change, 0))
		}
	}
}
