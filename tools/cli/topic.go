package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

func topicCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("topic", "Create, inspect, change and delete topics",
		topicCreateCommand(s), topicListCommand(s), topicDescribeCommand(s),
		topicAlterCommand(s), topicTrimCommand(s), topicDeleteCommand(s))
	cmd.Aliases = []string{"topics"}
	s.declareWithTimeout(cmd)
	return cmd
}

func checkTopicName(name string) error {
	if name == "" || len(name) > maxTopicNameBytes {
		return fmt.Errorf("a topic's name has 1 to %d characters, not %d", maxTopicNameBytes, len(name))
	}
	return nil
}

// refuseInternal keeps a command that would write or trim off the broker's own topics.
func (c *cluster) refuseInternal(ctx context.Context, topic string) error {
	// The request that follows reports any failure better.
	if topics, _ := c.admin.ListTopicsWithInternal(ctx, topic); topics[topic].IsInternal {
		return fmt.Errorf("topic %q holds the broker's own state, and only the broker may change its records", topic)
	}
	return nil
}

// An outcome is what a command that changes topics did to one of them.
type outcome struct {
	Topic      string      `json:"topic"`
	Status     string      `json:"status"`
	Partitions int32       `json:"partitions,omitempty"`
	Settings   newSettings `json:"settings,omitempty"`
}

func (o outcome) rows() table {
	headline := o.Status + " " + o.Topic
	if o.Partitions > 0 {
		headline += ": " + counted(o.Partitions, "partition")
	}
	return append(table{{headline}}, o.Settings.rows()...)
}

func topicDeleteCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics and all their records",
		Example: "  millrace topic delete orders\n  millrace topic delete scratch-1 scratch-2 --yes",
		Args:    topicArguments,
		RunE: func(cmd *cobra.Command, topics []string) error {
			if err := confirmEach(cmd, s, topics, topicLoss); err != nil {
				return err
			}
			return changeEach(cmd, s, topics, deleteTopic)
		},
	}
	declareYes(cmd)
	return cmd
}

func deleteTopic(ctx context.Context, c *cluster, topic string) (outcome, error) {
	resp, err := c.admin.DeleteTopic(ctx, topic)
	return outcome{Topic: topic, Status: "deleted"}, topicError(topic, err, resp.ErrMessage)
}

type topicSummary struct {
	Topic             string `json:"topic"`
	Partitions        int    `json:"partitions"`
	ReplicationFactor int    `json:"replication_factor"`
	Internal          bool   `json:"internal"`
}

func topicListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List topics",
		Example: "  millrace topic list\n  millrace topic list --internal --output json",
		Args:    cobra.NoArgs,
	}
	internal := cmd.Flags().Bool("internal", false, "include the broker's own topics")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		topics, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (kadm.TopicDetails, error) {
			return c.admin.ListTopicsWithInternal(ctx)
		})
		if err != nil {
			return err
		}
		if !*internal {
			topics.FilterInternal()
		}
		summaries, rows := []topicSummary{}, table{{"TOPIC", "PARTITIONS", "REPLICAS"}}
		for _, name := range topics.Names() {
			t := topics[name]
			summary := topicSummary{name, len(t.Partitions), t.Partitions.NumReplicas(), t.IsInternal}
			summaries = append(summaries, summary)
			rows = append(rows, []string{name, decimal(summary.Partitions), decimal(summary.ReplicationFactor)})
		}
		return s.print(cmd, summaries, rows)
	}
	return cmd
}
