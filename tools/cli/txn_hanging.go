package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// A hangingSearch finds transactions that are open in a partition, and that no
// coordinator is going to end (KIP-664).
type hangingSearch struct {
	topics     []string
	leaderless []partitionKey // These could not be asked.
}

func txnHangingCommand(s *shared) *cobra.Command {
	var h hangingSearch
	cmd := &cobra.Command{
		Use:     "hanging",
		Short:   "Find open transactions that no coordinator is going to end",
		Example: "  millrace txn hanging\n  millrace txn hanging --topic orders",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringSliceVar(&h.topics, "topic", nil, "look only in these `TOPICS`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, topic := range h.topics {
			if err := checkTopicName(topic); err != nil {
				return err
			}
		}
		hanging, err := ask(cmd.Context(), s, h.find)
		if err != nil {
			return err
		}
		err = s.print(cmd, hanging, producerRows(hanging))
		if len(hanging) > 0 {
			p := hanging[0]
			notef(cmd, "to abort the first: millrace txn abort --topic %s --partition %d --start-offset %d --producer-id %d",
				p.Topic, p.Partition, *p.StartOffset, p.ProducerID)
		}
		if len(h.leaderless) > 0 {
			return fmt.Errorf("could not look in %s without a leader, such as %v", counted(len(h.leaderless), "partition"), h.leaderless[0])
		}
		return err
	}
	return cmd
}

func (h *hangingSearch) find(ctx context.Context, c *cluster) ([]producerState, error) {
	keys, err := h.partitions(ctx, c)
	if err != nil {
		return nil, err
	}
	suspects, err := c.producersIn(ctx, keys)
	if err != nil {
		return nil, err
	}
	suspects = slices.DeleteFunc(suspects, producerState.closed)
	open, err := c.openTransactions(ctx, suspects)
	if err != nil {
		return nil, err
	}
	return c.unchangedAmong(ctx, slices.DeleteFunc(suspects, func(p producerState) bool { return open[p.ProducerID].covers(p) }))
}

func (h *hangingSearch) partitions(ctx context.Context, c *cluster) (led []partitionKey, _ error) {
	topics, err := c.admin.ListTopicsWithInternal(ctx, h.topics...)
	if err != nil {
		return nil, err
	}
	h.leaderless = nil
	for _, t := range topics.Sorted() {
		if t.Err != nil {
			return nil, topicError(t.Topic, t.Err, "")
		}
		for _, p := range t.Partitions.Sorted() {
			if key := (partitionKey{t.Topic, p.Partition}); p.Leader >= 0 {
				led = append(led, key)
			} else {
				h.leaderless = append(h.leaderless, key)
			}
		}
	}
	return led, nil
}

// unchangedAmong asks the partitions again. A coordinator knows a transaction from before
// its first record until after its last marker. So one that was open both before and after
// the coordinator denied it hangs, however young it is.
func (c *cluster) unchangedAmong(ctx context.Context, suspects []producerState) ([]producerState, error) {
	var keys []partitionKey
	before := map[sighting]bool{}
	for _, p := range suspects {
		keys, before[p.sighting()] = append(keys, partitionKey{p.Topic, p.Partition}), true
	}
	now, err := c.producersIn(ctx, slices.Compact(keys))
	return slices.DeleteFunc(now, func(p producerState) bool { return p.closed() || !before[p.sighting()] }), err
}

// A sighting tells one open transaction from the next. In Millrace's __consumer_offsets
// they all start at offset 0, and only the time of the write differs.
type sighting struct {
	partitionKey
	producerID, start, lastWrite int64
	epoch                        int16
}

func (p producerState) sighting() sighting {
	return sighting{partitionKey{p.Topic, p.Partition}, p.ProducerID, *p.StartOffset, cmp.Or(p.LastWrite, new(time.Time)).UnixMilli(), p.ProducerEpoch}
}
