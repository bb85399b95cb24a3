package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleLeaveGroup(c *call, req *kmsg.LeaveGroupRequest) {
	askGroup(c, req.Group, question[*kmsg.LeaveGroupResponse]{
		ask:     func(g *group.Coordinator, done func(*kmsg.LeaveGroupResponse)) { g.Leave(req, done) },
		refusal: func(err *kerr.Error) *kmsg.LeaveGroupResponse { return &kmsg.LeaveGroupResponse{ErrorCode: err.Code} },
	})
}
