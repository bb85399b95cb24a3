package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// A metadataCall is a Metadata request, which may have to wait for the topics
// that it creates, and for the verdict on a leader that seems to have died.
type metadataCall struct {
	*call
	req *kmsg.MetadataRequest

	names    []string // Each once.
	ids      []metadata.TopicID
	denied   []kmsg.MetadataResponseTopic // The answers for the names that the access rules took out.
	creation controller.Request
	refused  map[string]*metadata.Error
	brokers  roster
	waited   bool // For a verdict.
}

func handleMetadata(c *call, req *kmsg.MetadataRequest) {
	m := &metadataCall{call: c, req: req}
	if !m.readTopics() {
		m.refuse()
		return
	}
	m.denied = sift(&m.names, func(name string) *kerr.Error { return c.deny(kmsg.ACLOperationDescribe, access.Topic(name)) }, deniedTopic)
	if (req.AllowAutoTopicCreation || req.Version < 4) && !c.conn.visiting() {
		m.planCreation()
	}
	if len(m.creation.Changes) == 0 {
		m.describe()
		return
	}
	list := make([]mutation, len(m.creation.Changes))
	for i, change := range m.creation.Changes {
		list[i] = c.creation(change.(controller.CreateTopic))
	}
	c.mutate(list, false, true, m.created) // A topic that is beyond the rate stays unknown, and the client asks again.
}

func (m *metadataCall) planCreation() {
	image := m.image()
	m.denied = append(m.denied, sift(&m.names, func(name string) *kerr.Error {
		if !m.node.limits.AutoCreateTopics || image.Topic(name) != nil {
			return nil
		}
		return m.denyUnless(kmsg.ACLOperationCreate, kmsg.ACLOperationCreate, name)
	}, deniedTopic)...)
	m.creation = m.node.controller.AutoCreate(image, m.names)
}

func deniedTopic(name string, err *kerr.Error) kmsg.MetadataResponseTopic {
	return kmsg.MetadataResponseTopic{Topic: &name, ErrorCode: err.Code, AuthorizedOperations: operationsUntold}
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
	m.brokers = m.roster(image)
	resp.ClusterID, resp.ControllerID, resp.Brokers = &m.node.clusterID, m.brokers.controller(m.node), m.liveBrokers()
	if m.req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = m.clusterOperations()
	}
	if m.req.Topics == nil || m.req.Version == 0 && len(m.req.Topics) == 0 {
		for t := range image.Topics() {
			if !m.hidden(access.Topic(t.Name)) {
				resp.Topics = append(resp.Topics, m.topic(t))
			}
		}
	}
	for _, name := range m.names {
		resp.Topics = append(resp.Topics, m.topicByName(image, name))
	}
	for _, id := range m.ids {
		resp.Topics = append(resp.Topics, m.topicByID(image, id))
	}
	resp.Topics = append(resp.Topics, m.denied...)
	if leaders := m.otherLeaders(resp); len(leaders) > 0 && !m.waited {
		m.waited = true
		m.node.suspects.await(m.loop(), leaders, func() { m.respondUnlessOutdated(image, resp) })
		return
	}
	m.respond(resp)
}

func (m *metadataCall) respondUnlessOutdated(image *metadata.Image, resp *kmsg.MetadataResponse) {
	if m.image() == image {
		m.respond(resp)
	} else {
		m.describe()
	}
}

func (m *metadataCall) otherLeaders(resp *kmsg.MetadataResponse) []int32 {
	leaders := others{self: m.node.cfg.NodeID}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			leaders.add(t.Partitions[i].Leader)
		}
	}
	return leaders.nodes
}

func (m *metadataCall) liveBrokers() (brokers []kmsg.MetadataResponseBroker) {
	for _, b := range m.brokers {
		if !b.fenced {
			brokers = append(brokers, kmsg.MetadataResponseBroker{NodeID: b.id, Host: b.Host, Port: b.Port, Rack: b.rack})
		}
	}
	return brokers
}

func (m *metadataCall) topicByName(image *metadata.Image, name string) kmsg.MetadataResponseTopic {
	if t := image.Topic(name); t != nil {
		return m.topic(t)
	}
	if err := m.refused[name]; err != nil {
		return m.missingTopic(&name, metadata.TopicID{}, err.Kind)
	}
	return m.missingTopic(&name, metadata.TopicID{}, whyMissing(name))
}

func (m *metadataCall) topicByID(image *metadata.Image, id metadata.TopicID) kmsg.MetadataResponseTopic {
	t := image.TopicByID(id)
	if t == nil {
		return m.missingTopic(nil, id, kerr.UnknownTopicID)
	}
	if err := m.deny(kmsg.ACLOperationDescribe, access.Topic(t.Name)); err != nil {
		return m.missingTopic(nil, id, err)
	}
	return m.topic(t)
}

// whyMissing lets a client try again for a name that a topic may have: it may just have
// been created through another node.
func whyMissing(name string) *kerr.Error {
	if err := metadata.CheckName(name); err != nil {
		return err.Kind
	}
	return kerr.UnknownTopicOrPartition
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
		out.AuthorizedOperations = m.topicOperations(*name)
	}
	return out
}

func (m *metadataCall) topic(t *metadata.Topic) kmsg.MetadataResponseTopic {
	out := m.topicHeader(&t.Name, t.ID)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i := range t.Partitions {
		out.Partitions[i] = m.partition(int32(i), &t.Partitions[i])
	}
	return out
}

func (m *metadataCall) partition(index int32, p *metadata.Partition) kmsg.MetadataResponseTopicPartition {
	const listenerErrorSince = 6
	out := kmsg.MetadataResponseTopicPartition{
		Partition: index, Leader: m.brokers.leader(p), LeaderEpoch: p.LeaderEpoch,
		Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: m.brokers.offline(p),
	}
	if m.req.Version == 0 { // Its clients expect an address for every broker that is named.
		out.Replicas, out.ISR = m.reachableOf(p.Replicas), m.reachableOf(p.ISR)
	}
	switch {
	case out.Leader != p.Leader && m.req.Version >= listenerErrorSince:
		out.ErrorCode = kerr.ListenerNotFound.Code
	case out.Leader == metadata.NoLeader:
		out.ErrorCode = kerr.LeaderNotAvailable.Code
	case len(out.Replicas) < len(p.Replicas):
		out.ErrorCode = kerr.ReplicaNotAvailable.Code
	}
	return out
}

func (m *metadataCall) reachableOf(nodes []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return m.brokers.reachable(node) == nil })
}
