package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/balance"
	"millrace/tools/cli/display"
)

// A reassignment gives a partition other replicas, or another preferred leader.
type reassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	Bytes     int64   `json:"bytes_to_copy"`

	cancels bool
	resizes bool // Only then may the number of replicas change.
}

type reassignments []reassignment

// A planFunc is balance.Even or balance.Fill.
type planFunc func([]balance.Node, []balance.Partition) ([][]int32, error)

// plan starts from where the partitions are going, so that a second run leaves the
// moves of the first alone. Factor gives the number of replicas that each is to have.
func (v *survey) plan(ctx context.Context, solve planFunc, ids []int32, partitions []*partitionState, factor func(*partitionState) int) (reassignments, error) {
	nodes := make([]balance.Node, len(ids))
	for i, id := range ids {
		nodes[i] = balance.Node{ID: id, Rack: v.node(id).Rack, Down: v.node(id).State != nodeUp}
	}
	wanted := make([]balance.Partition, len(partitions))
	for i, p := range partitions {
		wanted[i] = balance.Partition{Topic: p.Topic, Replicas: p.target(), Factor: factor(p)}
	}
	targets, err := solve(nodes, wanted)
	if err != nil {
		return nil, err
	}
	used, plan := v.measure(ctx), reassignments{}
	for i, p := range partitions {
		if from, to := p.target(), targets[i]; !slices.Equal(from, to) {
			copies := int64(len(without(to, p.Replicas)))
			plan = append(plan, reassignment{Topic: p.Topic, Partition: p.Partition, From: from, To: to, Bytes: copies * used.size(p), resizes: len(from) != len(to)})
		}
	}
	return plan, nil
}

// start hands the moves to the controller, which finishes them whatever becomes of
// this process.
func (v *survey) start(ctx context.Context, plan reassignments) error {
	for _, resizes := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(plan), func(r reassignment) bool { return r.resizes != resizes })
		for some := range slices.Chunk(alike, itemsPerRequest) {
			if err := v.requestMoves(ctx, some); err != nil {
				return err
			}
		}
	}
	return nil
}

// moot are the refusals of a move that needs no making any more.
var moot = []int16{kerr.UnknownTopicOrPartition.Code, kerr.NoReassignmentInProgress.Code}

func (v *survey) requestMoves(ctx context.Context, plan reassignments) error {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.AllowReplicationFactorChange = plan[0].resizes
	for i, r := range plan {
		if i == 0 || r.Topic != plan[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: r.Topic})
		}
		if r.cancels {
			r.To = nil
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: r.Partition, Replicas: r.To})
	}
	resp, err := req.RequestWith(ctx, v.source)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 && !slices.Contains(moot, p.ErrorCode) {
				return answerError(partitionKey{t.Topic, p.Partition}.String(), p.ErrorCode, p.ErrorMessage)
			}
		}
	}
	return answerError("the moves", resp.ErrorCode, resp.ErrorMessage)
}

// summary writes "3 partitions: 2 new replicas, 1 MiB to copy".
func (plan reassignments) summary() string {
	copies, bytes := 0, int64(0)
	for _, r := range plan {
		copies, bytes = copies+len(without(r.To, r.From)), bytes+r.Bytes
	}
	return fmt.Sprintf("%s: %s, %s to copy", counted(len(plan), "partition"), counted(copies, "new replica"), display.Size(bytes))
}

func (plan reassignments) rows() table {
	if len(plan) == 0 {
		return nil
	}
	rows := table{{"PARTITION", "FROM", "TO", "TO COPY"}}
	for _, r := range plan {
		rows = append(rows, []string{partitionKey{r.Topic, r.Partition}.String(), nodeList(r.From), nodeList(r.To), display.Size(r.Bytes)})
	}
	return rows
}
