package controller

import (
	"slices"
	"strconv"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// An internal topic holds a coordinator's state, so it is compacted and nothing else.
const cleanupPolicy, compact = "cleanup.policy", "compact"

// offsetsBatchBytes has room for a classic group of thousands, whose members'
// subscriptions and assignments all go into one record.
const offsetsBatchBytes = 16 << 20

// CreateOffsetsTopic returns the change that creates __consumer_offsets. It may be
// called on any loop.
func (c *Controller) CreateOffsetsTopic(image *metadata.Image) CreateTopic {
	groups, brokers := &c.limits.Groups, len(slices.Collect(image.Brokers()))
	return CreateTopic{
		Name: metadata.OffsetsTopic, internal: true,
		Partitions: int32(groups.Partitions), ReplicationFactor: int16(min(groups.ReplicationFactor, brokers)),
		Settings: []settings.Edit{
			{Name: cleanupPolicy, Value: new(compact)},
			{Name: "compression.type", Value: new("producer")},
			{Name: "segment.bytes", Value: new(strconv.FormatInt(groups.SegmentBytes, 10))},
			{Name: "max.message.bytes", Value: new(strconv.Itoa(offsetsBatchBytes))},
		},
	}
}
