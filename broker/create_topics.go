package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func handleCreateTopics(c *call, req *kmsg.CreateTopicsRequest) {
	const throttledSince = 6
	list := make([]mutation, len(req.Topics))
	for i, t := range req.Topics {
		if list[i] = c.creation(topicCreation(t)); t.Topic == metadataTopic {
			list[i].refusal = metadata.Errorf(kerr.InvalidRequest, "the name %s is reserved for the broker's own use", t.Topic)
		} else {
			list[i].refusal = c.forbidCreation(t.Topic)
		}
	}
	c.mutate(list, req.ValidateOnly, req.Version >= throttledSince, func(outcomes []controller.Outcome) {
		c.respond(createTopicsResponse(c, req, outcomes))
	})
}

func (c *call) forbidCreation(name string) *metadata.Error {
	if c.granted(kmsg.ACLOperationCreate, access.Cluster) {
		return nil
	}
	return c.forbid(kmsg.ACLOperationCreate, access.Topic(name))
}

// creation charges nothing for a name that is taken, so a client hears that even when it is over its rate.
func (c *call) creation(change controller.CreateTopic) mutation {
	m := mutation{change: change, topic: topicKey{name: change.Name}}
	switch {
	case c.image().CheckNewName(change.Name) != nil:
	case len(change.Assignments) > 0:
		m.partitions = len(change.Assignments)
	case change.Partitions == controller.Default:
		m.partitions = c.node.limits.Partitions
	default:
		m.partitions = int(change.Partitions)
	}
	return m
}

func topicCreation(t kmsg.CreateTopicsRequestTopic) controller.CreateTopic {
	change := controller.CreateTopic{Name: t.Topic, Partitions: t.NumPartitions, ReplicationFactor: t.ReplicationFactor}
	for _, a := range t.ReplicaAssignment {
		change.Assignments = append(change.Assignments, controller.Assignment{Partition: a.Partition, Replicas: a.Replicas})
	}
	for _, s := range t.Configs {
		change.Settings = append(change.Settings, settings.Edit{Name: s.Name, Value: s.Value})
	}
	return change
}

func createTopicsResponse(c *call, req *kmsg.CreateTopicsRequest, outcomes []controller.Outcome) kmsg.Response {
	resp := kmsg.NewPtrCreateTopicsResponse()
	layers := c.image().Layers(nil, c.node.cfg.NodeID, c.node.cfg.Settings)
	defaults := createdTopicSettings(layers)
	for i, o := range outcomes {
		if o.Repeat {
			continue
		}
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic = req.Topics[i].Topic
		switch out.ErrorCode, out.ErrorMessage = c.withoutRival(out.Topic, o.Err).Wire(); {
		case o.Err != nil:
		case !c.mayQuietly(kmsg.ACLOperationDescribeConfigs, access.Topic(out.Topic)):
			out.TopicID, out.ConfigErrorCode = o.Topic.ID, kerr.TopicAuthorizationFailed.Code
		default:
			out.TopicID, out.NumPartitions, out.ReplicationFactor = o.Topic.ID, o.Topic.Partitions, o.Topic.ReplicationFactor
			out.Configs = defaults
			if layers.Topic = o.Topic.Settings; len(layers.Topic) > 0 {
				out.Configs = createdTopicSettings(layers)
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// withoutRival keeps out of a refusal the topic that a new name collides with, which may be hidden.
func (c *call) withoutRival(name string, err *metadata.Error) *metadata.Error {
	if err == nil || err.Kind != kerr.InvalidTopicException || metadata.CheckName(name) != nil || !c.enforcing() {
		return err
	}
	return metadata.Errorf(err.Kind, "topic %q collides with another: '.' and '_' count as the same", name)
}

func createdTopicSettings(layers settings.Layers) (configs []kmsg.CreateTopicsResponseTopicConfig) {
	for _, e := range layers.Describe(settings.Topics, nil) {
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: e.Name, Value: e.Value, Source: int8(e.Source)})
	}
	return configs
}
