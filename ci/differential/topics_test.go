package differential

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

const offsetsTopic = "__consumer_offsets"

type topic struct {
	name       string
	id         topicID
	partitions int32
}

// playTopics creates, grows, lists and deletes topics.
func playTopics(s *sequence) {
	s.steps(60, s.createTopics, s.createTopics, s.createPartitions, s.deleteTopics, s.metadata, s.metadata)
	s.autoCreate("asked-for")
}

// newTopic takes settings as "name=value".
func newTopic(name string, partitions int32, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

// create makes topics, with the sequence's prefix before their names.
func (s *sequence) create(topics ...kmsg.CreateTopicsRequestTopic) {
	for i := range topics {
		topics[i].Topic = s.prefix + topics[i].Topic
	}
	s.askAsSuperuser(&kmsg.CreateTopicsRequest{Version: s.version(kmsg.CreateTopics), TimeoutMillis: longMillis, Topics: topics})
}

func (s *sequence) topicNames() []string { return slices.Sorted(maps.Keys(s.topics)) }

// anyTopic is mostly one that exists.
func (s *sequence) anyTopic() topic {
	if len(s.topics) == 0 || s.oneIn(12) {
		return topic{mostly(s, s.prefix+"missing", "", "no spaces"), strangeTopic, 1}
	}
	return s.topics[pick(s, s.topicNames()...)]
}

func (s *sequence) anyPartition(t topic) int32 {
	return mostly(s, s.Int32N(t.partitions), t.partitions, -1)
}

// anyName is a name that may be taken, free, or illegal.
func (s *sequence) anyName() string {
	longest := s.prefix + strings.Repeat("x", 249-len(s.prefix))
	return mostly(s, s.prefix+pick(s, "a", "b", "c", "d.e", "d_e"), "", ".", "..", "no spaces", "é", longest, longest+"x")
}

func (s *sequence) anyReplicas() []int32 {
	return mostly(s, []int32{1}, nil, []int32{2}, []int32{1, 1}, []int32{-1})
}

func (s *sequence) createTopics() {
	req := &kmsg.CreateTopicsRequest{Version: s.version(kmsg.CreateTopics), TimeoutMillis: longMillis, ValidateOnly: s.oneIn(4), Topics: some(s, s.anyNewTopic)}
	names := func(name string) bool {
		return slices.ContainsFunc(req.Topics, func(t kmsg.CreateTopicsRequestTopic) bool { return t.Topic == s.prefix+name })
	}
	if names("d.e") && names("d_e") {
		s.note(collision)
	}
	s.ask(req)
}

func (s *sequence) anyNewTopic() kmsg.CreateTopicsRequestTopic {
	t := newTopic(mostly(s, s.anyName(), offsetsTopic), mostly(s, pick[int32](s, -1, 1, 2), 0, -2))
	t.ReplicationFactor = mostly(s, pick[int16](s, 1, -1), 0, 2, -2)
	if s.oneIn(4) {
		t.NumPartitions, t.ReplicationFactor = mostly[int32](s, -1, 1), mostly[int16](s, -1, 1)
		for i := range int32(s.few()) {
			t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
				Partition: mostly(s, i, 0, 5, -1), Replicas: s.anyReplicas(),
			})
		}
	}
	if s.oneIn(3) {
		t.Configs = some(s, func() kmsg.CreateTopicsRequestTopicConfig {
			name, value := s.anySetting(topicSettings)
			return kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value}
		})
	}
	return t
}

func (s *sequence) createPartitions() {
	req := &kmsg.CreatePartitionsRequest{Version: s.version(kmsg.CreatePartitions), TimeoutMillis: longMillis, ValidateOnly: s.oneIn(4)}
	req.Topics = some(s, func() kmsg.CreatePartitionsRequestTopic {
		t := s.anyTopic()
		grown := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: mostly(s, t.partitions+pick[int32](s, 1, 1, 2, 0), 0, -1)}
		if s.oneIn(3) {
			grown.Assignment = some(s, func() kmsg.CreatePartitionsRequestTopicAssignment {
				return kmsg.CreatePartitionsRequestTopicAssignment{Replicas: s.anyReplicas()}
			})
		}
		return grown
	})
	s.ask(req)
}

func (s *sequence) deleteTopics() {
	req := &kmsg.DeleteTopicsRequest{Version: s.version(kmsg.DeleteTopics), TimeoutMillis: longMillis}
	for range s.few() {
		t := s.anyTopic()
		if slices.Contains(req.TopicNames, t.name) {
			s.note(namedTwice)
		}
		byName, byID := kmsg.DeleteTopicsRequestTopic{Topic: &t.name}, kmsg.DeleteTopicsRequestTopic{TopicID: t.id}
		req.TopicNames = append(req.TopicNames, t.name)
		req.Topics = append(req.Topics, mostly(s, pick(s, byName, byID), kmsg.DeleteTopicsRequestTopic{}, kmsg.DeleteTopicsRequestTopic{Topic: &t.name, TopicID: t.id}))
	}
	s.ask(req)
}

// metadata never names a missing topic that it would create.
func (s *sequence) metadata() {
	req := &kmsg.MetadataRequest{
		Version: s.version(kmsg.Metadata), AllowAutoTopicCreation: s.oneIn(3),
		IncludeClusterAuthorizedOperations: s.oneIn(2), IncludeTopicAuthorizedOperations: s.oneIn(2),
	}
	byID := req.Version >= 10 && s.oneIn(3)
	req.Topics = some(s, func() kmsg.MetadataRequestTopic {
		t := s.anyTopic()
		if byID {
			return kmsg.MetadataRequestTopic{TopicID: t.id, Topic: mostly(s, nil, &t.name)}
		}
		if t.name == s.prefix+"missing" && (req.AllowAutoTopicCreation || req.Version < 4) {
			t.name = "."
		}
		return kmsg.MetadataRequestTopic{Topic: mostly(s, &t.name, new(offsetsTopic))}
	})
	if s.oneIn(6) {
		req.Topics = nil
	}
	s.ask(req)
}

func (s *sequence) autoCreate(name string) {
	name = s.prefix + name
	req := &kmsg.MetadataRequest{Version: s.version(kmsg.Metadata), AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
	s.note(createsTopic)
	if s.ask(req).(*kmsg.MetadataResponse).Topics[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
		return
	}
	node.Await(s.reference.t, "Kafka to create a topic", func() bool {
		s.followMetadata()
		return s.topics[name].partitions > 0
	})
	s.ask(req)
}
