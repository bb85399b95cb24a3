package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"millrace/bench/machine"
	"millrace/bench/members"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	groupMembers    = 500
	partitionsEach  = 4
	offsetsTopic    = "__consumer_offsets"
	classicInterval = time.Second // Between heartbeats. Most clients' 3 s would only add waiting.
	// joinPause separates a join from the heartbeats that settled the group. Without it,
	// the newcomer's next heartbeat would race the others', and lose a whole interval or not.
	joinPause = 250 * time.Millisecond
	// sharedTopic is the groups'. It is empty, and lasts as long as its broker, since
	// Kafka takes seconds to create and delete so many partitions.
	sharedTopic = "shared"
)

func (t *trial) groupSize() int { return max(2, int(t.size(groupMembers))) }

// withGroup lends use a new group on a steady broker.
func (t *trial) withGroup(ctx context.Context, protocol members.Protocol, use func(*members.Group) error) error {
	if t.groups++; t.groups == 1 {
		err := t.broker.With(func(c *peer.Client) error { return c.CreateTopic(ctx, sharedTopic, t.groupSize()*partitionsEach, nil) })
		if err != nil {
			return err
		}
	}
	cfg := members.Config{Addr: t.broker.Addr, Group: fmt.Sprint("group", t.groups), Topic: sharedTopic, Protocol: protocol, Heartbeat: classicInterval}
	return members.Run(ctx, cfg, func(g *members.Group) error {
		if err := t.steady(ctx); err != nil {
			return err
		}
		return use(g)
	})
}

func groups(protocol members.Protocol) measurement {
	return func(ctx context.Context, t *trial) error {
		return t.withGroup(ctx, protocol, func(g *members.Group) error {
			if t.Contender == results.KafkaFsync {
				return t.commitWithFsync(ctx, g)
			}
			if err := t.rebalance(ctx, g); err != nil {
				return err
			}
			return t.commit(g)
		})
	}
}

func (t *trial) rebalance(ctx context.Context, g *members.Group) error {
	before := t.broker.Process().CPU()
	for _, change := range []struct {
		metric results.Metric
		pause  time.Duration
		make   func() (time.Duration, error)
	}{
		{results.SettleSeconds, 0, func() (time.Duration, error) { return g.Join(t.groupSize()) }},
		{results.JoinSeconds, joinPause, func() (time.Duration, error) { return g.Join(1) }},
		{results.LeaveSeconds, 0, g.Leave},
	} {
		if err := machine.Sleep(ctx, change.pause); err != nil {
			return err
		}
		took, err := change.make()
		if err != nil {
			return err
		}
		t.Metrics[change.metric] = took.Seconds()
	}
	t.Metrics[results.RebalanceCPU] = (t.broker.Process().CPU() - before).Seconds()
	return nil
}

func (t *trial) commit(g *members.Group) error {
	if _, err := g.Commit(t.scaled(plainWindow / 4)); err != nil {
		return err
	}
	w := t.openWindow()
	commits, err := g.Commit(t.scaled(plainWindow))
	if err != nil {
		return err
	}
	w.close(t.Metrics)
	t.Metrics[results.CommitsPerSecond] = float64(len(commits.Times)) / commits.Took.Seconds()
	t.Metrics[results.CommitP50], t.Metrics[results.CommitP99] = percentile(commits.Times, 50), percentile(commits.Times, 99)
	return w.err
}

// commitWithFsync has the offsets topic sync every append, for this trial only.
func (t *trial) commitWithFsync(ctx context.Context, g *members.Group) error {
	return t.broker.With(func(c *peer.Client) error {
		flushEvery := func(n *string) error { return c.SetTopic(ctx, offsetsTopic, map[string]*string{"flush.messages": n}) }
		err := flushEvery(new("1"))
		if err == nil {
			_, err = g.Join(t.groupSize())
		}
		if err == nil {
			err = t.commit(g)
		}
		return errors.Join(err, flushEvery(nil))
	})
}
