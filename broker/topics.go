package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker/wire"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/replication"
)

const maxTopicName = metadata.MaxNameLength

// A topicView is a shard's copy of the newest image's topics, in maps that the
// bytes of a request can index without allocating.
type topicView struct {
	image  *metadata.Image
	byName map[string]*metadata.Topic
	byID   map[metadata.TopicID]*metadata.Topic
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

// find returns nil for a topic that does not exist.
func (v *topicView) find(topic wire.Topic) *metadata.Topic {
	if len(topic.Name) == 0 {
		return v.byID[topic.ID]
	}
	return v.byName[string(topic.Name)]
}

// partition returns nil for one that does not exist.
func (v *topicView) partition(id engine.LogID) *metadata.Partition {
	if t := v.byID[id.Topic]; t != nil && id.Partition >= 0 && int(id.Partition) < len(t.Partitions) {
		return &t.Partitions[id.Partition]
	}
	return nil
}

// replica finds a partition among those of the shard, which must be the one that
// shardOf names. If it is not there, the error says why. Clients retry them all, as
// they must: the topic may just have been created through another node.
func (s *shard) replica(id engine.LogID, namedByID bool) (*replication.Replica, *kerr.Error) {
	switch known := s.topics.partition(id) != nil; {
	case !known && namedByID && s.topics.byID[id.Topic] == nil:
		return nil, kerr.UnknownTopicID
	case !known:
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
