package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// handleFindCoordinator finds none, as there are no groups or transactions. It is
// served because librdkafka compresses only for a broker that advertises it.
func handleFindCoordinator(c *call, req *kmsg.FindCoordinatorRequest) {
	code, message := kerr.CoordinatorNotAvailable.Code, new("this broker has no groups or transactions")
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = code, message, -1, -1
	for _, key := range req.CoordinatorKeys { // From version 4, these replace the fields above.
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: code, ErrorMessage: message,
		})
	}
	c.respond(resp)
}
