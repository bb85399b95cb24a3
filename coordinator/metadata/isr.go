package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Member is a replica as its leader knew it when it caught up.
type Member struct {
	ID    int32
	Epoch int64 // Its broker's.
	Since int32 // Its Home's.
}

// AlterISR is a leader's request for another ISR. If the leader and both epochs
// are right it always raises PartitionEpoch, even when it admits nobody. So a
// leader counts a joiner until its image's PartitionEpoch moves, and needs no answer.
type AlterISR struct {
	Topic                                          TopicID
	Partition, Leader, LeaderEpoch, PartitionEpoch int32
	// ISR is all that should be in it. The leader is, listed or not.
	ISR []Member
	// Resign hands the lead to another member, if there is one.
	Resign bool
}

func (r *AlterISR) fields(c *codec) {
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	number(c, &r.Leader)
	number(c, &r.LeaderEpoch)
	number(c, &r.PartitionEpoch)
	list(c, &r.ISR, func(c *codec, m *Member) {
		number(c, &m.ID)
		number(c, &m.Epoch)
		number(c, &m.Since)
	})
	c.flag(&r.Resign)
}

func (r *AlterISR) apply(d *Draft) *Error {
	return d.change(r.Topic, r.Partition, func(p Partition, rules rules) (Partition, *Error) {
		switch {
		case r.Leader == NoLeader || r.Leader != p.Leader || r.LeaderEpoch != p.LeaderEpoch:
			return p, Errorf(kerr.FencedLeaderEpoch, "broker %d does not lead in epoch %d", r.Leader, r.LeaderEpoch)
		case r.PartitionEpoch != p.PartitionEpoch:
			return p, Errorf(kerr.InvalidUpdateVersion, "the partition's epoch is %d, not %d", p.PartitionEpoch, r.PartitionEpoch)
		}
		p.ISR = r.admitted(&d.Image, &p)
		p.PartitionEpoch++
		if r.Resign {
			d.countResignation(p.Leader)
			p = rules.resign(p)
		}
		return p, nil
	})
}

// admitted lists the members that stay, in their order, and then those that join.
func (r *AlterISR) admitted(m *Image, p *Partition) []int32 {
	wanted := []int32{p.Leader}
	for _, member := range r.ISR {
		if slices.Contains(p.ISR, member.ID) || m.mayJoin(p, member) {
			wanted = with(wanted, member.ID)
		}
	}
	return with(within(p.ISR, wanted), wanted...)
}

// mayJoin reports whether a replica is still the one that caught up (KIP-903).
func (m *Image) mayJoin(p *Partition, joiner Member) bool {
	home, _ := p.Home(joiner.ID)
	b, _ := m.Broker(joiner.ID)
	return home.Recorded() && home.Since == joiner.Since && !slices.Contains(p.Lost, joiner.ID) &&
		b.Epoch == joiner.Epoch && !b.Fenced
}

// resign takes the old leader out of the ISR too, unless the minimum needs it.
func (r rules) resign(p Partition) Partition {
	others := without(p.ISR, p.Leader)
	if len(others) >= r.minimum(&p) {
		p.ISR = others
	}
	if len(others) > 0 {
		p.Leader = first(within(p.Replicas, others))
	}
	return p
}
