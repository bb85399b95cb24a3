package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

// A producerState is what one partition knows of one producer.
type producerState struct {
	Topic            string     `json:"topic"`
	Partition        int32      `json:"partition"`
	ProducerID       int64      `json:"producer_id"`
	ProducerEpoch    int16      `json:"producer_epoch"`
	LastSequence     int32      `json:"last_sequence"`
	LastWrite        *time.Time `json:"last_write"`
	CoordinatorEpoch int32      `json:"coordinator_epoch"`
	StartOffset      *int64     `json:"start_offset"` // Of its open transaction, if it has one.
}

func (p producerState) closed() bool { return p.StartOffset == nil }

func txnProducersCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "producers TOPIC",
		Short:   "Show the producers that a topic's partitions know",
		Example: "  millrace txn producers orders --partition 3",
		Args:    topicArguments,
	}
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only partitions `N,...`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		producers, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) ([]producerState, error) {
			return c.producersOf(ctx, args[0], *partitions)
		})
		if err != nil {
			return err
		}
		return s.print(cmd, producers, producerRows(producers))
	}
	return cmd
}

// producersOf asks the wanted partitions of a topic, or all if none is named.
func (c *cluster) producersOf(ctx context.Context, topic string, wanted []int32) ([]producerState, error) {
	partitions, err := c.lookUpPartitions(ctx, topic, wanted)
	if err != nil {
		return nil, err
	}
	keys := make([]partitionKey, len(partitions))
	for i, partition := range partitions {
		keys[i] = partitionKey{topic, partition}
	}
	return c.producersIn(ctx, keys)
}

func (c *cluster) producersIn(ctx context.Context, keys []partitionKey) ([]producerState, error) {
	producers := []producerState{}
	for some := range slices.Chunk(keys, itemsPerRequest) {
		var set kadm.TopicsSet
		for _, k := range some {
			set.Add(k.topic, k.partition)
		}
		described, err := c.admin.DescribeProducers(ctx, set)
		for _, k := range some {
			answer, answered := described[k.topic].Partitions[k.partition]
			if !answered {
				answer.Err = cmp.Or(err, errLeftOut)
			}
			if answer.Err != nil {
				return nil, partitionError(k.topic, k.partition, answer.Err)
			}
			for _, p := range answer.ActiveProducers.Sorted() {
				producers = append(producers, producerStateOf(p))
			}
		}
	}
	return producers, nil
}

func producerStateOf(p kadm.DescribedProducer) producerState {
	state := producerState{p.Topic, p.Partition, p.ProducerID, p.ProducerEpoch, p.LastSequence, stampOf(p.LastTimestamp), p.CoordinatorEpoch, nil}
	if p.CurrentTxnStartOffset >= 0 {
		state.StartOffset = &p.CurrentTxnStartOffset
	}
	return state
}

func producerRows(producers []producerState) table {
	rows := table{{"TOPIC", "PARTITION", "PRODUCER", "EPOCH", "SEQUENCE", "LAST WRITE", "OPEN FROM"}}
	for _, p := range producers {
		rows = append(rows, []string{
			p.Topic, decimal(p.Partition), decimal(p.ProducerID), decimal(p.ProducerEpoch), decimal(p.LastSequence), ago(p.LastWrite), optional(p.StartOffset),
		})
	}
	return rows
}
