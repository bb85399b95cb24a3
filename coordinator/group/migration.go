package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// migrates reports whether the policy lets a live group "upgrade", or "downgrade".
func (c *Coordinator) migrates(direction string) bool {
	return c.limits.MigrationPolicy == "bidirectional" || c.limits.MigrationPolicy == direction
}

// asConsumer returns the consumer group that g is, or a draft of the one that some
// records would make of it. A draft is only for reading.
func (g *group) asConsumer() (*consumerGroup, []state.Record, *metadata.Error) {
	if g.consumer != nil {
		return g.consumer, nil, nil
	}
	draft := &consumerGroup{group: g, Consumer: state.NewConsumer()}
	if g.empty() {
		return draft, g.stored.Tombstones(), nil
	}
	records, obstacle := g.classic.upgrade()
	if obstacle != "" {
		return nil, nil, metadata.Errorf(kerr.GroupIDNotFound, "classic group %.80q cannot become a consumer group: %s", g.id, obstacle)
	}
	var upgraded state.Group
	for _, r := range records {
		upgraded.Apply(r)
	}
	draft.Consumer = upgraded.Consumer
	draft.Epoch = &state.Epoch{Epoch: g.classic.generation}
	// Without the hash, an assignment follows even if the joiner changes nothing.
	if topics, hash := draft.assignable(g.c.host.Image()); g.classic.phase == stable && draft.holdsAll(topics) {
		draft.Epoch.TopicsHash = hash
	}
	return draft, slices.Concat(g.stored.Tombstones(), records, []state.Record{draft.Epoch.Record()}), nil
}

func (g *consumerGroup) holdsAll(topics []*metadata.Topic) bool {
	unassigned := 0
	for _, t := range topics {
		unassigned += len(t.Partitions)
	}
	for _, m := range g.Members {
		unassigned -= len(m.Current.Assigned)
	}
	return unassigned == 0
}

// upgrade returns the records of a consumer group in which each member keeps its
// partitions and has the generation as its epoch, or says why there is none.
func (g *classicGroup) upgrade() (records []state.Record, obstacle string) {
	switch {
	case !g.c.migrates("upgrade"):
		return nil, "group.consumer.migration.policy does not allow it"
	case g.protocolType != consumerProtocol:
		return nil, "its members are not consumers"
	case len(g.members) > g.c.limits.ConsumerMaxSize:
		return nil, "it has more members than group.consumer.max.size"
	}
	image := g.c.host.Image()
	for _, m := range g.members {
		payload, subscribed := readSubscription(g.metadataOf(m))
		partitions, assigned := readAssignment(m.Assignment, image)
		if !subscribed || !assigned {
			return nil, "its payloads are malformed, or hold a custom assignor's data"
		}
		// Payloads may name any topic, and what is kept of them would tell which exist.
		s := classicSubscription(m.ClassicMember, m.protocols, payload)
		partitions = visible(partitions, s, image)
		current := &state.Current{Epoch: g.generation, PreviousEpoch: g.generation, Assigned: partitions.Since(g.generation)}
		// A cooperative member may not have heard yet of what the last assignment took from it.
		if _, taken := visible(ownedIn(payload, image).owned, s, image).Split(partitions.Has); len(taken) > 0 {
			current.Progress, current.Revoking = state.Revoking, taken.Since(g.generation)
		}
		records = append(records, s.Of(m.ID), (&state.Target{Partitions: partitions}).Of(m.ID), current.Of(m.ID))
	}
	return append(records, (&state.TargetEpoch{Epoch: g.generation}).Record()), ""
}

func classicSubscription(m state.ClassicMember, protocols state.Protocols, payload kmsg.ConsumerMemberMetadata) *state.Subscription {
	return &state.Subscription{
		InstanceID: m.InstanceID, Rack: givenOr(payload.Rack, ""), ClientID: m.ClientID, ClientHost: m.ClientHost, Principal: m.Principal,
		Topics: setOfNames(payload.Topics), RebalanceTimeoutMillis: m.RebalanceTimeoutMillis,
		Protocols: protocols, SessionTimeoutMillis: m.SessionTimeoutMillis,
	}
}

// downgrade makes the group a classic one if, without some members, only classic
// ones remain. It reports whether it did: g is then of no more use.
func (g *consumerGroup) downgrade(gone []*state.Member) bool {
	left, classic := len(g.Members)-len(gone), g.ClassicMembers
	for _, m := range gone {
		if m.Subscription.Classic() {
			classic--
		}
	}
	if left == 0 || classic < left || left > g.c.limits.MaxSize || !g.c.migrates("downgrade") {
		return false
	}
	members := slices.DeleteFunc(g.SortedMembers(), func(m *state.Member) bool { return slices.Contains(gone, m) })
	offers := make([]state.Protocols, len(members))
	for i, m := range members {
		offers[i] = m.Subscription.Protocols
	}
	next := g.asClassic(members, vote(offers))
	// With no leader stored, the group rebalances, even if it is loaded anew first.
	if len(gone) == 0 && g.status() == string(stable) {
		next.Leader = members[0].ID
	}
	if g.write(append(g.stored.Tombstones(), next.Record())...) != nil {
		return false
	}
	for i, m := range g.classic.members {
		g.classic.setProtocols(m, offers[i])
	}
	g.c.log.Info("a consumer group has become a classic one", "group", g.id)
	return true
}

func (g *consumerGroup) asClassic(members []*state.Member, protocol string) *state.Classic {
	next := &state.Classic{ProtocolType: consumerProtocol, Generation: g.Epoch.Epoch, Protocol: &protocol, ChangedAt: g.c.now()}
	for _, m := range members {
		s := m.Subscription
		payload, _ := s.Protocols.Metadata(protocol)
		next.Members = append(next.Members, state.ClassicMember{
			ID: m.ID, InstanceID: s.InstanceID, ClientID: s.ClientID, ClientHost: s.ClientHost, Principal: s.Principal,
			RebalanceTimeoutMillis: s.RebalanceTimeoutMillis, SessionTimeoutMillis: s.SessionTimeoutMillis,
			Metadata: payload, Assignment: writeAssignment(m.Current.Held(), s, g.c.host.Image()),
		})
	}
	return next
}
