package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"millrace/tools/cli/balance"
)

type rebalance struct {
	mover
	topics []string
	factor int16
	cancel bool
}

// A moveReport is what a command that moves partitions did.
type moveReport struct {
	Status string        `json:"status"`
	Moves  reassignments `json:"moves"`
}

func clusterRebalanceCommand(s *shared) *cobra.Command {
	r := &rebalance{mover: mover{shared: s}}
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out replicas and leaders with the fewest moves, or change the number of replicas",
		Long: "Even out replicas and leaders with the fewest moves, or change the number of replicas.\n\n" +
			"The cluster makes the moves, so it is safe to interrupt this command and to run it again.",
		Example: "  millrace cluster rebalance --dry-run\n  millrace cluster rebalance --replication-factor 3 --throttle 50MiB",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(checkTopicFlag(cmd, r.topics), atLeast(cmd, "replication-factor", int64(r.factor), 1)); err != nil {
				return err
			}
			if r.cancel {
				return r.run(cmd, r.undo)
			}
			return r.run(cmd, r.even)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&r.topics, "topic", nil, "move only these `TOPIC,...`, and balance them among themselves")
	flags.Int16Var(&r.factor, "replication-factor", 0, "give each partition `N` replicas; only topics named in --topic lose any (default: as many as it has)")
	flags.BoolVar(&r.cancel, "cancel", false, "return the partitions that are moving to their old replicas")
	r.declare(cmd)
	cmd.MarkFlagsMutuallyExclusive("cancel", "replication-factor")
	return cmd
}

func (r *rebalance) covers(p *partitionState) bool {
	return len(r.topics) == 0 || slices.Contains(r.topics, p.Topic)
}

func (r *rebalance) even() error {
	plan, err := r.begin(r.plan)
	if err != nil {
		return err
	}
	r.announce(plan)
	report := moveReport{"balanced", plan}
	switch {
	case r.dryRun:
		report.Status = "planned"
	case r.noWait:
		report.Status, err = "started", r.step(r.noteThrottle)
	default:
		if err = r.wait(r.covers); err == nil {
			err = r.step(func(ctx context.Context, v *survey) error { return r.settle(ctx, v, r.covers) })
		}
	}
	if err != nil {
		return err
	}
	if len(plan) == 0 {
		notef(r.cmd, "no partition needs a new move")
	}
	return r.print(r.cmd, report, plan.rows())
}

func (r *rebalance) plan(ctx context.Context, v *survey) (reassignments, error) {
	partitions, err := v.inTopics(r.topics)
	if err != nil {
		return nil, err
	}
	if down := v.absent(v.nodeIDs()); len(down) > 0 {
		return nil, fmt.Errorf("a balance without %s would not last; start what is down, or remove it with \"millrace cluster decommission %d\"", nodesNamed(down), down[0])
	}
	if int(r.factor) > len(v.nodes) {
		return nil, fmt.Errorf("--replication-factor %d needs as many nodes, and the cluster has %d; \"millrace cluster join\" adds one", r.factor, len(v.nodes))
	}
	plan, err := v.plan(ctx, balance.Even, v.nodeIDs(), partitions, r.factorOf)
	if err != nil {
		return nil, err
	}
	if r.factor > 0 && slices.ContainsFunc(partitions, func(p *partitionState) bool { return !p.internal && r.factorOf(p) > int(r.factor) }) {
		notef(r.cmd, "topics with more than %s keep them unless --topic names them", counted(int(r.factor), "replica"))
	}
	return plan, r.warnOfWeakening(ctx, v, partitions)
}

// factorOf never shrinks a topic that was not named.
func (r *rebalance) factorOf(p *partitionState) int {
	if len(r.topics) == 0 {
		return max(int(r.factor), len(p.target()))
	}
	return cmp.Or(int(r.factor), len(p.target()))
}

// warnOfWeakening names the topics whose minimum ISR falls with their replicas.
func (r *rebalance) warnOfWeakening(ctx context.Context, v *survey, partitions []*partitionState) error {
	shrunk := slices.DeleteFunc(slices.Clone(partitions), func(p *partitionState) bool { return r.factorOf(p) >= len(p.target()) })
	minimums, err := v.minimumISRs(ctx, shrunk)
	for _, p := range shrunk {
		if minimum := minimums[p.Topic]; minimum > int(r.factor) {
			notef(r.cmd, "warning: topic %q has min.insync.replicas=%d, but acks=all will mean only %s", p.Topic, minimum, counted(int(r.factor), "disk"))
			delete(minimums, p.Topic)
		}
	}
	return err
}

func (r *rebalance) undo() error {
	plan, err := r.begin(func(_ context.Context, v *survey) (reassignments, error) {
		partitions, err := v.inTopics(r.topics)
		plan := reassignments{}
		for _, p := range partitions {
			if p.moving() {
				plan = append(plan, reassignment{Topic: p.Topic, Partition: p.Partition, From: p.target(), To: p.established(), cancels: true, resizes: true})
			}
		}
		return plan, err
	})
	if err != nil {
		return err
	}
	report := moveReport{"cancelled", plan}
	if r.dryRun {
		report.Status = "planned"
		notef(r.cmd, "would cancel %s", counted(len(plan), "move"))
	} else {
		notef(r.cmd, "cancelled %s", counted(len(plan), "move"))
	}
	return cmp.Or(r.print(r.cmd, report, plan.rows()), r.step(r.noteThrottle))
}
