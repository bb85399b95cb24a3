package members

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const protocolType, assignorName = "consumer", "range"

// A classic member rebalances eagerly: it gives up everything before it joins again.
type classic struct{ *member }

func (c *classic) beat() (time.Duration, error) {
	var err error
	if c.epoch == 0 {
		err = c.join()
	} else {
		err = c.heartbeat()
	}
	if errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.MemberIDRequired) {
		return 0, c.hold(holding{})
	}
	return c.group.cfg.Heartbeat, err
}

func (c *classic) heartbeat() error {
	req := kmsg.HeartbeatRequest{Version: 4, Group: c.group.cfg.Group, Generation: c.epoch, MemberID: c.id}
	var resp kmsg.HeartbeatResponse
	if err := c.Ask(&req, &resp); err != nil {
		return err
	}
	return refusal(&req, resp.ErrorCode)
}

func (c *classic) join() error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{c.group.cfg.Topic}}
	req := kmsg.JoinGroupRequest{
		Version: 9, Group: c.group.cfg.Group, MemberID: c.id,
		SessionTimeoutMillis: sessionTimeoutMillis, RebalanceTimeoutMillis: rebalanceTimeoutMillis,
		ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: assignorName, Metadata: subscription.AppendTo(nil)}},
	}
	var resp kmsg.JoinGroupResponse
	if err := c.Ask(&req, &resp); err != nil {
		return err
	}
	c.id = cmp.Or(resp.MemberID, c.id)
	if err := refusal(&req, resp.ErrorCode); err != nil {
		return err
	}
	return c.sync(resp.Generation, c.assign(resp.Members))
}

// assign cuts the topic into ranges. Only the leader is told of any members.
func (c *classic) assign(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return cmp.Compare(a.MemberID, b.MemberID) })
	var all []kmsg.SyncGroupRequestGroupAssignment
	for i, m := range members {
		share := kmsg.ConsumerMemberAssignmentTopic{Topic: c.group.cfg.Topic}
		for p := i * c.group.partitions / len(members); p < (i+1)*c.group.partitions/len(members); p++ {
			share.Partitions = append(share.Partitions, int32(p))
		}
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return all
}

func (c *classic) sync(generation int32, all []kmsg.SyncGroupRequestGroupAssignment) error {
	req := kmsg.SyncGroupRequest{
		Version: 5, Group: c.group.cfg.Group, Generation: generation, MemberID: c.id,
		ProtocolType: new(protocolType), Protocol: new(assignorName), GroupAssignment: all,
	}
	var resp kmsg.SyncGroupResponse
	if err := c.Ask(&req, &resp); err != nil {
		return err
	}
	if err := refusal(&req, resp.ErrorCode); err != nil {
		return err
	}
	var mine kmsg.ConsumerMemberAssignment
	if err := mine.ReadFrom(resp.MemberAssignment); err != nil || len(mine.Topics) != 1 {
		return fmt.Errorf("its assignment, %x, is not one that the leader made", resp.MemberAssignment)
	}
	return c.hold(holding{generation, mine.Topics[0].Partitions})
}

func (c *classic) leave() error {
	req := kmsg.LeaveGroupRequest{Version: 5, Group: c.group.cfg.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: c.id}}}
	var resp kmsg.LeaveGroupResponse
	if err := c.Ask(&req, &resp); err != nil {
		return err
	}
	for _, m := range resp.Members {
		resp.ErrorCode = cmp.Or(resp.ErrorCode, m.ErrorCode)
	}
	return refusal(&req, resp.ErrorCode)
}
