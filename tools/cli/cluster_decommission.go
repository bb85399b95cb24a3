package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/balance"
)

// maxDrains bounds the rounds of moves: a live node may be given new partitions
// until it is unregistered.
const maxDrains = 20

type decommission struct {
	mover
	id     int32
	report moveReport
}

func clusterDecommissionCommand(s *shared) *cobra.Command {
	d := &decommission{mover: mover{shared: s}}
	cmd := &cobra.Command{
		Use:     "decommission ID",
		Short:   "Move every replica off a node, live or dead, and remove it from the cluster",
		Example: "  millrace cluster decommission 3 --dry-run\n  millrace cluster decommission 3 --throttle 50MiB",
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := parseNodeIDs(cmd, args)
			if err != nil {
				return err
			}
			if len(ids) > 1 {
				return usageError(cmd, errors.New("name one node at a time"))
			}
			d.id, d.report = ids[0], moveReport{Moves: reassignments{}}
			return d.run(cmd, d.remove)
		},
	}
	d.declare(cmd)
	return cmd
}

func (d *decommission) involves(p *partitionState) bool { return slices.Contains(p.Replicas, d.id) }

func (d *decommission) remove() error {
	for range maxDrains {
		if err := d.drain(); err != nil {
			return err
		}
		if d.report.Status != "" {
			return d.print(d.cmd, d.report, d.report.Moves.rows())
		}
	}
	return fmt.Errorf("node %d was emptied %d times, and each time new partitions were placed on it; stop the node, and run this again", d.id, maxDrains)
}

// drain gives the report a status once there is no more to do.
func (d *decommission) drain() error {
	plan, err := d.begin(d.plan)
	if err != nil {
		return err
	}
	d.announce(plan)
	d.report.Moves = append(d.report.Moves, plan...)
	switch {
	case d.dryRun:
		d.report.Status = "planned"
		return nil
	case d.noWait:
		d.report.Status = "started"
		notef(d.cmd, "run this again without --no-wait to remove node %d", d.id)
		return d.step(d.noteThrottle)
	}
	if err := d.wait(d.involves); err != nil {
		return err
	}
	if err := d.step(d.unregister); err != nil || d.report.Status == "" {
		return err
	}
	if err := d.awaitExit(); err != nil {
		return fmt.Errorf("node %d holds no replicas, but may still be in the quorum, so do not stop or wipe it yet: %w", d.id, err)
	}
	notef(d.cmd, "node %d is out of the cluster; wipe its data directories before you use them again", d.id)
	return nil
}

func (d *decommission) plan(ctx context.Context, v *survey) (reassignments, error) {
	if err := v.checkNodes([]int32{d.id}); err != nil {
		if q, _ := v.describeQuorum(ctx); slices.Contains(q.members, d.id) {
			return nil, nil // An earlier run unregistered it.
		}
		return nil, err
	}
	rest := without(v.nodeIDs(), []int32{d.id})
	if len(rest) == 0 {
		return nil, fmt.Errorf("node %d is the only node; add another with \"millrace cluster join\" first", d.id)
	}
	plan, err := v.plan(ctx, balance.Fill, rest, v.partitions, func(p *partitionState) int {
		if p.internal { // These follow the size of the cluster.
			return min(len(p.target()), len(rest))
		}
		return len(p.target())
	})
	if short, ok := errors.AsType[*balance.ShortageError](err); ok {
		remedy := fmt.Sprintf("add a node with \"millrace cluster join\", or keep fewer with \"millrace cluster rebalance --topic %s --replication-factor %d\"", short.Topic, short.Nodes)
		if down := v.absent(rest); len(down) > 0 {
			remedy = "start " + nodesNamed(down) + ", or add a node with \"millrace cluster join\""
		}
		return nil, fmt.Errorf("without node %d, %w; %s", d.id, err, remedy)
	}
	if len(rest) == 2 && len(d.report.Moves) == 0 {
		notef(d.cmd, "warning: two nodes cannot fail over, and new topics will need --replication-factor")
	}
	return plan, err
}

// unregister leaves a node that has replicas again to the next round.
func (d *decommission) unregister(ctx context.Context, v *survey) error {
	if len(v.where(d.involves)) > 0 {
		return nil
	}
	if v.node(d.id) != nil { // An earlier try may have lost only its answer.
		if err := d.settle(ctx, v, func(*partitionState) bool { return true }); err != nil {
			return err
		}
		resp, err := (&kmsg.UnregisterBrokerRequest{BrokerID: d.id}).RequestWith(ctx, v.source)
		if err != nil {
			return err
		}
		if err := answerError("node "+decimal(d.id), resp.ErrorCode, resp.ErrorMessage); err != nil {
			if v.loadPartitions(ctx) == nil && len(v.where(d.involves)) > 0 {
				return nil
			}
			return err
		}
	}
	d.report.Status = "decommissioned"
	return nil
}

// awaitExit waits for the quorum to drop the node, which it does only once the
// other voters can go on without it.
func (d *decommission) awaitExit() error {
	for deadline := time.Now().Add(d.cluster.timeout); ; time.Sleep(retryPause) {
		var obstacle error
		err := d.step(func(ctx context.Context, v *survey) error {
			q, err := v.describeQuorum(ctx)
			obstacle = cmp.Or(err, q.stillHolds(d.id))
			return nil
		})
		if err != nil {
			return err
		}
		if obstacle == nil || time.Now().After(deadline) {
			return obstacle
		}
	}
}

// stillHolds says why a node is a member yet, and is nil if it is not.
func (q quorum) stillHolds(id int32) error {
	if !slices.Contains(q.members, id) {
		return nil
	}
	if behind := without(q.voters, append([]int32{id}, q.current...)); len(behind) > 0 {
		return fmt.Errorf("the other voters lack a majority without %s; start or decommission what is down, and node %d then leaves by itself", nodesNamed(behind), id)
	}
	return errors.New("the quorum has yet to drop it; run this again to keep waiting")
}
