package member

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocol names the way of assigning, so that a plain consumer cannot join by mistake.
const protocol = "millrace-streams"

// A group speaks the classic group protocol. franz-go's own consumer rejoins in the
// background and commits under its newest generation; here a generation begins only
// between transactions, so a commit always names the one in which its work was done.
type group struct {
	client  *kgo.Client
	id      string
	timeout time.Duration // Of the session.
	seat
}

// A seat is a member's place in one generation.
type seat struct {
	member     string
	generation int32
}

// follows reports whether no generation lies between s and before, in which another member could have had the tasks.
func (s seat) follows(before seat) bool {
	return s.member == before.member && s.generation == before.generation+1
}

// An assigner is called on the leader, to divide the work.
type assigner func([]kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment

// join takes part in a rebalance, and returns this member's assignment.
func (g *group) join(ctx context.Context, subscription []byte, assign assigner) ([]byte, error) {
	for {
		assignment, err := g.joinOnce(ctx, subscription, assign)
		switch {
		case errors.Is(err, kerr.UnknownMemberID):
			g.member = ""
		case errors.Is(err, kerr.MemberIDRequired), errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration):
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			return nil, failed("joining group "+g.id+", which other consumers use (choose another Config.ID)", err)
		case errors.Is(err, kerr.InvalidSessionTimeout):
			return nil, failed("joining group "+g.id+" (keep Config.SessionTimeout within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms)", err)
		default:
			return assignment, failed("joining group "+g.id, err)
		}
	}
}

func (g *group) joinOnce(ctx context.Context, subscription []byte, assign assigner) ([]byte, error) {
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = g.id, g.member, "consumer"
	join.SessionTimeoutMillis = int32(g.timeout.Milliseconds())
	join.RebalanceTimeoutMillis = 2 * join.SessionTimeoutMillis // A member commits first, which may take one.
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: subscription}}
	joined, err := join.RequestWith(ctx, g.client)
	if err != nil {
		return nil, err
	}
	if err = kerr.ErrorForCode(joined.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
		g.seat = seat{joined.MemberID, joined.Generation}
	}
	if err != nil {
		return nil, err
	}

	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation = g.id, g.member, g.generation
	sync.ProtocolType, sync.Protocol = &join.ProtocolType, kmsg.StringPtr(protocol)
	if joined.LeaderID == g.member {
		sync.GroupAssignment = assign(joined.Members)
	}
	synced, err := sync.RequestWith(ctx, g.client)
	if err != nil {
		return nil, err
	}
	return synced.MemberAssignment, kerr.ErrorForCode(synced.ErrorCode)
}

func (g *group) heartbeat(ctx context.Context, s seat) error {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = g.id, s.member, s.generation
	return persist(ctx, func() error {
		resp, err := req.RequestWith(ctx, g.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// confirm fails if the seat is lost.
func (g *group) confirm(ctx context.Context) error {
	if err := g.heartbeat(ctx, g.seat); !errors.Is(err, kerr.RebalanceInProgress) {
		return failed("staying in group "+g.id, err)
	}
	return nil
}

// keepAlive holds the seat until ctx ends or it is lost. It reports a rebalance as nil.
func (g *group) keepAlive(ctx context.Context, s seat, news chan<- error) {
	for sleep(ctx, min(g.timeout/10, 500*time.Millisecond)) {
		switch err := g.heartbeat(ctx, s); {
		case errors.Is(err, kerr.RebalanceInProgress):
			offer(news, nil) // And go on, since the member commits first.
		case err != nil:
			send(ctx, news, failed("staying in group "+g.id, err))
			return
		}
	}
}

// leave spares the others the wait for the session to time out.
func (g *group) leave(ctx context.Context) error {
	if g.member == "" {
		return nil
	}
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID = g.id, g.member
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: g.member}}
	_, err := req.RequestWith(ctx, g.client)
	return err
}
