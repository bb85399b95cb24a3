package broker

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleJoinGroup(c *call, req *kmsg.JoinGroupRequest) {
	client := c.client()
	for i := range req.Protocols {
		req.Protocols[i].Metadata = bytes.Clone(req.Protocols[i].Metadata)
	}
	refusal := func(err *kerr.Error) *kmsg.JoinGroupResponse {
		resp := &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1}
		if err != kerr.GroupAuthorizationFailed {
			resp.MemberID = req.MemberID
		}
		return resp
	}
	if c.park(refusal(kerr.NotCoordinator)) {
		askGroup(c, req.Group, question[*kmsg.JoinGroupResponse]{
			ask:     func(g *group.Coordinator, done func(*kmsg.JoinGroupResponse)) { g.Join(client, req, done) },
			refusal: refusal,
		})
	}
}
