package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// A verdict says what stopping some nodes would break.
type verdict struct {
	Nodes      []int32           `json:"nodes"`
	Safe       bool              `json:"safe"`
	Quorum     string            `json:"quorum,omitempty"`
	Partitions []partitionAtRisk `json:"partitions"`
}

type partitionAtRisk struct {
	*partitionState
	Minimum int     `json:"min_isr"`
	Left    []int32 `json:"isr_left"`
}

func clusterCanStopCommand(s *shared) *cobra.Command {
	return &cobra.Command{
		Use:     "can-stop ID...",
		Short:   "Succeed only if the quorum and every minimum ISR would survive without these nodes",
		Example: "  until millrace cluster can-stop 2; do sleep 1; done",
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := parseNodeIDs(cmd, args)
			if err != nil {
				return err
			}
			answer, err := ask(cmd.Context(), s, surveyed(func(ctx context.Context, v *survey) (verdict, error) { return v.judgeStop(ctx, ids) }))
			if err != nil {
				return err
			}
			var rows table
			if answer.Safe {
				rows = table{{nodesNamed(ids) + " can stop"}}
			}
			return cmp.Or(answer.err(), s.print(cmd, answer, rows))
		},
	}
}

func (v *survey) judgeStop(ctx context.Context, ids []int32) (verdict, error) {
	answer := verdict{Nodes: ids, Partitions: []partitionAtRisk{}}
	if err := v.checkNodes(ids); err != nil {
		return answer, err
	}
	held := v.where(func(p *partitionState) bool { return p.countsOn(ids) })
	minimums, err := v.minimumISRs(ctx, held)
	if err != nil {
		return answer, err
	}
	v.callRoll(ctx)
	gone := slices.Concat(ids, v.absent(v.nodeIDs()))
	for _, p := range held {
		risk := partitionAtRisk{p, min(minimums[p.Topic], len(p.established())), without(p.ISR, gone)}
		if len(risk.Left) < risk.Minimum {
			answer.Partitions = append(answer.Partitions, risk)
		}
	}
	if q, err := v.describeQuorum(ctx); err != nil {
		answer.Quorum = fmt.Sprintf("the cluster has no quorum now (%s)", briefly(err))
	} else if left, majority := without(q.current, gone), len(q.voters)/2+1; len(left) < majority {
		answer.Quorum = fmt.Sprintf("the quorum needs %d of the voters %s, and would have %d", majority, nodeList(q.voters), len(left))
	}
	answer.Safe = answer.Quorum == "" && len(answer.Partitions) == 0
	return answer, nil
}

// countsOn leaves out a replica that is being added only until it is in sync.
func (p *partitionState) countsOn(ids []int32) bool {
	return slices.ContainsFunc(slices.Concat(p.established(), p.ISR), func(id int32) bool { return slices.Contains(ids, id) })
}

func (v verdict) err() error {
	if v.Safe {
		return nil
	}
	var causes []string
	if v.Quorum != "" {
		causes = append(causes, v.Quorum)
	}
	type fate struct{ topic, harm string }
	var fates []fate
	sharing := map[fate][]int32{}
	for _, p := range v.Partitions {
		f := fate{p.Topic, p.harm()}
		if sharing[f] = append(sharing[f], p.Partition); len(sharing[f]) == 1 {
			fates = append(fates, f)
		}
	}
	for _, f := range fates {
		causes = append(causes, fmt.Sprintf("%s:%s %s", f.topic, clipped(ranges(sharing[f])), f.harm))
	}
	return errors.New(abridged(nodesNamed(v.Nodes)+" cannot stop now:", causes))
}

func (p partitionAtRisk) harm() string {
	if len(p.Left) == 0 {
		return "would be offline: no other replica is in sync"
	}
	return fmt.Sprintf("would refuse acks=all: %d replicas must be in sync, and only %s would be", p.Minimum, nodesNamed(slices.Sorted(slices.Values(p.Left))))
}
