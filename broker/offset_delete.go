package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

func handleOffsetDelete(c *call, req *kmsg.OffsetDeleteRequest) {
	askGroup(c, req.Group, question[*kmsg.OffsetDeleteResponse]{
		ask: func(g *group.Coordinator, done func(*kmsg.OffsetDeleteResponse)) { g.DeleteOffsets(req, done) },
		refusal: func(err *kerr.Error) *kmsg.OffsetDeleteResponse {
			return &kmsg.OffsetDeleteResponse{ErrorCode: err.Code}
		},
	})
}
