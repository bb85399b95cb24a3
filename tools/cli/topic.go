package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/tools/cli/display"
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

// An outcome is what a command that changes topics did to one of them.
type outcome struct {
	Topic      string             `json:"topic"`
	Status     string             `json:"status"`
	Partitions int32              `json:"partitions,omitempty"`
	Settings   map[string]*string `json:"settings,omitempty"`
}

// changeEach tries change on every topic, prints those on which it worked, and
// returns the errors of the rest. It stops early only if no broker answers.
func (s *shared) changeEach(cmd *cobra.Command, topics []string, change func(context.Context, *cluster, string) (outcome, error)) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.client.Close()
	outcomes, rows := []outcome{}, table{}
	var failures []error
	for _, topic := range topics {
		o, err := await(cmd.Context(), c, func(ctx context.Context) (outcome, error) { return change(ctx, c, topic) })
		if err == nil {
			outcomes, rows = append(outcomes, o), append(rows, o.rows()...)
			continue
		}
		failures = append(failures, err)
		if _, answered := errors.AsType[*refusal](err); !answered {
			break
		}
	}
	printErr := s.print(cmd, outcomes, rows)
	return cmp.Or(errors.Join(failures...), printErr)
}

func (o outcome) rows() table {
	headline := o.Status + " " + o.Topic
	if o.Partitions > 0 {
		headline += ": " + counted(o.Partitions, "partition")
	}
	rows := table{{headline}}
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		value := "(the default)"
		if o.Settings[key] != nil {
			value = display.Setting(key, *o.Settings[key])
		}
		rows = append(rows, []string{"  " + key + " = " + value})
	}
	return rows
}

func topicDeleteCommand(s *shared) *cobra.Command {
	return &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics and all their records",
		Args:  topicArguments,
		RunE: func(cmd *cobra.Command, topics []string) error {
			return s.changeEach(cmd, topics, deleteTopic)
		},
	}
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
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List topics", Args: cobra.NoArgs}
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
