package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// A consumerGroup runs the consumer protocol (KIP-848), in which the coordinator
// assigns. Three epochs chase each other:
//
//   - the group's rises when members, subscriptions or topics change;
//   - the target's catches up with it when the assignor runs (consumer_assign.go);
//   - each member's catches up with the target's once it has given up what the target
//     takes from it (consumer_reconcile.go).
//
// Each of those steps is a write of its own, and leaves a sound group.
type consumerGroup struct {
	*group
	*state.Consumer

	sessions map[string]*session // By member id.
	// hashed is an image in which the subscribed topics are those of the last assignment.
	hashed *metadata.Image
	// viewed spares the members' access rules from being applied again to the same topics.
	viewed view
	// resolveAgainAt is nonzero while the matches of some pattern could not be stored.
	resolveAgainAt time.Duration
}

func resumeConsumer(base *group) *consumerGroup {
	g := &consumerGroup{group: base, Consumer: base.stored.Consumer, sessions: map[string]*session{}}
	for _, m := range g.SortedMembers() {
		g.startSession(m)
		g.watchRevocation(m)
	}
	g.c.resolver.watch(g)
	return g
}

func (g *consumerGroup) stop() {
	for _, id := range sortedKeys(g.sessions) {
		g.endSession(id)
	}
	g.c.resolver.forget(g)
}

// follow keeps the timers in step with records that were just applied.
func (g *consumerGroup) follow(records []state.Record) {
	g.Consumer = g.stored.Consumer // It is a new one if the records left it blank on the way.
	for _, r := range records {
		if r.Kind == state.KindSubscription || r.Kind == state.KindMatches {
			g.viewed = view{}
		}
		if r.Kind != state.KindSubscription && r.Kind != state.KindCurrent {
			continue
		}
		m := g.Members[r.Name]
		if m == nil {
			g.endSession(r.Name)
			continue
		}
		if g.sessions[m.ID] == nil {
			g.startSession(m)
		}
		if r.Kind == state.KindCurrent {
			g.watchRevocation(m)
		} else {
			g.followSubscription(m.Subscription)
		}
	}
}

// followSubscription allows for a new subscriber, who under access rules may see other topics than the rest.
func (g *consumerGroup) followSubscription(s *state.Subscription) {
	restricted := enforced(g.c.host.Image()) != nil
	if restricted {
		g.hashed = nil
	}
	if s.Pattern != "" && (restricted || g.Matches[s.Pattern] == nil) {
		g.c.resolver.add(g, s.Pattern)
	}
}

// member finds the sender of a request.
func (g *consumerGroup) member(id string, instanceID *string) (*state.Member, *metadata.Error) {
	m := g.Members[id]
	if instanceID != nil {
		if m = g.Instances[*instanceID]; m != nil && m.ID != id {
			return nil, metadata.Errorf(kerr.FencedInstanceID, "instance %.80q now belongs to member %.80q", *instanceID, m.ID)
		}
	}
	if m == nil {
		return nil, metadata.Errorf(kerr.UnknownMemberID, "group %.80q has no member %.80q", g.id, id)
	}
	return m, nil
}

// full reports whether the sender of a request would be one member too many.
func (g *consumerGroup) full(memberID string, instanceID *string) bool {
	return g.holder(instanceID) == nil && len(g.Members) >= g.c.limits.ConsumerMaxSize && g.Members[memberID] == nil
}

// holder returns the member that has an instance id, or nil. instanceID may be nil.
func (g *consumerGroup) holder(instanceID *string) *state.Member {
	if instanceID == nil {
		return nil
	}
	return g.Instances[*instanceID]
}

func (g *consumerGroup) nextEpoch() *state.Epoch {
	return &state.Epoch{Epoch: g.Epoch.Epoch + 1, TopicsHash: g.Epoch.TopicsHash}
}

// subscribe returns the records that give member id a subscription. If old has
// another id, the member takes its place and its partitions.
func (g *consumerGroup) subscribe(old *state.Member, id string, s *state.Subscription) (records []state.Record) {
	was := old.Subscription
	if old.ID != id {
		records = append(state.DeleteMember(old.ID), s.Of(id), (&state.Target{Partitions: old.Target.Partitions}).Of(id))
	} else if !s.Equal(was) {
		records = append(records, s.Of(id))
	}
	newPattern := s.Pattern != was.Pattern
	if newPattern && g.Patterns[was.Pattern] == 1 {
		records = append(records, state.Delete(state.KindMatches, was.Pattern))
	}
	// A pattern that is new to the group raises the epoch later, when it has been resolved.
	newTopics := !s.SameTopics(was) || newPattern && (s.Pattern == "" || g.Matches[s.Pattern] != nil)
	if newTopics || s.Assignor != was.Assignor && g.assignorAfter(was.Assignor, s.Assignor) != g.assignor() {
		records = append(records, g.nextEpoch().Record())
	}
	return records
}

// inherit returns the records by which member id takes over from a static member's old self.
func (g *consumerGroup) inherit(old *state.Member, id string, s *state.Subscription) []state.Record {
	current := *old.Current
	current.Epoch, current.PreviousEpoch = 0, 0
	return append(g.subscribe(old, id, s), current.Of(id))
}

// remove takes members out of the group, which frees their partitions. It may
// leave the group a classic one.
func (g *consumerGroup) remove(gone ...*state.Member) *kerr.Error {
	if g.downgrade(gone) {
		return nil
	}
	var records []state.Record
	dropped := state.Counts[string]{}
	for _, m := range gone {
		records = append(records, state.DeleteMember(m.ID)...)
		pattern := m.Subscription.Pattern
		if dropped.Add(pattern, 1); dropped[pattern] == g.Patterns[pattern] {
			records = append(records, state.Delete(state.KindMatches, pattern))
		}
	}
	next := g.nextEpoch()
	if len(gone) < len(g.Members) {
		return g.write(append(records, next.Record())...)
	}
	next.TopicsHash, next.EmptiedAt = 0, g.c.now()
	return g.write(append(records, next.Record(), (&state.TargetEpoch{Epoch: next.Epoch}).Record())...)
}

// subscribed reports whether a subscription covers a topic.
func (g *consumerGroup) subscribed(s *state.Subscription, topic string) bool {
	_, named := slices.BinarySearch(s.Topics, topic)
	_, matched := slices.BinarySearch(g.Matched(s.Pattern), topic)
	return named || matched
}

// subscribedTopics returns the names that any member subscribes to, in order.
func (g *consumerGroup) subscribedTopics() []string {
	names := sortedKeys(g.Topics)
	for _, m := range g.Matches {
		names = append(names, m.Topics...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// settled reports whether m owns all of its target, and nothing else.
func (g *consumerGroup) settled(m *state.Member) bool {
	return m.Current.Progress == state.Settled && m.Current.Epoch == g.TargetEpoch.Epoch
}

// status is Kafka's name for where the group stands.
func (g *consumerGroup) status() string {
	switch {
	case len(g.Members) == 0:
		return string(empty)
	case g.assignmentDue():
		return "Assigning"
	}
	for _, m := range g.Members {
		if !g.settled(m) {
			return "Reconciling"
		}
	}
	return string(stable)
}
