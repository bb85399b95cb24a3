package group

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// consumerProtocol is the one classic protocol type whose payloads the coordinator can read.
const consumerProtocol = "consumer"

const newestPayload = 3

// readSubscription parses a consumer's metadata. Later versions only add fields at the end.
func readSubscription(payload []byte) (s kmsg.ConsumerMemberMetadata, ok bool) {
	err := s.ReadFrom(payload)
	return s, err == nil && s.Version >= 0
}

// readTopics is readSubscription for the fields that every version has.
func readTopics(payload []byte) (topics []string, ok bool) {
	if len(payload) < 2 || int16(binary.BigEndian.Uint16(payload)) < 0 {
		return nil, false
	}
	s, ok := readSubscription(append([]byte{0, 0}, payload[2:]...))
	return s.Topics, ok
}

// ownedIn returns what a classic consumer says it owns. An eager one has given up everything.
func ownedIn(s kmsg.ConsumerMemberMetadata, image *metadata.Image) claim {
	var grants []state.Grant
	for _, t := range s.OwnedPartitions {
		grants = appendExisting(grants, image.Topic(t.Topic), t.Partitions)
	}
	return claim{made: true, owned: state.SetOf(grants)}
}

// readAssignment parses what a leader assigned. It fails if the assignor added data of its own.
func readAssignment(payload []byte, image *metadata.Image) (assigned state.Partitions, ok bool) {
	if len(payload) == 0 {
		return nil, true
	}
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(payload) != nil || a.Version < 0 || len(a.UserData) > 0 {
		return nil, false
	}
	var grants []state.Grant
	for _, t := range a.Topics {
		grants = appendExisting(grants, image.Topic(t.Topic), t.Partitions)
	}
	return state.SetOf(grants), true
}

func appendExisting(grants []state.Grant, t *metadata.Topic, indexes []int32) []state.Grant {
	if t == nil {
		return grants
	}
	return state.AppendGrants(grants, t.ID, indexes)
}

// writeAssignment encodes partitions for a classic consumer, in the version of its own metadata.
func writeAssignment(assigned state.Partitions, s *state.Subscription, image *metadata.Image) []byte {
	var a kmsg.ConsumerMemberAssignment
	if own := s.Protocols[0].Metadata; len(own) >= 2 {
		a.Version = int16(min(binary.BigEndian.Uint16(own), newestPayload))
	}
	for id, grants := range visible(assigned, s, image).ByTopic() {
		if t := image.TopicByID(id); t != nil {
			a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Name, Partitions: grants.Indexes()})
		}
	}
	return a.AppendTo(nil)
}
