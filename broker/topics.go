package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/replication"
)

const maxTopicName = 249

// A topicView is a shard's copy of the newest image's topics, in maps that the
// bytes of a request can index without allocating.
type topicView struct {
	image  *metadata.Image
	byName map[string]*metadata.Topic
	byID   map[metadata.TopicID]*metadata.Topic
}

// refresh brings the shard's view and replicas up to the newest image. It costs
// one atomic load when they are.
func (s *shard) refresh() {
	image, v := s.node.image.Load(), &s.topics
	if image == v.image {
		return
	}
	if v.image == nil {
		v.byName, v.byID = map[string]*metadata.Topic{}, map[metadata.TopicID]*metadata.Topic{}
	}
	defaultsChanged := v.image == nil || v.image.BrokerSettingsVersion() != image.BrokerSettingsVersion()
	v.image = image
	live := 0
	for t := range image.Topics() {
		if live++; v.byID[t.ID] != t || defaultsChanged {
			v.byName[t.Name], v.byID[t.ID] = t, t
			s.assign(t, image.TopicSettings(t, s.node.cfg.NodeID, s.node.cfg.Settings))
		}
	}
	if live < len(v.byID) {
		v.forgetDeleted()
	}
}

func (v *topicView) forgetDeleted() {
	for id, t := range v.byID {
		if v.image.TopicByID(id) != nil {
			continue
		}
		delete(v.byID, id)
		if v.byName[t.Name] == t {
			delete(v.byName, t.Name)
		}
	}
}

// assign hands this shard's partitions of a topic to its replicas.
func (s *shard) assign(t *metadata.Topic, set settings.Topic) {
	a := replication.Assignment{
		Topic: t.Name, MinInSync: set.MinInSync, Deletable: set.Delete,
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
	if set.Compact {
		a.Rules.RequireKey, a.Policy.SegmentMillis = true, min(set.SegmentMillis, set.MaxCompactionLag)
		a.Policy.Compaction = engine.Compaction{
			Enabled: true, DirtyRatio: set.DirtyRatio, TombstoneMillis: set.TombstoneMillis,
			MinLagMillis: set.MinCompactionLag, MaxLagMillis: set.MaxCompactionLag,
		}
	}
	for i, p := range t.Partitions {
		a.ID = engine.LogID{Topic: t.ID, Partition: int32(i)}
		if s.node.shardOf(a.ID) == s.index && slices.Contains(p.Replicas, s.node.cfg.NodeID) {
			a.Leader, a.LeaderEpoch, a.Replicas, a.ISR = p.Leader, batch.Epoch(p.LeaderEpoch), p.Replicas, p.ISR
			s.replicas.Assign(a)
		}
	}
}

// codecs are the values of compression.type.
var codecs = map[string]batch.Codec{
	"producer": batch.Keep, "uncompressed": batch.None,
	"gzip": batch.Gzip, "snappy": batch.Snappy, "lz4": batch.LZ4, "zstd": batch.Zstd,
}

// logID names the partition that a request means. For an unknown topic name it
// returns an id that no log has.
func (v *topicView) logID(topic wire.Topic, partition int32) engine.LogID {
	id := engine.LogID{Topic: topic.ID, Partition: partition}
	if len(topic.Name) > maxTopicName { // Not worth hashing once for each partition.
		return id
	}
	if t := v.byName[string(topic.Name)]; t != nil {
		id.Topic = t.ID
	}
	return id
}

// replica finds a partition among those of the shard, which must be the one that
// shardOf names. If it is not there, the error says why.
func (s *shard) replica(id engine.LogID, namedByID bool) (*replication.Replica, *kerr.Error) {
	t := s.topics.byID[id.Topic]
	switch {
	case t == nil && namedByID:
		return nil, kerr.UnknownTopicID
	case t == nil || id.Partition < 0 || int(id.Partition) >= len(t.Partitions):
		return nil, kerr.UnknownTopicOrPartition
	}
	if r := s.replicas.Replica(id); r != nil {
		return r, nil
	}
	return nil, kerr.NotLeaderForPartition
}

// codeOf is an error's number on the wire.
func codeOf(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}
