package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrNoAnswer is the outcome of a request whose connection closed.
var ErrNoAnswer = errors.New("no answer")

// Unsure reports whether err leaves it open if a group's request took effect.
func Unsure(err error) bool {
	return isAny(err, ErrNoAnswer, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.RequestTimedOut)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// A link is a client's connection to a group's coordinator, for one request at a
// time. It looks for the coordinator again after any doubt.
type link struct {
	group *Group
	conn  *Conn
	to    *Broker
	// stale says that the last request went to a coordinator that had a successor.
	stale bool
}

// An outcome gets an answer and its first error. The answer is nil with ErrNoAnswer.
type outcome func(kmsg.Response, error)

// send makes one attempt at a request.
func (l *link) send(req kmsg.Request, done outcome) {
	if l.conn != nil && !l.conn.closed {
		l.stale = l.group.deposed(l.to)
		l.conn.startWithin(timeoutOf(req), req, func(call *Call) { l.answered(call.Answer, done) })
		return
	}
	c := l.group.cluster
	l.conn = c.Brokers[c.Rand().IntN(len(c.Brokers))].Dial()
	find := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: l.group.ID}
	l.conn.startWithin(requestTimeout, find, func(call *Call) { l.found(call.Answer, req, done) })
}

func timeoutOf(req kmsg.Request) time.Duration {
	if key := kmsg.Key(req.Key()); key == kmsg.JoinGroup || key == kmsg.SyncGroup {
		return RebalanceTimeout + requestTimeout
	}
	return requestTimeout
}

func (l *link) found(answer kmsg.Response, req kmsg.Request, done outcome) {
	l.close()
	c := l.group.cluster
	switch err := errorOf(answer); {
	case err == nil:
		l.to = c.Node(answer.(*kmsg.FindCoordinatorResponse).NodeID)
		l.conn = l.to.Dial()
		l.send(req, done)
	case Unsure(err):
		done(nil, ErrNoAnswer)
	default:
		c.failf("cannot find the coordinator of %s: %v", l.group, err)
	}
}

func (l *link) answered(answer kmsg.Response, done outcome) {
	err := errorOf(answer)
	if Unsure(err) {
		l.close()
	}
	done(answer, err)
}

func (l *link) close() {
	if l.conn != nil && !l.conn.closed {
		l.conn.Close()
	}
}

// errorOf is the first error in the answer to a request about one group and topic.
func errorOf(answer kmsg.Response) error {
	var code int16
	switch a := answer.(type) {
	case nil:
		return ErrNoAnswer
	case *kmsg.FindCoordinatorResponse:
		code = a.ErrorCode
	case *kmsg.JoinGroupResponse:
		code = a.ErrorCode
	case *kmsg.SyncGroupResponse:
		code = a.ErrorCode
	case *kmsg.HeartbeatResponse:
		code = a.ErrorCode
	case *kmsg.LeaveGroupResponse:
		code = a.ErrorCode
	case *kmsg.ConsumerGroupHeartbeatResponse:
		code = a.ErrorCode
	case *kmsg.OffsetFetchResponse:
		code = a.Groups[0].ErrorCode
	case *kmsg.DescribeGroupsResponse:
		code = a.Groups[0].ErrorCode
	case *kmsg.ConsumerGroupDescribeResponse:
		code = a.Groups[0].ErrorCode
	case *kmsg.DeleteGroupsResponse:
		code = a.Groups[0].ErrorCode
	case *kmsg.OffsetCommitResponse:
		for _, p := range a.Topics[0].Partitions {
			code = cmp.Or(code, p.ErrorCode)
		}
	case *kmsg.OffsetDeleteResponse:
		if code = a.ErrorCode; code == 0 {
			code = a.Topics[0].Partitions[0].ErrorCode
		}
	default:
		panic("sim: " + kmsg.NameForKey(answer.Key()) + " is not a group's request")
	}
	return kerr.ErrorForCode(code)
}
