package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// reconcile takes a member one step towards its target. It revokes before it
// assigns, and assigns only what nobody holds, so no partition has two owners.
// narrowed says that the member may hold topics that it no longer wants, or may not see.
func (g *consumerGroup) reconcile(m *state.Member, says claim, narrowed bool) *kerr.Error {
	next := m.Current
	switch {
	case !g.settled(m) && !says.holdsAny(m.Current.Revoking):
		next = g.towardsTarget(m, says)
	case narrowed:
		next = g.withoutUnsubscribed(m, says)
	}
	if next.Equal(m.Current) {
		return nil
	}
	return g.write(next.Of(m.ID))
}

// towardsTarget is the step of a member that has let go of all that it was asked to.
func (g *consumerGroup) towardsTarget(m *state.Member, says claim) *state.Current {
	now := m.Current
	target, _ := m.Target.Partitions.Split(g.wantedBy(m))
	keep, revoke := now.Assigned.Split(target.Has)
	if says.holdsAny(revoke) {
		return &state.Current{Epoch: now.Epoch, PreviousEpoch: now.Epoch, Progress: state.Revoking, Assigned: keep, Revoking: revoke}
	}
	_, missing := target.Split(keep.Has)
	held, free := missing.Split(func(p state.Grant) bool { return g.heldByAnother(m, p) })
	next := &state.Current{Epoch: g.TargetEpoch.Epoch, PreviousEpoch: now.Epoch}
	next.Assigned = keep.Union(free.Since(next.Epoch))
	if len(held) > 0 {
		next.Progress = state.Waiting
	}
	return next
}

// heldByAnother is for a partition that is not assigned to m.
func (g *consumerGroup) heldByAnother(m *state.Member, p state.Grant) bool {
	holders := g.Holders[p.Partition]
	return holders > 1 || holders == 1 && !m.Current.Revoking.Has(p)
}

// withoutUnsubscribed takes back the topics that a member has dropped, without waiting for a new target.
func (g *consumerGroup) withoutUnsubscribed(m *state.Member, says claim) *state.Current {
	keep, dropped := m.Current.Assigned.Split(g.wantedBy(m))
	if len(dropped) == 0 {
		return m.Current
	}
	next := *m.Current
	next.PreviousEpoch, next.Assigned = next.Epoch, keep
	if revoking := next.Revoking.Union(dropped); says.holdsAny(revoking) {
		next.Progress, next.Revoking = state.Revoking, revoking
	}
	return &next
}

// wantedBy returns a test of whether a partition's topic exists, and m subscribes to it and may see it.
func (g *consumerGroup) wantedBy(m *state.Member) func(state.Grant) bool {
	image := g.c.host.Image()
	sight := sightOf(m.Subscription, image)
	var last metadata.TopicID // A set has each topic's partitions together.
	var wanted bool
	return func(p state.Grant) bool {
		if p.Topic != last {
			t := image.TopicByID(p.Topic)
			last, wanted = p.Topic, t != nil && g.subscribed(m.Subscription, t.Name) && sight.sees(t.Name)
		}
		return wanted
	}
}
