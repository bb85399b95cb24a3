package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

const maxPollPause = time.Second

// A mover is what rebalance and decommission share: it starts moves, and sees them through.
type mover struct {
	*shared
	dryRun, noWait bool
	throttle       throttle

	cmd     *cobra.Command
	cluster *cluster
}

func (m *mover) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&m.dryRun, "dry-run", false, "show the moves, and change nothing")
	flags.BoolVar(&m.noWait, "no-wait", false, "start the moves and exit; the cluster finishes them")
	flags.Var(&m.throttle, "throttle", "limit each node's catch-up traffic to this `RATE`, such as 50MB/s, until the moves end"+throttleWords)
}

// run connects, and does work.
func (m *mover) run(cmd *cobra.Command, work func() error) (err error) {
	if m.cluster, err = m.connect(cmd.Context()); err != nil {
		return err
	}
	defer m.cluster.close()
	m.cmd = cmd
	return work()
}

// step runs work on a fresh survey. The timeout applies to each step.
func (m *mover) step(work func(context.Context, *survey) error) error {
	_, err := await(m.cmd.Context(), m.cluster, surveyed(func(ctx context.Context, v *survey) (*survey, error) { return v, work(ctx, v) }))
	return err
}

// begin makes a plan and, unless this is a dry run, starts it.
func (m *mover) begin(makePlan func(context.Context, *survey) (reassignments, error)) (plan reassignments, _ error) {
	err := m.step(func(ctx context.Context, v *survey) (err error) {
		if plan, err = makePlan(ctx, v); err != nil || m.dryRun {
			return err
		}
		if m.throttle.given {
			if err := v.setThrottle(ctx, m.throttle.rate); err != nil {
				return err
			}
		}
		return v.start(ctx, plan)
	})
	return plan, err
}

// announce tells of a plan that begin has returned.
func (m *mover) announce(plan reassignments) {
	switch {
	case len(plan) == 0:
	case m.dryRun:
		notef(m.cmd, "would move %s", plan.summary())
	default:
		notef(m.cmd, "moving %s", plan.summary())
	}
}

// wait returns once no partition that it watches is moving. It gives up on moves
// that cannot go on, but never on slow ones.
func (m *mover) wait(watched func(*partitionState) bool) error {
	w := watch{mover: m, watched: watched, progress: newProgress(), unblocked: time.Now()}
	defer w.progress.end()
	for nap := retryPause; ; nap = min(nap*5/4, maxPollPause) {
		err := m.step(w.look)
		if errors.Is(err, errInterrupted) {
			return fmt.Errorf("%w; the moves go on. Run the command again to follow them, or \"millrace cluster rebalance --cancel\" to undo them", err)
		}
		if err != nil || w.over {
			return err
		}
		select {
		case <-m.cmd.Context().Done():
		case <-time.After(nap):
		}
	}
}

// A watch follows moves to their end.
type watch struct {
	*mover
	watched   func(*partitionState) bool
	progress  *progress
	unblocked time.Time // When a move was last seen that could go on.
	over      bool
}

func (w *watch) look(ctx context.Context, v *survey) error {
	moving := v.where(func(p *partitionState) bool { return p.moving() && w.watched(p) })
	if w.over = len(moving) == 0; w.over {
		return nil
	}
	if blocks := v.blocks(moving); len(blocks) < len(moving) {
		w.unblocked = time.Now()
	} else if time.Since(w.unblocked) > w.cluster.timeout {
		return errors.New(abridged(fmt.Sprintf("%s cannot go on; the cluster resumes each when it can:", counted(len(blocks), "move")), blocks))
	}
	w.progress.update(time.Now(), func() string {
		used, bytes := v.measure(ctx), int64(0)
		for _, p := range moving {
			bytes += used.toCopy(p)
		}
		return fmt.Sprintf("%s still moving, %s to copy", counted(len(moving), "partition"), display.Size(bytes))
	})
	return nil
}

// blocks says, of each move that cannot go on, why not.
func (v *survey) blocks(moving []*partitionState) (causes []string) {
	for _, p := range moving {
		lagging := without(p.target(), p.ISR)
		if down := v.absent(lagging); p.Leader < 0 {
			causes = append(causes, fmt.Sprintf("%v has no leader to copy from; start %s, or give up its records with \"millrace cluster elect --unclean --topic %s --partition %d\"",
				p.key(), nodesNamed(p.established()), p.Topic, p.Partition))
		} else if len(down) > 0 && len(down) == len(lagging) {
			causes = append(causes, fmt.Sprintf("%v waits for %s, which is down", p.key(), nodesNamed(down)))
		}
	}
	return causes
}

// settle follows the end of the moves: preferred leaders take over, and the
// throttle that was set for the moves is lifted.
func (m *mover) settle(ctx context.Context, v *survey, watched func(*partitionState) bool) error {
	// The controller makes up for an election that fails here.
	_, err := v.elect(ctx, false, v.where(func(p *partitionState) bool {
		return watched(p) && p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0])
	}))
	if err != nil {
		return err
	}
	if m.throttle.rate > 0 {
		return v.setThrottle(ctx, 0)
	}
	return m.noteThrottle(ctx, v)
}

// noteThrottle warns of a limit that outlasts the command, since it slows repairs too.
func (m *mover) noteThrottle(ctx context.Context, v *survey) error {
	rate, err := v.throttle(ctx)
	if rate != nil {
		notef(m.cmd, "catch-up stays %s; \"millrace cluster rebalance --throttle default\" undoes that", throttledTo(*rate))
	}
	return err
}
