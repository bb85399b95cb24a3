package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Heartbeat serves the classic protocol's Heartbeat.
func (c *Coordinator) Heartbeat(req *kmsg.HeartbeatRequest, done func(*kmsg.HeartbeatResponse)) {
	var err *kerr.Error
	switch g := c.groups[req.Group]; {
	case req.Group == "":
		err = kerr.InvalidGroupID
	case g == nil:
		err = kerr.UnknownMemberID
	case g.classic != nil:
		err = g.classic.heartbeat(req)
	default:
		err = g.consumer.heartbeatClassic(req)
	}
	response := func(err *kerr.Error) *kmsg.HeartbeatResponse {
		return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: code(err)}
	}
	answer(c, response(err), response, done)
}

func (g *classicGroup) heartbeat(req *kmsg.HeartbeatRequest) *kerr.Error {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	if g.keepAlive(m); g.phase == joining {
		return kerr.RebalanceInProgress
	}
	return nil
}
