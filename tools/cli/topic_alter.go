package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/settings"
)

type topicAlteration struct {
	partitions int32
	configs    []string
	resets     []string
	settings   map[string]*string // Nil returns a setting to its default.
}

func topicAlterCommand(s *shared) *cobra.Command {
	var t topicAlteration
	cmd := &cobra.Command{
		Use:     "alter TOPIC...",
		Short:   "Change topics' settings, or add partitions",
		Example: "  millrace topic alter orders --partitions 24 --config retention.bytes=10GiB",
		Args:    topicArguments,
		RunE: func(cmd *cobra.Command, topics []string) error {
			if err := t.check(cmd); err != nil {
				return err
			}
			return s.changeEach(cmd, topics, t.alter)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&t.partitions, "partitions", 0, "grow to `N` partitions in all; keys then hash to other partitions")
	flags.StringArrayVar(&t.configs, "config", nil, "topic setting as `KEY=VALUE`; repeatable")
	flags.StringSliceVar(&t.resets, "delete-config", nil, "return the setting `KEY` to its default; repeatable")
	cmd.MarkFlagsOneRequired("partitions", "config", "delete-config")
	return cmd
}

func (t *topicAlteration) check(cmd *cobra.Command) (err error) {
	if t.settings, err = parseTopicSettings(t.configs); err != nil {
		return err
	}
	for _, key := range t.resets {
		if t.settings[key] != nil {
			return fmt.Errorf("%q is in both --config and --delete-config", key)
		}
		t.settings[key] = nil
	}
	return atLeast(cmd, "partitions", int64(t.partitions), 1)
}

// alter has the broker check the settings first, and adds partitions before it
// applies them, so that a refusal of either leaves the topic as it was.
func (t *topicAlteration) alter(ctx context.Context, c *cluster, topic string) (outcome, error) {
	count, err := c.partitionCount(ctx, topic, false)
	if err != nil {
		return outcome{}, err
	}
	if err := t.checkResets(ctx, c, topic); err != nil {
		return outcome{}, err
	}
	if t.partitions != 0 && t.partitions != count {
		if err := t.configure(ctx, c.admin.ValidateAlterTopicConfigs, topic); err != nil {
			return outcome{}, err
		}
		resps, err := c.admin.UpdatePartitions(ctx, int(t.partitions), topic)
		if err = cmp.Or(err, resps[topic].Err); err != nil {
			return outcome{}, topicError(topic, err, resps[topic].ErrMessage)
		}
	}
	return outcome{topic, "altered", t.partitions, t.settings}, t.configure(ctx, c.admin.AlterTopicConfigs, topic)
}

// checkResets catches a misspelt key, which brokers delete without complaint.
func (t *topicAlteration) checkResets(ctx context.Context, c *cluster, topic string) error {
	if len(t.resets) == 0 {
		return nil
	}
	described, err := c.topicSettings(ctx, topic)
	if err != nil {
		return err
	}
	known := make([]string, len(described))
	for i, s := range described {
		known[i] = s.Key
	}
	for _, key := range t.resets {
		if !slices.Contains(known, key) {
			return fmt.Errorf("--delete-config: topic %q has no setting %q; the nearest is %s", topic, key, settings.Nearest(key, known))
		}
	}
	return nil
}

type alterRequest func(context.Context, []kadm.AlterConfig, ...string) (kadm.AlterConfigsResponses, error)

func (t *topicAlteration) configure(ctx context.Context, send alterRequest, topic string) error {
	var changes []kadm.AlterConfig
	for _, key := range slices.Sorted(maps.Keys(t.settings)) {
		change := kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: t.settings[key]}
		if change.Value == nil {
			change.Op = kadm.DeleteConfig
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil
	}
	resps, err := send(ctx, changes, topic)
	if err != nil {
		return topicError(topic, err, "")
	}
	resp, err := resps.On(topic, nil)
	return topicError(topic, cmp.Or(err, resp.Err), resp.ErrMessage)
}
