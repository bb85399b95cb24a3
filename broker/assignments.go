package broker

import (
	"maps"
	"slices"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/replication"
)

// assign hands this shard's partitions of a topic to its replicas. old is the topic as
// it was last handed over under the same defaults, or nil.
func (s *shard) assign(t, old *metadata.Topic) {
	n, image := s.node, s.topics.image
	var handed []metadata.Partition
	if old != nil && maps.Equal(old.Settings, t.Settings) {
		handed = old.Partitions
	}
	a := s.topicAssignment(t.Name, image.TopicSettings(t, n.cfg.NodeID, n.cfg.Settings))
	for i := range t.Partitions {
		p := &t.Partitions[i]
		a.ID = engine.LogID{Topic: t.ID, Partition: int32(i)}
		switch {
		case n.shardOf(a.ID) != s.index || i < len(handed) && handed[i].PartitionEpoch == p.PartitionEpoch:
		case slices.Contains(p.Replicas, n.cfg.NodeID):
			a.Leader, a.LeaderEpoch, a.PartitionEpoch = p.Leader, batch.Epoch(p.LeaderEpoch), p.PartitionEpoch
			a.Replicas, a.MinInSync = members(p), image.MinInSync(t, p)
			a.Rewinds = rewinds(p)
			s.replicas.Assign(a)
		default:
			s.replicas.Unassign(a.ID)
		}
	}
}

func members(p *metadata.Partition) []replication.Member {
	list := make([]replication.Member, len(p.Replicas))
	for i, node := range p.Replicas {
		list[i] = replication.Member{
			Node: node, Dir: p.Homes[i].Dir, Since: p.Homes[i].Since,
			InSync: slices.Contains(p.ISR, node), Lost: slices.Contains(p.Lost, node), Eligible: slices.Contains(p.Eligible, node),
		}
	}
	return list
}

func rewinds(p *metadata.Partition) (list []replication.Rewind) {
	for _, w := range p.Rewinds {
		list = append(list, replication.Rewind{Epoch: batch.Epoch(w.Epoch), Offset: engine.Offset(w.Offset)})
	}
	return list
}

// topicAssignment is what the assignments of a topic's partitions have in common.
func (s *shard) topicAssignment(name string, set settings.Topic) replication.Assignment {
	a := replication.Assignment{
		Topic: name, Deletable: set.Delete,
		Policy: engine.Policy{SegmentBytes: set.SegmentBytes, SegmentMillis: set.SegmentMillis, RetentionBytes: -1, RetentionMillis: -1},
		Rules: batch.Rules{
			MaxBytes: set.MaxMessageBytes, MaxInflatedBytes: s.node.limits.MaxInflatedBytes,
			Codec: codecs[set.Compression], Level: set.CompressionLevel,
			AppendTime: set.AppendTime, MaxBefore: set.TimestampBeforeMax, MaxAfter: set.TimestampAfterMax,
		},
	}
	if set.Delete {
		a.Policy.RetentionBytes, a.Policy.RetentionMillis = set.RetentionBytes, set.RetentionMillis
	}
	if set.Mirror != settings.NotMirrored { // Its start follows the source's, whatever the policy.
		a.Writer, a.Deletable, a.Policy.Mirrored = writers[set.Mirror], true, true
	}
	if set.Compact {
		a.Rules.RequireKey, a.Policy.SegmentMillis = true, min(set.SegmentMillis, set.MaxCompactionLag)
		a.Policy.Compaction = engine.Compaction{
			Enabled: true, DirtyRatio: set.DirtyRatio, TombstoneMillis: set.TombstoneMillis,
			MinLagMillis: set.MinCompactionLag, MaxLagMillis: set.MaxCompactionLag,
		}
	}
	return a
}

var writers = map[settings.MirrorState]replication.Writer{settings.Following: replication.Mirror, settings.Sealed: replication.Promotion}

// codecs are the values of compression.type.
var codecs = map[string]batch.Codec{
	"producer": batch.Keep, "uncompressed": batch.None,
	"gzip": batch.Gzip, "snappy": batch.Snappy, "lz4": batch.LZ4, "zstd": batch.Zstd,
}
