package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
)

type topicAlteration struct {
	partitions int32
	change     settingsChange
}

func topicAlterCommand(s *shared) *cobra.Command {
	var t topicAlteration
	cmd := &cobra.Command{
		Use:     "alter TOPIC...",
		Short:   "Change topics' settings, or add partitions",
		Example: "  millrace topic alter orders --partitions 24 --config retention.bytes=10GiB",
		Args:    topicArguments,
		RunE: func(cmd *cobra.Command, topics []string) error {
			if err := cmp.Or(t.change.parse(), atLeast(cmd, "partitions", int64(t.partitions), 1)); err != nil {
				return err
			}
			if t.risky() {
				if err := confirmEach(cmd, s, topics, t.loss); err != nil {
					return err
				}
			}
			return changeEach(cmd, s, topics, t.alter)
		},
	}
	cmd.Flags().Int32Var(&t.partitions, "partitions", 0, "grow to `N` partitions in all; keys then hash to other partitions")
	t.change.declare(cmd)
	declareYes(cmd)
	cmd.MarkFlagsOneRequired("partitions", "config", "delete-config")
	return cmd
}

// alter has the broker check the settings first, and adds partitions before it
// applies them, so that a refusal of either leaves the topic as it was.
func (t *topicAlteration) alter(ctx context.Context, c *cluster, topic string) (outcome, error) {
	count, err := c.partitionCount(ctx, topic, false)
	if err != nil {
		return outcome{}, err
	}
	if err := t.change.checkResets(ctx, c, topicResource(topic)); err != nil {
		return outcome{}, err
	}
	if t.partitions != 0 && t.partitions != count {
		if err := t.change.send(ctx, c.client, topicResource(topic), true); err != nil {
			return outcome{}, err
		}
		resps, err := c.admin.UpdatePartitions(ctx, int(t.partitions), topic)
		if err = cmp.Or(err, resps[topic].Err); err != nil {
			return outcome{}, topicError(topic, err, resps[topic].ErrMessage)
		}
	}
	return outcome{topic, "altered", t.partitions, t.change.values}, t.change.send(ctx, c.client, topicResource(topic), false)
}
