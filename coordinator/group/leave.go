package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
)

// Leave serves LeaveGroup. An operator may remove a static member by its instance id alone.
func (c *Coordinator) Leave(req *kmsg.LeaveGroupRequest, done func(*kmsg.LeaveGroupResponse)) {
	// Each leaver is unknown until a group says otherwise.
	var leavers []kmsg.LeaveGroupResponseMember
	for _, m := range req.Members {
		leavers = append(leavers, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: kerr.UnknownMemberID.Code})
	}
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupResponseMember{{MemberID: req.MemberID, ErrorCode: kerr.UnknownMemberID.Code}}
	}
	var err *kerr.Error
	switch g := c.groups[req.Group]; {
	case req.Group == "":
		err = kerr.InvalidGroupID
	case g == nil:
	case g.classic != nil:
		g.classic.leave(leavers)
	default:
		err = g.consumer.leaveClassic(leavers)
	}
	refusal := func(err *kerr.Error) *kmsg.LeaveGroupResponse {
		return &kmsg.LeaveGroupResponse{Version: req.Version, ErrorCode: code(err)}
	}
	resp := refusal(err)
	switch {
	case err != nil:
	case req.Version < 3:
		resp.ErrorCode = leavers[0].ErrorCode
	default:
		resp.Members = leavers
	}
	answer(c, resp, refusal, done)
}

func (g *classicGroup) leave(leavers []kmsg.LeaveGroupResponseMember) {
	gone, changed := map[*classicMember]bool{}, false
	for i := range leavers {
		err := g.letGo(leavers[i].MemberID, leavers[i].InstanceID, gone)
		leavers[i].ErrorCode, changed = code(err), changed || err == nil
	}
	if changed && g.phase != empty {
		g.remove(func(m *classicMember) bool { return gone[m] })
		g.rebalance()
	}
}

// letGo adds a leaver to gone.
func (g *classicGroup) letGo(id string, instanceID *string, gone map[*classicMember]bool) *kerr.Error {
	if g.dropPending(id) {
		return nil
	}
	if instanceID != nil {
		switch m := g.instances[*instanceID]; {
		case m == nil || gone[m]:
			return kerr.UnknownMemberID
		case id == "":
			id = m.ID
		}
	}
	m, err := g.member(id, instanceID)
	switch {
	case err != nil:
		return err
	case gone[m]:
		return kerr.UnknownMemberID
	}
	gone[m] = true
	return nil
}

// leaveClassic removes members of either protocol from a consumer group.
func (g *consumerGroup) leaveClassic(leavers []kmsg.LeaveGroupResponseMember) *kerr.Error {
	var gone []*state.Member
	seen := map[*state.Member]bool{}
	for i, l := range leavers {
		if holder := g.holder(l.InstanceID); holder != nil && l.MemberID == "" {
			l.MemberID = holder.ID
		}
		m, err := g.member(l.MemberID, l.InstanceID)
		if leavers[i].ErrorCode, _ = err.Wire(); m != nil && !seen[m] {
			gone, seen[m] = append(gone, m), true
		}
	}
	if len(gone) == 0 {
		return nil
	}
	return g.remove(gone...)
}
