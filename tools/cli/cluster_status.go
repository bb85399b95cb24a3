package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

// maxStatusRows bounds the partitions in the table; JSON has them all.
const maxStatusRows = 20

type clusterStatus struct {
	Cluster         string            `json:"cluster"`
	Controller      int32             `json:"controller"`
	Voters          []int32           `json:"voters"`
	QuorumError     string            `json:"quorum_error,omitempty"`
	Format          *int16            `json:"format"`
	Throttle        *int64            `json:"throttle"`
	Nodes           []nodeStatus      `json:"nodes"`
	Partitions      int               `json:"partitions"`
	UnderReplicated []*partitionState `json:"under_replicated"`
	Offline         []*partitionState `json:"offline"`
	Moving          []*partitionState `json:"moving"`
	BytesToCopy     int64             `json:"bytes_to_copy"`
}

type nodeStatus struct {
	*node
	Role     string `json:"role"`
	Peer     string `json:"peer"`
	Leaders  int    `json:"leaders"`
	Replicas int    `json:"replicas"`
	Bytes    *int64 `json:"bytes"`
}

func clusterStatusCommand(s *shared) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, the quorum, and the partitions that need attention",
		Example: "  millrace cluster status\n  millrace cluster status --brokers n2:9092 --output json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := ask(cmd.Context(), s, surveyed(statusOf))
			if err != nil {
				return err
			}
			return s.print(cmd, status, status.rows())
		},
	}
}

// statusOf does without the quorum, whose loss is what it may have to show.
func statusOf(ctx context.Context, v *survey) (clusterStatus, error) {
	v.callRoll(ctx)
	used := v.measure(ctx)
	throttle, err := v.throttle(ctx)
	q, quorumErr := v.describeQuorum(ctx) // Last: without a quorum it holds up its connection.
	status := clusterStatus{
		Cluster: v.id, Controller: q.leader, Voters: listed(q.voters), Format: v.activeFormat(), Throttle: throttle, Partitions: len(v.partitions),
		UnderReplicated: v.where(func(p *partitionState) bool { return p.Leader >= 0 && len(without(p.established(), p.ISR)) > 0 }),
		Offline:         v.where(func(p *partitionState) bool { return p.Leader < 0 }),
		Moving:          v.where((*partitionState).moving),
	}
	if quorumErr != nil {
		status.Controller, status.QuorumError = -1, briefly(quorumErr)
	}
	for _, n := range v.nodes {
		status.Nodes = append(status.Nodes, nodeStatus{
			node: n, Role: status.roleOf(n.ID), Peer: q.peers[n.ID], Bytes: used.total(n.ID),
			Leaders:  len(v.where(func(p *partitionState) bool { return p.Leader == n.ID })),
			Replicas: len(v.where(func(p *partitionState) bool { return slices.Contains(p.Replicas, n.ID) })),
		})
	}
	for _, p := range status.Moving {
		status.BytesToCopy += used.toCopy(p)
	}
	return status, err
}

func (s clusterStatus) roleOf(id int32) string {
	switch {
	case s.QuorumError != "":
		return "unknown"
	case id == s.Controller:
		return "controller"
	case slices.Contains(s.Voters, id):
		return "voter"
	default:
		return "learner"
	}
}

func (s clusterStatus) rows() table {
	quorum := fmt.Sprintf("voters %s; node %d is the controller", nodeList(s.Voters), s.Controller)
	if s.QuorumError != "" {
		quorum = fmt.Sprintf("none (%s); without a majority of the voters, what follows may be out of date", s.QuorumError)
	}
	rows := table{
		{"cluster:", s.Cluster}, {"quorum:", quorum}, {"format:", optional(s.Format)},
		{"partitions:", fmt.Sprintf("%d; %d under-replicated, %d offline, %d moving", s.Partitions, len(s.UnderReplicated), len(s.Offline), len(s.Moving))},
	}
	if len(s.Moving) > 0 {
		rows = append(rows, []string{"to copy:", display.Size(s.BytesToCopy)})
	}
	if s.Throttle != nil {
		rows = append(rows, []string{"throttle:", throttledTo(*s.Throttle)})
	}
	return slices.Concat(rows, s.nodeRows(), s.partitionRows())
}

func (s clusterStatus) nodeRows() table {
	rows := table{{}, {"NODE", "STATE", "ROLE", "ADDRESS", "PEER", "RACK", "LEADERS", "REPLICAS", "SIZE"}}
	for _, n := range s.Nodes {
		size := "-"
		if n.Bytes != nil {
			size = display.Size(*n.Bytes)
		}
		rows = append(rows, []string{
			decimal(n.ID), n.State, n.Role, n.Address, cmp.Or(n.Peer, "-"), cmp.Or(clipped(n.Rack), "-"), decimal(n.Leaders), decimal(n.Replicas), size,
		})
	}
	return rows
}

// partitionRows lists each partition once, under the worst that holds of it.
func (s clusterStatus) partitionRows() table {
	rows := table{{}, {"PARTITION", "STATE", "LEADER", "REPLICAS", "ISR", "ELIGIBLE", "ADDING", "REMOVING"}}
	seen := map[*partitionState]bool{}
	add := func(state string, partitions []*partitionState) {
		for _, p := range partitions {
			if !seen[p] && len(seen) < maxStatusRows {
				rows = append(rows, []string{
					p.key().String(), state, leaderName(p.Leader), nodeList(p.Replicas), nodeList(p.ISR), nodeList(p.Eligible), nodeList(p.Adding), nodeList(p.Removing),
				})
			}
			seen[p] = true
		}
	}
	add("offline", s.Offline)
	add("under-replicated", s.UnderReplicated)
	add("moving", s.Moving)
	switch more := len(seen) - maxStatusRows; {
	case len(seen) == 0:
		return nil
	case more > 0:
		return append(rows, nil, []string{fmt.Sprintf("and %d more; --output json lists them all", more)})
	default:
		return rows
	}
}
