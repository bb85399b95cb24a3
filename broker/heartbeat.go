package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleHeartbeat(c *call, req *kmsg.HeartbeatRequest) {
	askGroup(c, req.Group, question[*kmsg.HeartbeatResponse]{
		ask:     func(g *group.Coordinator, done func(*kmsg.HeartbeatResponse)) { g.Heartbeat(req, done) },
		refusal: refusedHeartbeat,
	})
}

// refusedHeartbeat lets a member carry on through a load, as Kafka does: sessions
// start again when it ends, and clients know no such error for a heartbeat.
func refusedHeartbeat(err *kerr.Error) *kmsg.HeartbeatResponse {
	if err == kerr.CoordinatorLoadInProgress {
		err = nil
	}
	return &kmsg.HeartbeatResponse{ErrorCode: codeOf(err)}
}
