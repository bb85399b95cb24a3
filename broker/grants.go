package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/access"
)

// guarded reports whether there are ACLs to ask, by the image that the shard has taken up.
func (s *shard) guarded() bool { return s.topics.image.Policy().Mode() != access.Off }

// topicRefusal says why a Produce or a Fetch may not reach a topic, or nil. An id that is
// unknown here goes no further, since a shard with a newer image would serve it unchecked.
func (c *conn) topicRefusal(request kmsg.Key, op kmsg.ACLOperation, topic wire.Topic, byID bool) *kerr.Error {
	var name string
	switch t := c.shard.topics.find(topic); {
	case t != nil:
		name = t.Name
	case byID:
		return kerr.UnknownTopicID
	default:
		name = string(topic.Name)
	}
	if !c.may(request, op, access.Topic(name)) {
		return kerr.TopicAuthorizationFailed
	}
	return nil
}
