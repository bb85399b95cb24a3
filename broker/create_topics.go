package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/settings"
)

func handleCreateTopics(c *call, req *kmsg.CreateTopicsRequest) {
	changes := controller.Request{ValidateOnly: req.ValidateOnly}
	for _, t := range req.Topics {
		changes.Changes = append(changes.Changes, topicCreation(t))
	}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		c.respond(createTopicsResponse(c, req, outcomes))
	})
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
		if out.ErrorCode, out.ErrorMessage = o.Err.Wire(); o.Err == nil {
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

func createdTopicSettings(layers settings.Layers) (configs []kmsg.CreateTopicsResponseTopicConfig) {
	for _, e := range layers.Describe(settings.Topics, nil) {
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: e.Name, Value: e.Value, Source: int8(e.Source)})
	}
	return configs
}
