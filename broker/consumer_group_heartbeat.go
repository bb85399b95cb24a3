package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleConsumerGroupHeartbeat(c *call, req *kmsg.ConsumerGroupHeartbeatRequest) {
	type response = kmsg.ConsumerGroupHeartbeatResponse
	client := c.client()
	askGroup(c, req.Group, question[*response]{
		ask:     func(g *group.Coordinator, done func(*response)) { g.ConsumerHeartbeat(client, req, done) },
		refusal: func(err *kerr.Error) *response { return &response{ErrorCode: err.Code} },
	})
}
