package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
)

// A joinCall is a JoinGroup request that has yet to be answered.
type joinCall struct {
	c       *Coordinator
	version int16
	done    func(*kmsg.JoinGroupResponse)

	protocolType string
	// joiner is the sender as it describes itself. Its ID is empty if it has none yet.
	joiner    state.ClassicMember
	protocols state.Protocols
}

// Join serves JoinGroup. The answer may wait for the rest of the group.
func (c *Coordinator) Join(client Client, req *kmsg.JoinGroupRequest, done func(*kmsg.JoinGroupResponse)) {
	call := &joinCall{c: c, version: req.Version, done: done}
	g := c.groupOrNew(req.Group)
	switch err := call.read(client, req); {
	case err != nil:
		call.refuse(err, req.MemberID)
	case g.deleting:
		call.refuse(errDeleting, req.MemberID)
	case g.classic != nil:
		g.classic.join(call)
	case !g.empty():
		g.consumer.joinClassic(call)
	case req.MemberID != "":
		call.refuse(kerr.UnknownMemberID, req.MemberID)
	default:
		g.foundClassic(call)
	}
}

// foundClassic makes a new group, or an empty consumer group, a classic one.
func (g *group) foundClassic(call *joinCall) {
	if err := g.grow(append(g.stored.Tombstones(), g.blankClassic())...); err != nil {
		call.refuse(err, "")
		return
	}
	g.classic.join(call)
}

func (g *group) blankClassic() state.Record { return (&state.Classic{ChangedAt: g.c.now()}).Record() }

// read checks a request, and copies it.
func (call *joinCall) read(client Client, req *kmsg.JoinGroupRequest) *kerr.Error {
	switch limits, session := &call.c.limits, millis(req.SessionTimeoutMillis); {
	case req.Group == "" || !storable(&req.Group):
		return kerr.InvalidGroupID
	case session < limits.MinSessionTimeout || session > limits.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	case len(req.Protocols) > maxProtocols || !storable(&req.MemberID) || !storable(req.InstanceID) || !storable(&req.ProtocolType):
		return kerr.InvalidRequest
	}
	call.protocolType = req.ProtocolType
	call.joiner = state.ClassicMember{
		ID: req.MemberID, InstanceID: req.InstanceID, ClientID: client.ID, ClientHost: client.Host, Principal: client.storedPrincipal(),
		RebalanceTimeoutMillis: req.RebalanceTimeoutMillis, SessionTimeoutMillis: req.SessionTimeoutMillis,
	}
	if req.Version == 0 {
		call.joiner.RebalanceTimeoutMillis = req.SessionTimeoutMillis
	}
	for _, p := range req.Protocols {
		if !storable(&p.Name) || call.protocols.Size()+len(p.Metadata) > maxMemberBytes {
			return kerr.InvalidRequest
		}
		if _, repeated := call.protocols.Metadata(p.Name); !repeated {
			call.protocols = append(call.protocols, state.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return nil
}

// needsID reports whether the sender must first be given an id, and come back with it (KIP-394).
func (call *joinCall) needsID() bool {
	return call.version >= 4 && call.joiner.ID == "" && call.joiner.InstanceID == nil
}

func (call *joinCall) answer(resp *kmsg.JoinGroupResponse) {
	resp.Version = call.version
	call.c.outbox.add(func() { answer(call.c, resp, call.refusal, call.done) })
}

func (call *joinCall) refuse(err *kerr.Error, memberID string) {
	resp := call.refusal(err)
	resp.MemberID = memberID
	call.answer(resp)
}

func (call *joinCall) refusal(err *kerr.Error) *kmsg.JoinGroupResponse {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.Version, resp.ErrorCode = call.version, err.Code
	if call.version < 7 { // The name cannot be null yet.
		resp.Protocol = new("")
	}
	return resp
}
