package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/settings"
	"millrace/tools/cli/display"
)

// A diskMover starts moves between one node's directories, and sees them through.
type diskMover struct {
	*shared
	node           int32
	dryRun, noWait bool
	throttle       throttle

	cmd     *cobra.Command
	cluster *cluster
	broker  *kgo.Broker
}

func (m *diskMover) declareNode(cmd *cobra.Command) {
	cmd.Flags().Int32Var(&m.node, "node", 0, "the node's `ID`; needed if the cluster has several")
}

func (m *diskMover) declare(cmd *cobra.Command) {
	m.declareNode(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&m.dryRun, "dry-run", false, "show the moves, and change nothing")
	flags.BoolVar(&m.noWait, "no-wait", false, "start the moves and exit; the node finishes them")
	flags.Var(&m.throttle, "throttle", "limit the node's copying to this `RATE`, such as 50MB/s, until the moves end"+throttleWords)
}

func (m *diskMover) run(cmd *cobra.Command, makePlan func(disks) (diskMoves, error)) error {
	return m.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
		m.cmd, m.cluster = cmd, c
		if err := awaitDone(cmd.Context(), c, m.findNode); err != nil {
			return err
		}
		ds, err := m.look()
		if err != nil {
			return err
		}
		plan, err := makePlan(ds)
		if err == nil && !m.dryRun {
			err = m.carryOut(plan)
		}
		if err != nil {
			return err
		}
		if len(plan) == 0 {
			notef(cmd, "there is nothing to move")
		}
		return m.print(cmd, append(diskMoves{}, plan...), plan.rows())
	})
}

func (m *diskMover) findNode(ctx context.Context, c *cluster) error {
	v, err := c.surveyNodes(ctx)
	if err != nil {
		return err
	}
	if !m.cmd.Flags().Changed("node") {
		if len(v.nodes) != 1 {
			return usageError(m.cmd, fmt.Errorf("name one of %s with --node", nodesNamed(v.nodeIDs())))
		}
		m.node = v.nodes[0].ID
	}
	if err := v.checkNodes([]int32{m.node}); err != nil {
		return err
	}
	m.broker, err = c.at(v.node(m.node).Address)
	return err
}

func (m *diskMover) look() (disks, error) {
	return await(m.cmd.Context(), m.cluster, func(ctx context.Context, c *cluster) (disks, error) { return c.disksOf(ctx, m.node, m.broker) })
}

func (m *diskMover) carryOut(plan diskMoves) error {
	if m.throttle.given {
		if err := m.setThrottle(m.throttle.rate); err != nil {
			return err
		}
	}
	err := awaitDone(m.cmd.Context(), m.cluster, func(ctx context.Context, _ *cluster) error { return m.start(ctx, plan) })
	if err == nil && !m.noWait {
		err = m.wait(plan)
	}
	switch {
	case m.throttle.rate == 0:
		return err
	case err == nil && !m.noWait:
		return m.setThrottle(0)
	}
	notef(m.cmd, "node %d's moves stay %s; --throttle default undoes that", m.node, throttledTo(m.throttle.rate))
	return err
}

// setThrottle removes the node's stored rate if the new one is zero.
func (m *diskMover) setThrottle(rate int64) error {
	change := settingsChange{values: newSettings{settings.MoveRateKey: nil}}
	if rate > 0 {
		change.values[settings.MoveRateKey] = new(decimal(rate))
	}
	return awaitDone(m.cmd.Context(), m.cluster, func(ctx context.Context, _ *cluster) error {
		return change.send(ctx, m.broker, resource{kmsg.ConfigResourceTypeBroker, "node", decimal(m.node)}, false)
	})
}

// start sends the moves a few at a time, since a request may have only so many elements.
func (m *diskMover) start(ctx context.Context, plan diskMoves) (refusal error) {
	const perRequest = 500
	for part := range slices.Chunk(plan, perRequest) {
		resp, err := within(ctx, m.cluster.timeout, m.broker, part.request().RequestWith)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				refusal = cmp.Or(refusal, answerError(fmt.Sprintf("the move of %v", partitionKey{t.Topic, p.Partition}), p.ErrorCode, nil))
			}
		}
	}
	return refusal
}

// request names each directory, and each topic in it, once.
func (ms diskMoves) request() *kmsg.AlterReplicaLogDirsRequest {
	byDir := map[string]assignment{}
	for _, m := range ms {
		if byDir[m.To] == nil {
			byDir[m.To] = assignment{}
		}
		byDir[m.To][m.Topic] = append(byDir[m.To][m.Topic], m.Partition)
	}
	req := kmsg.NewPtrAlterReplicaLogDirsRequest()
	for dir, topics := range byDir {
		wish := kmsg.AlterReplicaLogDirsRequestDir{Dir: dir}
		for topic, partitions := range topics {
			wish.Topics = append(wish.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: topic, Partitions: partitions})
		}
		req.Dirs = append(req.Dirs, wish)
	}
	return req
}

// wait returns once none of the plan's replicas is moving. It never gives up on slow moves.
func (m *diskMover) wait(plan diskMoves) error {
	progress := newProgress()
	defer progress.end()
	for nap := retryPause; ; nap = min(nap*5/4, maxPollPause) {
		ds, err := m.look()
		if errors.Is(err, errInterrupted) {
			return fmt.Errorf("%w; the moves go on. Run the command again to follow them, or \"millrace disk cancel --node %d\" to undo them", err, m.node)
		} else if err != nil {
			return err
		}
		moving, bytes, stayed := plan.standing(ds)
		if moving == 0 && len(stayed) > 0 {
			return errors.New(abridged(fmt.Sprintf("%s did not arrive, through a restart, a cancel, or a cause that node %d has logged:", counted(len(stayed), "replica"), m.node), stayed))
		} else if moving == 0 {
			return nil
		}
		progress.update(time.Now(), func() string {
			return fmt.Sprintf("%s still moving, %s to copy", counted(moving, "replica"), display.Size(bytes))
		})
		select {
		case <-m.cmd.Context().Done():
		case <-time.After(nap):
		}
	}
}

// standing says how the moves are doing. A replica that has left the node needs none.
func (ms diskMoves) standing(ds disks) (moving int, bytes int64, stayed []string) {
	now := map[partitionKey]*storedReplica{}
	for _, r := range ds.replicas() {
		now[r.key()] = r
	}
	for _, m := range ms {
		switch r := now[m.key()]; {
		case r == nil:
			if _, err := ds.working(m.From); err != nil {
				stayed = append(stayed, fmt.Sprintf("%v was in %s, which is offline", m.key(), m.From))
			} else if _, err := ds.working(m.To); err != nil {
				stayed = append(stayed, fmt.Sprintf("%v was bound for %s, which is offline", m.key(), m.To))
			}
		case r.MovingTo != "":
			moving, bytes = moving+1, bytes+max(0, r.Bytes-r.Copied)
		case r.Dir != m.To:
			stayed = append(stayed, fmt.Sprintf("%v is in %s", m.key(), r.Dir))
		}
	}
	return moving, bytes, stayed
}
