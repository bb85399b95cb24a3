package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

// brokersChoice leaves a number to the broker's default.
const brokersChoice = -1

type topicCreation struct {
	partitions  int32
	replicas    int16
	configs     []string
	ifNotExists bool
	settings    newSettings
}

func topicCreateCommand(s *shared) *cobra.Command {
	var t topicCreation
	cmd := &cobra.Command{
		Use:     "create TOPIC...",
		Short:   "Create topics",
		Example: "  millrace topic create orders --partitions 12 --config retention.ms=2d",
		Args:    topicArguments,
		RunE: func(cmd *cobra.Command, topics []string) error {
			if err := t.check(cmd); err != nil {
				return err
			}
			return changeEach(cmd, s, topics, t.create)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&t.partitions, "partitions", 0, "create `N` partitions (default: the broker's num.partitions)")
	flags.Int16Var(&t.replicas, "replication-factor", 0, "keep `N` copies of each (default: the broker's)")
	flags.StringArrayVar(&t.configs, "config", nil, "topic setting as `KEY=VALUE`, such as retention.ms=2d; repeatable")
	flags.BoolVar(&t.ifNotExists, "if-not-exists", false, "leave a topic that exists as it is, and succeed")
	return cmd
}

func (t *topicCreation) check(cmd *cobra.Command) (err error) {
	t.settings, err = parseSettings(t.configs)
	return cmp.Or(err,
		atLeast(cmd, "partitions", int64(t.partitions), 1),
		atLeast(cmd, "replication-factor", int64(t.replicas), 1))
}

func (t *topicCreation) create(ctx context.Context, c *cluster, topic string) (outcome, error) {
	resp, err := c.admin.CreateTopic(ctx, cmp.Or(t.partitions, brokersChoice), cmp.Or(t.replicas, brokersChoice), t.settings, topic)
	if t.ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
		return outcome{Topic: topic, Status: "kept"}, nil
	}
	return outcome{topic, "created", max(resp.NumPartitions, t.partitions), t.settings}, topicError(topic, err, resp.ErrMessage)
}
