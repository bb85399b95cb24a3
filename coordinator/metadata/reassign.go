package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Reassign moves a partition to other brokers (KIP-455), in place of any move that
// is under way. With no Replicas it cancels that move.
type Reassign struct {
	Topic     TopicID
	Partition int32
	Replicas  []int32
	// Limit is the most replicas that a broker may hold afterwards.
	Limit int32
}

func (r *Reassign) fields(c *codec) {
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	nodeList(c, &r.Replicas)
	number(c, &r.Limit)
}

func (r *Reassign) apply(d *Draft) *Error {
	if len(r.Replicas) == 0 {
		return d.change(r.Topic, r.Partition, cancelReassignment)
	}
	return d.change(r.Topic, r.Partition, func(p Partition, rules rules) (Partition, *Error) {
		if err := d.checkReplicas(r.Replicas); err != nil {
			return p, err
		}
		return rules.reassign(p, r.Replicas), d.checkRoom([][]int32{without(r.Replicas, p.Replicas...)}, r.Limit)
	})
}

// reassign starts p towards target. The replicas that an earlier move was adding,
// and that target lacks, go at once if p can spare them, and otherwise last.
func (r rules) reassign(p Partition, target []int32) Partition {
	if abandoned := without(p.Adding, target...); r.canSpare(&p, abandoned) {
		p = p.withReplicas(without(p.Replicas, abandoned...))
	}
	adding := with(within(p.Adding, target), without(target, p.Replicas...)...)
	removing := sorted(without(p.Replicas, target...))
	p = p.withReplicas(slices.Concat(target, removing))
	p.Adding, p.Removing = sorted(adding), removing
	return p
}

func cancelReassignment(p Partition, r rules) (Partition, *Error) {
	switch {
	case !p.Reassigning():
		return p, Errorf(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	case !r.canSpare(&p, p.Adding):
		return p, Errorf(kerr.InvalidReplicaAssignment,
			"cancelling could lose records: the new replicas %v hold what too few of the old ones %v do; bring those back, or reassign the partition",
			p.Adding, without(p.Replicas, p.Adding...))
	}
	p.Removing = nil
	return p.withReplicas(without(p.Replicas, p.Adding...)), nil
}

// canSpare reports whether the logs on nodes may be deleted. If any of them is
// complete, a leader and the minimum of complete logs must remain. If no log is
// complete, any that holds something may be the best there is.
func (r rules) canSpare(p *Partition, nodes []int32) bool {
	complete := with(p.ISR, p.Electable()...)
	switch kept := without(complete, nodes...); {
	case len(complete) == 0:
		return !slices.ContainsFunc(nodes, p.recorded)
	case len(kept) == len(complete):
		return true
	default:
		return len(kept) >= r.minimum(p) && len(without(p.ISR, nodes...)) > 0
	}
}

// finishReassignment drops the old replicas once the new ones are in sync, and
// what is left is at the minimum that will then hold. As in Kafka, a partition that
// shrinks gives up no replica that is in sync for one that is not.
func (r rules) finishReassignment(p Partition) Partition {
	if !p.Reassigning() || len(without(p.Adding, p.ISR...)) > 0 {
		return p
	}
	done := p.withReplicas(p.Target())
	done.Adding = nil
	weakened := len(p.Removing) > len(p.Adding) && len(done.ISR) < min(len(p.ISR), len(done.Replicas))
	if weakened || len(done.ISR) < r.minimum(&done) {
		return p
	}
	return done
}
