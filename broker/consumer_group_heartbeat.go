package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
)

// handleConsumerGroupHeartbeat checks the names that a request gives. The coordinator
// keeps each member from the topics that it may not describe, however it subscribed.
func handleConsumerGroupHeartbeat(c *call, req *kmsg.ConsumerGroupHeartbeatRequest) {
	type response = kmsg.ConsumerGroupHeartbeatResponse
	if c.mayQuietly(kmsg.ACLOperationRead, access.Group(req.Group)) && !c.mayDescribeAll(req.SubscribedTopicNames) {
		c.respond(&response{ErrorCode: kerr.TopicAuthorizationFailed.Code})
		return
	}
	client := c.client()
	askGroup(c, req.Group, question[*response]{
		ask:     func(g *group.Coordinator, done func(*response)) { g.ConsumerHeartbeat(client, req, done) },
		refusal: func(err *kerr.Error) *response { return &response{ErrorCode: err.Code} },
	})
}
