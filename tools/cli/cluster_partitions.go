package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// itemsPerRequest bounds the topics or partitions that one request names.
const itemsPerRequest = 500

// A partitionState is where a partition is, and where it is going.
type partitionState struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"` // During a move, both the old and the new.
	ISR       []int32 `json:"isr"`
	Eligible  []int32 `json:"eligible"`
	Offline   []int32 `json:"offline"`
	Adding    []int32 `json:"adding,omitempty"`
	Removing  []int32 `json:"removing,omitempty"`

	internal bool
}

func (p *partitionState) key() partitionKey { return partitionKey{p.Topic, p.Partition} }
func (p *partitionState) moving() bool      { return len(p.Adding)+len(p.Removing) > 0 }

// target is the replicas that the partition has once any move is over.
func (p *partitionState) target() []int32 { return without(p.Replicas, p.Removing) }

// established is the replicas that should be in sync already.
func (p *partitionState) established() []int32 { return without(p.Replicas, p.Adding) }

func (k partitionKey) String() string { return k.topic + "-" + decimal(k.partition) }

// loadPartitions lists the moves both before and after the partitions, so that the
// replicas of a move that starts or ends between are not taken for lasting ones.
func (v *survey) loadPartitions(ctx context.Context) (err error) {
	moves := map[partitionKey]kmsg.ListPartitionReassignmentsResponseTopicPartition{}
	if err := v.listMoves(ctx, moves); err != nil {
		return err
	}
	if v.partitions, err = describePartitions(ctx, v.source); err != nil {
		return err
	}
	if err := v.listMoves(ctx, moves); err != nil {
		return err
	}
	for _, p := range v.partitions {
		if m, ok := moves[p.key()]; ok {
			p.Replicas, p.Adding, p.Removing = m.Replicas, m.AddingReplicas, m.RemovingReplicas
		}
	}
	return nil
}

func (v *survey) listMoves(ctx context.Context, into map[partitionKey]kmsg.ListPartitionReassignmentsResponseTopicPartition) error {
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, v.source)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			into[partitionKey{t.Topic, p.Partition}] = p
		}
	}
	if resp.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		return clusterResource.refusal(resp.ErrorCode, nil)
	}
	return answerError("the list of moves", resp.ErrorCode, resp.ErrorMessage)
}

// describePartitions pages through the named topics, or through all.
func describePartitions(ctx context.Context, source kmsg.Requestor, topics ...string) (partitions []*partitionState, _ error) {
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic})
	}
	for {
		resp, err := req.RequestWith(ctx, source)
		if err != nil {
			return nil, err
		}
		for _, t := range resp.Topics {
			name := *cmp.Or(t.Topic, new(""))
			if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
				return nil, topicError(name, err, "")
			}
			for _, p := range t.Partitions {
				partitions = append(partitions, &partitionState{
					Topic: name, Partition: p.Partition, Leader: p.LeaderID, Replicas: p.Replicas, ISR: listed(p.ISR),
					Eligible: listed(p.EligibleLeaderReplicas), Offline: listed(p.OfflineReplicas), internal: t.IsInternal,
				})
			}
		}
		if resp.NextCursor == nil {
			return partitions, nil
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
	}
}

// listed keeps an empty list from being null in JSON.
func listed(ids []int32) []int32 { return append([]int32{}, ids...) }

// where picks partitions.
func (v *survey) where(wanted func(*partitionState) bool) []*partitionState {
	return slices.DeleteFunc(append([]*partitionState{}, v.partitions...), func(p *partitionState) bool { return !wanted(p) })
}

// inTopics picks the partitions of the named topics, or all if none is named.
func (v *survey) inTopics(topics []string) ([]*partitionState, error) {
	for _, topic := range topics {
		if !slices.ContainsFunc(v.partitions, func(p *partitionState) bool { return p.Topic == topic }) {
			return nil, topicError(topic, kerr.UnknownTopicOrPartition, "")
		}
	}
	return v.where(func(p *partitionState) bool { return len(topics) == 0 || slices.Contains(topics, p.Topic) }), nil
}

// minimumISRs returns each topic's min.insync.replicas, and 0 for one that was
// deleted meanwhile.
func (v *survey) minimumISRs(ctx context.Context, partitions []*partitionState) (map[string]int, error) {
	const key = "min.insync.replicas"
	var resources []kmsg.DescribeConfigsRequestResource
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			resources = append(resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.Topic, ConfigNames: []string{key}})
		}
	}
	minimums := map[string]int{}
	for some := range slices.Chunk(resources, itemsPerRequest) {
		resp, err := (&kmsg.DescribeConfigsRequest{Resources: some}).RequestWith(ctx, v.source)
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Resources {
			if r.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				continue
			}
			if minimums[r.ResourceName], err = strconv.Atoi(describedBy(r).value(key)); err != nil {
				return nil, cmp.Or(topicResource(r.ResourceName).refusal(r.ErrorCode, r.ErrorMessage), fmt.Errorf("topic %q has no %s", r.ResourceName, key))
			}
		}
	}
	return minimums, nil
}

// usage is the bytes of each replica, by node. A node that did not say is left out.
type usage map[int32]map[partitionKey]int64

func (u usage) total(node int32) *int64 {
	if u[node] == nil {
		return nil
	}
	var total int64
	for _, bytes := range u[node] {
		total += bytes
	}
	return &total
}

// size is the size of a partition at its leader.
func (u usage) size(p *partitionState) int64 { return u[p.Leader][p.key()] }

// toCopy is what the new replicas of a partition still lack.
func (u usage) toCopy(p *partitionState) (bytes int64) {
	for _, id := range without(p.Adding, p.ISR) {
		bytes += max(0, u.size(p)-u[id][p.key()])
	}
	return bytes
}

func (v *survey) measure(ctx context.Context) usage {
	u := usage{}
	var mu sync.Mutex
	v.eachUp(func(n *node, broker *kgo.Broker) {
		resp, err := within(ctx, v.cluster.patience(), broker, kmsg.NewPtrDescribeLogDirsRequest().RequestWith)
		if err != nil || resp.ErrorCode != 0 {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		u[n.ID] = map[partitionKey]int64{}
		for _, dir := range resp.Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					u[n.ID][partitionKey{t.Topic, p.Partition}] += p.Size
				}
			}
		}
	})
	return u
}
