package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicDescription struct {
	Topic      string                 `json:"topic"`
	ID         string                 `json:"topic_id"`
	Partitions []partitionDescription `json:"partitions"`
	Settings   describedSettings      `json:"settings"`
}

type partitionDescription struct {
	Partition   int32   `json:"partition"`
	Leader      int32   `json:"leader"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Eligible    []int32 `json:"eligible"`
	Offline     []int32 `json:"offline"`
	StartOffset *int64  `json:"start_offset"`
	EndOffset   *int64  `json:"end_offset"`
	Error       string  `json:"error,omitempty"`
}

// mainSettings are shown in a table even when they have their defaults.
var mainSettings = []string{"cleanup.policy", "compression.type", "max.message.bytes", "retention.bytes", "retention.ms"}

// compactionSettings are main settings too, for a compacted topic.
var compactionSettings = []string{"delete.retention.ms", "max.compaction.lag.ms", "min.cleanable.dirty.ratio", "min.compaction.lag.ms"}

func topicDescribeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe TOPIC",
		Short:   "Show a topic's partitions, offsets and settings",
		Example: "  millrace topic describe orders\n  millrace topic describe orders --all",
		Args:    topicArguments,
	}
	all := cmd.Flags().Bool("all", false, "show every setting in the table, also those at their defaults")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (topicDescription, error) {
			return c.describeTopic(ctx, args[0])
		})
		if err != nil {
			return err
		}
		return s.print(cmd, d, d.rows(*all))
	}
	return cmd
}

// describeTopic notes a partition that cannot be read, and describes the rest.
func (c *cluster) describeTopic(ctx context.Context, topic string) (topicDescription, error) {
	topics, err := c.admin.ListTopicsWithInternal(ctx, topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return topicDescription{}, topicError(topic, err, "")
	}
	id := topics[topic].ID
	d := topicDescription{Topic: topic, ID: base64.RawURLEncoding.EncodeToString(id[:])}
	if d.Settings, err = c.settingsOf(ctx, topicResource(topic)); err != nil {
		return d, err
	}
	eligible, err := c.eligibleReplicas(ctx, topic)
	starts := c.listBriefly(ctx, c.admin.ListStartOffsets, []string{topic})
	ends := c.listBriefly(ctx, c.admin.ListEndOffsets, []string{topic})
	for _, p := range topics[topic].Partitions.Sorted() {
		d.Partitions = append(d.Partitions, describePartition(p, eligible[p.Partition], starts, ends))
	}
	return d, err
}

// eligibleReplicas are those outside the ISR that hold every committed record
// (KIP-966). An older broker has none.
func (c *cluster) eligibleReplicas(ctx context.Context, topic string) (map[int32][]int32, error) {
	partitions, err := describePartitions(ctx, c.client, topic)
	if err != nil && !c.lacks(ctx, kmsg.DescribeTopicPartitions) {
		return nil, err
	}
	eligible := map[int32][]int32{}
	for _, p := range partitions {
		eligible[p.Partition] = p.Eligible
	}
	return eligible, nil
}

func describePartition(p kadm.PartitionDetail, eligible []int32, starts, ends listing) partitionDescription {
	d := partitionDescription{
		Partition: p.Partition, Leader: p.Leader, Replicas: p.Replicas, ISR: listed(p.ISR), Eligible: listed(eligible), Offline: listed(p.OfflineReplicas),
	}
	var start, end int64
	if err := cmp.Or(starts.get(p.Topic, p.Partition, &start), ends.get(p.Topic, p.Partition, &end)); err != nil {
		d.Error = briefly(err)
	} else {
		d.StartOffset, d.EndOffset = &start, &end
	}
	return d
}

func (d topicDescription) rows(allSettings bool) table {
	rows := table{{"topic:", d.Topic}, {"id:", d.ID}, {}, {"PARTITION", "LEADER", "REPLICAS", "ISR", "ELIGIBLE", "OFFLINE", "START", "END"}}
	for _, p := range d.Partitions {
		start, end := optional(p.StartOffset), cmp.Or(p.Error, optional(p.EndOffset))
		rows = append(rows, []string{
			decimal(p.Partition), leaderName(p.Leader), nodeList(p.Replicas), nodeList(p.ISR), nodeList(p.Eligible), nodeList(p.Offline), start, end,
		})
	}
	shown, compacted := slices.Clone(d.Settings), d.Settings.compacted()
	shown = slices.DeleteFunc(shown, func(s settingDescription) bool {
		main := slices.Contains(mainSettings, s.Key) || compacted && slices.Contains(compactionSettings, s.Key)
		return !allSettings && !main && s.Source == "default"
	})
	return slices.Concat(rows, table{nil}, shown.rows())
}

func leaderName(id int32) string {
	if id < 0 {
		return "none"
	}
	return decimal(id)
}

func nodeList(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = decimal(id)
	}
	return cmp.Or(strings.Join(texts, ","), "-")
}
