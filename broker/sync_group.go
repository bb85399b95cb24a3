package broker

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleSyncGroup(c *call, req *kmsg.SyncGroupRequest) {
	if group.LacksProtocol(req) { // Kafka says so even to a client that it would deny.
		c.respond(refusedSync(kerr.InconsistentGroupProtocol))
		return
	}
	for i := range req.GroupAssignment {
		req.GroupAssignment[i].MemberAssignment = bytes.Clone(req.GroupAssignment[i].MemberAssignment)
	}
	if c.park(refusedSync(kerr.NotCoordinator)) {
		askGroup(c, req.Group, question[*kmsg.SyncGroupResponse]{
			ask:     func(g *group.Coordinator, done func(*kmsg.SyncGroupResponse)) { g.Sync(req, done) },
			refusal: refusedSync,
		})
	}
}

func refusedSync(err *kerr.Error) *kmsg.SyncGroupResponse {
	if err == kerr.CoordinatorLoadInProgress {
		err = kerr.RebalanceInProgress // The join's outcome was not stored, so the member must join again.
	}
	return &kmsg.SyncGroupResponse{ErrorCode: err.Code}
}
