package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// A metadataCall is a Metadata request, which may have to wait for the topics
// that it creates.
type metadataCall struct {
	*call
	req *kmsg.MetadataRequest

	names    []string // Each once.
	ids      []metadata.TopicID
	creation controller.Request
	refused  map[string]*metadata.Error
}

func handleMetadata(c *call, req *kmsg.MetadataRequest) {
	m := &metadataCall{call: c, req: req}
	if !m.readTopics() {
		m.refuse()
		return
	}
	if req.AllowAutoTopicCreation || req.Version < 4 {
		m.creation = c.node.controller.AutoCreate(c.image(), m.names)
	}
	if len(m.creation.Changes) == 0 {
		m.describe()
		return
	}
	c.node.controller.Submit(c.loop(), m.creation, m.created)
}

// readTopics reports whether the request is valid: ids work only from version 12.
func (m *metadataCall) readTopics() bool {
	seenName, seenID := map[string]bool{}, map[metadata.TopicID]bool{}
	for _, t := range m.req.Topics {
		switch byID := t.Topic == nil || t.TopicID != [16]byte{}; {
		case byID && m.req.Version < 12:
			return false
		case byID && !seenID[t.TopicID]:
			m.ids, seenID[t.TopicID] = append(m.ids, t.TopicID), true
		case !byID && !seenName[*t.Topic]:
			m.names, seenName[*t.Topic] = append(m.names, *t.Topic), true
		}
	}
	return true
}

func (m *metadataCall) refuse() {
	resp := kmsg.NewPtrMetadataResponse()
	m.req.IncludeTopicAuthorizedOperations = false // Nothing is said of topics that were not looked up.
	for _, t := range m.req.Topics {
		if t.Topic == nil {
			t.Topic = new("")
		}
		resp.Topics = append(resp.Topics, m.missingTopic(t.Topic, t.TopicID, kerr.InvalidRequest))
	}
	m.respond(resp)
}

// created keeps the refusals that a retry would meet again.
func (m *metadataCall) created(outcomes []controller.Outcome) {
	m.refused = map[string]*metadata.Error{}
	for i, o := range outcomes {
		if o.Err != nil && !o.Err.Kind.Retriable && o.Err.Kind != kerr.TopicAlreadyExists {
			m.refused[m.creation.Changes[i].(controller.CreateTopic).Name] = o.Err
		}
	}
	m.describe()
}

func (m *metadataCall) describe() {
	image, resp := m.image(), kmsg.NewPtrMetadataResponse()
	resp.ClusterID, resp.ControllerID = &m.node.clusterID, m.node.cfg.NodeID
	resp.Brokers = reachableBrokers(image, m.listener)
	if m.req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = allClusterOperations
	}
	if m.req.Topics == nil || m.req.Version == 0 && len(m.req.Topics) == 0 {
		for t := range image.Topics() {
			resp.Topics = append(resp.Topics, m.topic(t))
		}
	}
	for _, name := range m.names {
		resp.Topics = append(resp.Topics, m.topicByName(image, name))
	}
	for _, id := range m.ids {
		if t := image.TopicByID(id); t != nil {
			resp.Topics = append(resp.Topics, m.topic(t))
		} else {
			resp.Topics = append(resp.Topics, m.missingTopic(nil, id, kerr.UnknownTopicID))
		}
	}
	m.respond(resp)
}

// reachableBrokers lists the brokers that have an address for a listener.
func reachableBrokers(image *metadata.Image, listener int) (brokers []kmsg.MetadataResponseBroker) {
	for b := range image.Brokers() {
		if listener >= len(b.Endpoints) {
			continue
		}
		out := kmsg.MetadataResponseBroker{NodeID: b.ID, Host: b.Endpoints[listener].Host, Port: b.Endpoints[listener].Port}
		if b.Rack != "" {
			out.Rack = &b.Rack
		}
		brokers = append(brokers, out)
	}
	return brokers
}

func (m *metadataCall) topicByName(image *metadata.Image, name string) kmsg.MetadataResponseTopic {
	if t := image.Topic(name); t != nil {
		return m.topic(t)
	}
	cause := kerr.UnknownTopicOrPartition
	if err := m.refused[name]; err != nil {
		cause = err.Kind
	} else if err := metadata.CheckName(name); err != nil {
		cause = err.Kind
	}
	return m.missingTopic(&name, metadata.TopicID{}, cause)
}

func (m *metadataCall) missingTopic(name *string, id metadata.TopicID, cause *kerr.Error) kmsg.MetadataResponseTopic {
	out := m.topicHeader(name, id)
	out.ErrorCode = cause.Code
	return out
}

func (m *metadataCall) topicHeader(name *string, id metadata.TopicID) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = name, id, name != nil && metadata.Internal(*name)
	if m.req.IncludeTopicAuthorizedOperations && name != nil {
		out.AuthorizedOperations = allTopicOperations
	}
	return out
}

func (m *metadataCall) topic(t *metadata.Topic) kmsg.MetadataResponseTopic {
	out := m.topicHeader(&t.Name, t.ID)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		out.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
		}
		if m.offline(t.ID, int32(i)) {
			reportOffline(&out.Partitions[i], m.node.cfg.NodeID)
		}
	}
	return out
}

func reportOffline(p *kmsg.MetadataResponseTopicPartition, node int32) {
	p.OfflineReplicas = []int32{node}
	p.ISR = slices.DeleteFunc(slices.Clone(p.ISR), func(member int32) bool { return member == node })
	if p.Leader == node {
		p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
	}
}
