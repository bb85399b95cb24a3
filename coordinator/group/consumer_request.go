package group

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// Member epochs with a meaning of their own.
const (
	epochJoin  = 0
	epochLeave = -1
	// epochAway is sent by a static member that will be back, and so keeps its partitions.
	epochAway = -2
)

// A beat is a ConsumerGroupHeartbeat request. A field that is null, or -1, has not changed.
type beat struct {
	*kmsg.ConsumerGroupHeartbeatRequest
	client Client
}

// check looks for what is wrong with a request whatever its group holds.
func (b beat) check(assignors []string) *metadata.Error {
	if fault := b.fault(); fault != "" {
		return &metadata.Error{Kind: kerr.InvalidRequest, Reason: fault}
	}
	if b.ServerAssignor != nil && !slices.Contains(assignors, *b.ServerAssignor) {
		return metadata.Errorf(kerr.UnsupportedAssignor, "assignor %.80q is not one of: %s", *b.ServerAssignor, strings.Join(assignors, ", "))
	}
	return nil
}

func (b beat) fault() string {
	joins := b.MemberEpoch == epochJoin
	switch {
	case blank(&b.MemberID) && (b.Version >= 1 || b.MemberEpoch > 0 || b.MemberEpoch == epochLeave):
		return "the member id is empty"
	case blank(&b.Group):
		return "the group id is empty"
	case blank(b.InstanceID):
		return "the instance id is empty"
	case blank(b.RackID):
		return "the rack id is empty"
	case !storable(&b.Group) || !storable(&b.MemberID) || !storable(b.InstanceID) || !storable(b.RackID):
		return "an id is longer than 32,767 bytes"
	case joins && b.RebalanceTimeoutMillis == -1:
		return "a member that joins must give its rebalance timeout"
	case joins && (b.Topics == nil || len(b.Topics) > 0):
		return "a member that joins must give an empty list of partitions"
	case joins && b.SubscribedTopicNames == nil && b.SubscribedTopicRegex == nil:
		return "a member that joins must give its topics or a pattern"
	case b.MemberEpoch == epochAway && b.InstanceID == nil:
		return "only a static member can leave with epoch -2"
	case b.MemberEpoch < epochAway:
		return "the member epoch is below -2"
	}
	return ""
}

// blank reports whether a string is given, and is empty once trimmed as Java does it.
func blank(s *string) bool {
	return s != nil && !strings.ContainsFunc(*s, func(r rune) bool { return r > ' ' })
}

// complete reports whether the member sent all that it has, as it does after an error.
func (b beat) complete() bool {
	return b.RebalanceTimeoutMillis != -1 && (b.SubscribedTopicNames != nil || b.SubscribedTopicRegex != nil) && b.Topics != nil
}

// update returns a subscription with the request's changes.
func (b beat) update(s state.Subscription) *state.Subscription {
	s.ClientID, s.ClientHost, s.Protocols, s.SessionTimeoutMillis = b.client.ID, b.client.Host, nil, 0
	s.Principal = b.client.storedPrincipal()
	if b.InstanceID != nil {
		s.InstanceID = b.InstanceID
	}
	if b.RebalanceTimeoutMillis != -1 {
		s.RebalanceTimeoutMillis = b.RebalanceTimeoutMillis
	}
	if b.SubscribedTopicNames != nil {
		s.Topics = setOfNames(b.SubscribedTopicNames)
	}
	s.Rack = givenOr(b.RackID, s.Rack)
	s.Pattern = givenOr(b.SubscribedTopicRegex, s.Pattern)
	s.Assignor = givenOr(b.ServerAssignor, s.Assignor)
	return &s
}

func givenOr(given *string, otherwise string) string {
	if given == nil {
		return otherwise
	}
	return *given
}

func setOfNames(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// A claim is what a member says that it owns.
type claim struct {
	made  bool
	owned state.Partitions
}

func (b beat) claim() claim {
	var grants []state.Grant
	for _, t := range b.Topics {
		grants = state.AppendGrants(grants, t.TopicID, t.Partitions)
	}
	return claim{b.Topics != nil, state.SetOf(grants)}
}

// holdsAny reports whether the member may still be using any of some partitions.
func (c claim) holdsAny(ps state.Partitions) bool {
	return len(ps) > 0 && (!c.made || slices.ContainsFunc(ps, c.owned.Has))
}

// within reports whether the member is known to own nothing but some partitions.
func (c claim) within(ps state.Partitions) bool {
	return c.made && !slices.ContainsFunc(c.owned, func(g state.Grant) bool { return !ps.Has(g) })
}
