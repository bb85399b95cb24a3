package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A syncCall is a SyncGroup request that has yet to be answered.
type syncCall struct {
	c       *Coordinator
	version int16
	done    func(*kmsg.SyncGroupResponse)
}

// Sync serves SyncGroup. A follower's answer waits for its leader's request.
func (c *Coordinator) Sync(req *kmsg.SyncGroupRequest, done func(*kmsg.SyncGroupResponse)) {
	call := &syncCall{c, req.Version, done}
	switch g := c.groups[req.Group]; {
	case LacksProtocol(req):
		call.refuse(kerr.InconsistentGroupProtocol)
	case req.Group == "":
		call.refuse(kerr.InvalidGroupID)
	case g == nil:
		call.refuse(kerr.UnknownMemberID)
	case g.classic != nil:
		g.classic.sync(call, req)
	default:
		g.consumer.syncClassic(call, req)
	}
}

// LacksProtocol reports whether a request leaves out what its version must say (KIP-559).
func LacksProtocol(req *kmsg.SyncGroupRequest) bool {
	return req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil)
}

func (g *classicGroup) sync(call *syncCall, req *kmsg.SyncGroupRequest) {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		call.refuse(err)
	case contradicts(req.ProtocolType, &g.protocolType) || contradicts(req.Protocol, g.protocol):
		call.refuse(kerr.InconsistentGroupProtocol)
	case g.phase == joining:
		call.refuse(kerr.RebalanceInProgress)
	case g.phase == stable:
		g.markSynced(m)
		g.keepAlive(m) // A client counts its session from any answer.
		call.answer(new(g.protocolType), g.protocol, m.Assignment)
	default:
		g.refuseParked(m, kerr.RebalanceInProgress, m.ID)
		g.markSynced(m)
		if m.sync = call; m == g.leader {
			g.storeAssignment(req.GroupAssignment)
		}
	}
}

func contradicts(claimed, actual *string) bool {
	return claimed != nil && actual != nil && *claimed != *actual
}

// storeAssignment makes the leader's assignment the generation's, or starts another rebalance.
func (g *classicGroup) storeAssignment(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byID := make(map[string][]byte, len(g.members))
	for _, a := range assignments {
		if g.byID[a.MemberID] != nil {
			byID[a.MemberID] = a.MemberAssignment
		}
	}
	next := g.record()
	for i := range next.Members {
		next.Members[i].Assignment = bytes.Clone(byID[next.Members[i].ID])
	}
	if err := g.grow(next.Record()); err != nil {
		g.failSync(err)
		return
	}
	g.phase, g.assignedIn = stable, g.generation
	for i, m := range g.members {
		m.Assignment = next.Members[i].Assignment
		if call := m.takeSync(); call != nil {
			call.answer(new(g.protocolType), g.protocol, m.Assignment)
			g.keepAlive(m)
		}
	}
	g.c.log.Info("a group has rebalanced", "group", g.id, "generation", g.generation, "members", len(g.members))
}

func (g *classicGroup) failSync(err *kerr.Error) {
	switch err { // Clients do not expect these of a sync.
	case errNoRoom:
		err = errTooLarge
	case kerr.CoordinatorLoadInProgress:
		err = kerr.RebalanceInProgress
	}
	if err == errTooLarge {
		g.c.log.Warn("a group's subscriptions and assignments are too large to store", "group", g.id, "members", len(g.members))
	}
	for _, m := range g.members {
		if call := m.takeSync(); call != nil {
			call.refuse(err)
			g.keepAlive(m)
		}
	}
	g.rebalance()
}

func (call *syncCall) answer(protocolType, protocol *string, assignment []byte) {
	call.send(&kmsg.SyncGroupResponse{Version: call.version, ProtocolType: protocolType, Protocol: protocol, MemberAssignment: assignment})
}

func (call *syncCall) refuse(err *kerr.Error) { call.send(call.refusal(err)) }

func (call *syncCall) send(resp *kmsg.SyncGroupResponse) {
	call.c.outbox.add(func() { answer(call.c, resp, call.refusal, call.done) })
}

func (call *syncCall) refusal(err *kerr.Error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{Version: call.version, ErrorCode: err.Code}
}
