package sim

import (
	"fmt"
	"slices"
	"time"
)

// RecoveryTime is how long a cluster may take to settle once nothing is wrong with it.
const RecoveryTime = 45 * time.Second

// Settle waits until every broker is ready and knows that all is well: no node is fenced,
// every ISR is full, the preferred replicas lead, and each node is in the Raft group once.
func (c *Cluster) Settle() {
	c.t.Helper()
	deadline := c.Elapsed() + RecoveryTime
	for err := c.unsettled(); err != nil; err = c.unsettled() {
		if c.Elapsed() > deadline {
			c.failf("the cluster has not recovered in %v: %v", RecoveryTime, err)
		}
		c.recallResigned()
		c.RunFor(50 * time.Millisecond)
	}
}

// recallResigned does as an operator who has replaced a slow disk. The controller would
// let a leader that resigned rest for minutes.
func (c *Cluster) recallResigned() {
	for _, p := range c.followed {
		if p.state != live || !p.AllInSync() || p.leader == p.Replicas()[0] {
			continue
		}
		if preferred, _ := p.leader.image.Broker(p.newest.Replicas[0]); preferred.Resignations() > 0 {
			p.leader.Try(p.ElectRequest(Preferred))
		}
	}
}

func (c *Cluster) unsettled() error {
	for _, b := range c.Brokers {
		if err := b.unsettled(); err != nil {
			return fmt.Errorf("%s: %w", b, err)
		}
	}
	q, err := c.Contact().Quorum()
	if err != nil {
		return fmt.Errorf("DescribeQuorum: %w", err)
	}
	members := slices.Sorted(slices.Values(slices.Concat(q.Voters, q.Learners)))
	if voters := int(c.Broker().Settings.number("controller.quorum.size", 3)); !slices.Equal(members, idsOf(c.Brokers)) || len(c.Brokers) >= voters && len(q.Voters) < voters {
		return fmt.Errorf("the Raft group is %+v", q)
	}
	return nil
}

func (b *Broker) unsettled() error {
	if b.Exiting() {
		b.cluster.failf("%s has exited: %v", b, b.AwaitExit())
	}
	if !b.Running() {
		b.cluster.failf("%s is down, so the cluster cannot settle", b)
	}
	if err := b.Ready(); err != nil {
		return err
	}
	for _, other := range b.cluster.Brokers {
		if seen, ok := b.image.Broker(other.ID); !ok || seen.Fenced {
			return fmt.Errorf("it sees %s as fenced or unknown", other)
		}
	}
	for _, p := range b.cluster.followed {
		switch seen := p.in(b.image); {
		case p.state != live:
		case seen == nil:
			return fmt.Errorf("it does not know %s", p)
		case seen.PartitionEpoch != p.newest.PartitionEpoch || !allInSync(seen) || seen.Leader != seen.Replicas[0]:
			return fmt.Errorf("it sees %s with %s", p, describe(seen))
		}
	}
	return nil
}
