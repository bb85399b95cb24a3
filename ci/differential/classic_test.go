package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A classic is a client of the classic group protocol.
type classic struct {
	*group
	identity
	name     string
	lives    int // Counts its fresh starts, so that each member id begins differently.
	phase    phase
	waiting  int // Its parked requests.
	offered  []string
	topics   []string
	owned    []kmsg.ConsumerMemberAssignmentTopic
	protocol *string
	peers    []string // If it leads.
}

type phase int

const (
	joining phase = iota
	syncing
	beating
)

// The versions of JoinGroup and LeaveGroup from which a member can be static.
const staticJoinSince, staticLeaveSince = 5, 3

func (g *group) stepClassic() {
	c := pick(g.sequence, g.classics...)
	if g.oneIn(3) {
		pick(g.sequence, c.rejoin, c.resubscribe, c.restart, c.sync, c.sync, c.heartbeat, c.leave, c.commit, c.commit)()
	} else {
		c.proceed()
	}
}

// proceed does what a real client would do next.
func (c *classic) proceed() {
	if c.waiting == 0 {
		[]func(){joining: c.join, syncing: c.sync, beating: c.heartbeat}[c.phase]()
	}
}

func (c *classic) clientID() string { return fmt.Sprintf("%s.%03d", c.name, c.lives) }

func (c *classic) rejoin() {
	if c.waiting == 0 || c.member != "" && c.oneIn(4) {
		c.notingIf(c.waiting > 0, resent, c.join)
	}
}

func (c *classic) resubscribe() {
	c.offered = nil
	c.rejoin()
}

// restart has a static member come back without its member id, fencing its old self.
func (c *classic) restart() {
	if c.instance != nil {
		c.member = ""
		c.join()
	}
}

func (c *classic) join() {
	if c.member == "" {
		c.lives++
	}
	if c.offered == nil {
		// All prefer protocols in the same order, because a tied vote may go either way.
		c.offered, c.topics = pick(c.sequence, []string{"range"}, []string{"sticky", "range"}, subset(c.sequence, "sticky", "range", "other")), c.anySubscription()
	}
	as := c.identity
	if as.member != "" {
		as = c.distort(as)
	}
	req := &kmsg.JoinGroupRequest{
		Version: c.version(kmsg.JoinGroup), Group: c.id, MemberID: as.member, InstanceID: as.instance, Reason: pick(c.sequence, nil, new("why not")),
		SessionTimeoutMillis: pick[int32](c.sequence, longMillis, 1_800_000), RebalanceTimeoutMillis: longMillis, ProtocolType: c.protocolType,
	}
	// A static member that could not say so would become a second, dynamic one.
	if as.instance != nil && (as.member == "" || len(c.consumers) > 0) {
		req.Version = max(req.Version, staticJoinSince)
	}
	for _, name := range c.offered {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: c.subscription(name)})
	}
	if c.oneIn(10) {
		c.spoil(req)
	}
	c.parkOwn(req, as, c.asClassic.State == "Empty" || c.asClassic.State == "Dead")
}

func (c *classic) spoil(req *kmsg.JoinGroupRequest) {
	switch c.IntN(6) {
	case 0:
		req.Group = ""
	case 1:
		req.SessionTimeoutMillis = pick[int32](c.sequence, 5999, 1_800_001, 0, -1)
	case 2:
		req.ProtocolType = ""
	case 3:
		req.Protocols = nil
	case 4:
		if len(c.asClassic.Members)+len(c.asConsumer.Members) > 1 {
			req.ProtocolType = "another"
		}
	case 5:
		req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "unheard-of", Metadata: c.subscription("")}}
	}
}

func (c *classic) subscription(protocol string) []byte {
	if c.protocolType != "consumer" {
		return fmt.Append(nil, protocol, len(c.topics))
	}
	m := kmsg.ConsumerMemberMetadata{Version: int16(c.lives % 4), Topics: c.topics, Generation: -1}
	if protocol == "sticky" {
		m.Generation = c.epoch
		for _, t := range c.owned {
			m.OwnedPartitions = append(m.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition(t))
		}
	}
	return m.AppendTo(nil)
}

// parkOwn sends a join or a sync. The client heeds the answer only if the request was its true self's.
func (c *classic) parkOwn(req kmsg.Request, as identity, awaited bool) {
	c.waiting++
	own, lives := as == c.identity, c.lives
	c.park(c.clientID(), req, &parked{group: c.id, awaited: awaited, answered: func(resp kmsg.Response) {
		if c.waiting--; own && lives == c.lives {
			c.heed(resp)
		}
	}})
}

func (c *classic) heed(resp kmsg.Response) {
	switch r := resp.(type) {
	case *kmsg.JoinGroupResponse:
		if r.ErrorCode == 0 || r.ErrorCode == kerr.MemberIDRequired.Code {
			c.member = r.MemberID
		}
		if c.advance(r.ErrorCode, syncing) {
			c.epoch, c.protocol, c.peers = r.Generation, r.Protocol, nil
			for _, m := range r.Members {
				c.peers = append(c.peers, m.MemberID)
			}
			slices.Sort(c.peers)
		}
	case *kmsg.SyncGroupResponse:
		var assignment kmsg.ConsumerMemberAssignment
		if c.advance(r.ErrorCode, beating) && assignment.ReadFrom(r.MemberAssignment) == nil {
			c.owned = assignment.Topics
		}
	case *kmsg.HeartbeatResponse:
		c.advance(r.ErrorCode, c.phase)
	}
}

func (c *classic) advance(code int16, next phase) bool {
	switch c.phase = joining; code {
	case 0:
		c.phase = next
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		c.member, c.epoch, c.owned = "", -1, nil
	case kerr.InconsistentGroupProtocol.Code:
		c.offered = nil
	}
	return code == 0
}

func (c *classic) sync() {
	as := c.distort(c.identity)
	req := &kmsg.SyncGroupRequest{
		Version: c.version(kmsg.SyncGroup), Group: c.id, Generation: as.epoch, MemberID: as.member, InstanceID: as.instance,
		ProtocolType: mostly(c.sequence, &c.protocolType, nil, new("another")), Protocol: mostly(c.sequence, c.protocol, nil, new("another")),
	}
	if id := c.ownID(); id != c.id {
		req.Group, as = id, identity{}
	}
	for i, peer := range c.peers {
		if !c.oneIn(12) {
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: peer, MemberAssignment: c.share(i)})
		}
	}
	c.notingIf(c.waiting > 0, resent, func() { c.parkOwn(req, as, false) })
}

// share is what the leader gives to its i'th peer.
func (c *classic) share(i int) []byte {
	if c.protocolType != "consumer" {
		return fmt.Append(nil, "task ", i)
	}
	t := kmsg.ConsumerMemberAssignmentTopic{Topic: c.prefix + "a"}
	for p := i; p < 5; p += len(c.peers) {
		t.Partitions = append(t.Partitions, int32(p))
	}
	return (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{t}}).AppendTo(nil)
}

func (c *classic) heartbeat() {
	as := c.distort(c.identity)
	req := &kmsg.HeartbeatRequest{Version: c.version(kmsg.Heartbeat), Group: c.ownID(), Generation: as.epoch, MemberID: as.member, InstanceID: as.instance}
	if resp := c.ask(req); as == c.identity && req.Group == c.id {
		c.heed(resp)
	}
}

// mayLeave keeps the leader in the group while more than one member could succeed it.
func (c *classic) mayLeave() bool {
	return len(c.asClassic.Members) <= 2 || !strings.HasPrefix(c.leader, c.name)
}

// leave is the member's own, or an operator's for several members.
func (c *classic) leave() {
	req := &kmsg.LeaveGroupRequest{Version: c.version(kmsg.LeaveGroup), Group: c.ownID()}
	leavers := []*classic{c}
	if req.Version >= staticLeaveSince {
		leavers = some(c.sequence, func() *classic { return pick(c.sequence, c.classics...) })
	}
	for _, l := range leavers {
		if as := c.distort(l.identity); l.mayLeave() {
			req.MemberID = as.member
			req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: pick(c.sequence, as.member, as.member, ""), InstanceID: l.instance})
		}
	}
	c.notingIf(len(c.parked) > 0, leftWaiting, func() { c.ask(req) })
}

func (c *classic) commit() { c.commitAs(c.distort(c.identity)) }
