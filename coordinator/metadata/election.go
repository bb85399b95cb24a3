package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ElectLeader is an election that no failure calls for (KIP-460). It gives the lead
// to the preferred replica, or if Unclean gives an offline partition to whichever
// replica is running, at the cost of the records that it lacks.
type ElectLeader struct {
	Topic     TopicID
	Partition int32
	Unclean   bool
}

func (r *ElectLeader) fields(c *codec) {
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	c.flag(&r.Unclean)
}

func (r *ElectLeader) apply(d *Draft) *Error {
	if r.Unclean {
		return d.change(r.Topic, r.Partition, electUnclean)
	}
	return d.change(r.Topic, r.Partition, electPreferred)
}

func electPreferred(p Partition, _ rules) (Partition, *Error) {
	switch preferred := p.Replicas[0]; {
	case p.Leader == preferred:
		return p, Errorf(kerr.ElectionNotNeeded, "the preferred replica, on broker %d, already leads", preferred)
	case !slices.Contains(p.ISR, preferred):
		return p, Errorf(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not in sync", preferred)
	default:
		p.Leader = preferred
		return p, nil
	}
}

// electUnclean takes even a lost replica if there is no other. No setting does
// that, since it gives up files from which something might be saved.
func electUnclean(p Partition, r rules) (Partition, *Error) {
	if p.Leader != NoLeader {
		return p, Errorf(kerr.ElectionNotNeeded, "broker %d leads", p.Leader)
	}
	node := r.bestUnclean(&p)
	if node == NoLeader {
		node = first(only(p.Replicas, r.live))
	}
	if node == NoLeader {
		return p, Errorf(kerr.EligibleLeadersNotAvailable, "the replicas are on brokers %v, and none of those is running", p.Replicas)
	}
	return p.forcedOn(node), nil
}
