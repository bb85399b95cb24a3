package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"millrace/tools/cli/display"
)

// holdings is what a topic stands to lose.
type holdings struct {
	partitions int32
	offsets    int64 // A bound on the records, since compaction and markers leave gaps.
	unreadable int   // The partitions that are not counted.
}

func (c *cluster) holdingsOf(ctx context.Context, topic string) (h holdings, err error) {
	if h.partitions, err = c.partitionCount(ctx, topic, false); err != nil {
		return h, err
	}
	starts := c.listBriefly(ctx, c.admin.ListStartOffsets, []string{topic})
	ends := c.listBriefly(ctx, c.admin.ListEndOffsets, []string{topic})
	for partition := range h.partitions {
		var start, end int64
		if cmp.Or(starts.get(topic, partition, &start), ends.get(topic, partition, &end)) != nil {
			h.unreadable++
		} else {
			h.offsets += end - start
		}
	}
	return h, nil
}

func (h holdings) String() string {
	text := fmt.Sprintf("up to %s in %s", counted(h.offsets, "record"), counted(h.partitions, "partition"))
	if h.unreadable > 0 {
		text += fmt.Sprintf(", and whatever is in the %d that cannot be read now", h.unreadable)
	}
	return text
}

func topicLoss(ctx context.Context, c *cluster, topic string) (string, error) {
	h, err := c.holdingsOf(ctx, topic)
	return fmt.Sprintf("this deletes topic %q for good: %v", topic, h), err
}

// lossySettings tell whether a change of value lets a topic drop records that it would have kept.
var lossySettings = map[string]func(old, next string) bool{
	"retention.ms":    tightens,
	"retention.bytes": tightens,
	"cleanup.policy": func(old, next string) bool {
		gains := func(policy string) bool { return strings.Contains(next, policy) && !strings.Contains(old, policy) }
		return gains("delete") || gains("compact")
	},
	"unclean.leader.election.enable": func(old, next string) bool { return next == "true" && old != "true" },
}

// tightens compares two limits, of which a negative one is none.
func tightens(old, next string) bool {
	before, _ := strconv.ParseInt(old, 10, 64)
	after, err := strconv.ParseInt(next, 10, 64)
	return err == nil && after >= 0 && (before < 0 || after < before)
}

// loss is empty unless the new settings endanger records that the topic has.
func (t *topicAlteration) loss(ctx context.Context, c *cluster, topic string) (string, error) {
	touched := func(key string) bool {
		_, changed := t.change.values[key]
		return changed && lossySettings[key] != nil
	}
	described, err := c.settingsOf(ctx, topicResource(topic))
	var changes []string
	for _, s := range slices.DeleteFunc(described, func(s settingDescription) bool { return !touched(s.Key) }) {
		old := display.Setting(s.Key, s.Value)
		if next := t.change.values[s.Key]; next == nil && s.Source == "topic" {
			changes = append(changes, fmt.Sprintf("%s from %s to the default", s.Key, old))
		} else if next != nil && lossySettings[s.Key](s.Value, strings.ToLower(*next)) {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", s.Key, old, display.Setting(s.Key, *next)))
		}
	}
	if err != nil || len(changes) == 0 {
		return "", err
	}
	h, err := c.holdingsOf(ctx, topic)
	if err != nil || h.offsets == 0 && h.unreadable == 0 {
		return "", err
	}
	return fmt.Sprintf("changing %s may drop records of topic %q, which has %v", strings.Join(changes, " and "), topic, h), nil
}

// risky reports whether loss could find anything.
func (t *topicAlteration) risky() bool {
	for key := range t.change.values {
		if lossySettings[key] != nil {
			return true
		}
	}
	return false
}
