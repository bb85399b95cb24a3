package broker_test

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/settings"
	"millrace/engine/batch"
)

func mirrorRows() []accessRow {
	alterTopic := right{kmsg.ACLOperationAlter, kmsg.ACLResourceTypeTopic}
	return []accessRow{
		{key: mirrorwire.AppendKey, needs: needing(writeTopic, alterTopic), changes: true, build: func(c *scene) kmsg.Request {
			return &mirrorwire.AppendRequest{Partitions: []mirrorwire.AppendPartition{{TopicID: c.withMirror().topicID, Batches: batch.Filler(1)}}}
		}},
		{key: mirrorwire.RewindKey, needs: needing(writeTopic, alterTopic, deleteTopic), changes: true, build: func(c *scene) kmsg.Request {
			return &mirrorwire.RewindRequest{Partitions: []mirrorwire.RewindPartition{{TopicID: c.withMirror().topicID}}}
		}},
	}
}

func (c *scene) withMirror() *scene {
	if c.withTopic(); c.owner != nil {
		c.owner.succeed(1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: c.topic,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: settings.MirrorStateName, Value: new(string(settings.Following))}},
		}}})
	}
	return c
}
