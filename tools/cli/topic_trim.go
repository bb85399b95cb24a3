package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

type topicTrim struct {
	*shared
	topic      string
	partitions []int32
	before     position
	spans      []span
}

type trimmedPartition struct {
	Partition     int32 `json:"partition"`
	PreviousStart int64 `json:"previous_start_offset"`
	StartOffset   int64 `json:"start_offset"`
	EndOffset     int64 `json:"end_offset"`
}

func topicTrimCommand(s *shared) *cobra.Command {
	t := &topicTrim{shared: s}
	cmd := &cobra.Command{
		Use:     "trim TOPIC --before POSITION",
		Short:   "Delete a topic's oldest records",
		Example: "  millrace topic trim orders --before \"3d ago\"\n  millrace topic trim orders --partition 0 --before 5000",
		Args:    topicArguments,
	}
	before := cmd.Flags().String("before", "", "delete the records before this `POSITION`: an offset, -N, a time, an age, or end")
	cmd.Flags().Int32SliceVarP(&t.partitions, "partition", "p", nil, "trim only partitions `N,...`")
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *before == "" {
			return usageError(cmd, errors.New("say what to delete with --before"))
		}
		if t.before, err = parsePosition(*before, time.Now()); err != nil {
			return fmt.Errorf("--before: %w", err)
		}
		if t.before.kind == atTime {
			notef(cmd, "deleting records from before %s", t.before.time.Format(time.RFC3339))
		}
		t.topic = args[0]
		return s.connected(cmd, t.run)
	}
	return cmd
}

// run deletes what the user was shown, even if records come meanwhile.
func (t *topicTrim) run(cmd *cobra.Command, c *cluster) (err error) {
	if t.spans, err = await(cmd.Context(), c, t.plan); err != nil {
		return err
	}
	var doomed holdings
	for _, s := range t.spans {
		if s.at > s.start {
			doomed.partitions++
			doomed.offsets += s.at - s.start
		}
	}
	if doomed.offsets > 0 {
		if err := confirm(cmd, fmt.Sprintf("this deletes the oldest records of topic %q for good: %v", t.topic, doomed)); err != nil {
			return err
		}
	}
	trimmed, err := await(cmd.Context(), c, t.trim)
	if len(trimmed) == 0 {
		return err
	}
	return cmp.Or(err, t.print(cmd, trimmed, trimmedRows(trimmed)))
}

// plan fails if the position lies past the end of any partition.
func (t *topicTrim) plan(ctx context.Context, c *cluster) ([]span, error) {
	spans, err := c.locate(ctx, t.topic, t.partitions, t.before)
	if err != nil {
		return nil, err
	}
	if err := c.refuseInternal(ctx, t.topic); err != nil {
		return nil, err
	}
	for _, s := range spans {
		if s.at > s.end {
			return nil, fmt.Errorf("partition %d ends at offset %d, before %d, so nothing was deleted; choose partitions with --partition", s.partition, s.end, s.at)
		}
	}
	return spans, nil
}

func (t *topicTrim) trim(ctx context.Context, c *cluster) ([]trimmedPartition, error) {
	var offsets kadm.Offsets
	for _, s := range t.spans {
		offsets.AddOffset(t.topic, s.partition, max(s.at, s.start), -1)
	}
	resps, sendErr := c.admin.DeleteRecords(ctx, offsets)
	var trimmed []trimmedPartition
	var failures []error
	for _, s := range t.spans {
		resp, answered := resps.Lookup(t.topic, s.partition)
		if !answered {
			resp.Err = cmp.Or(sendErr, errLeftOut)
		}
		if errors.Is(resp.Err, kerr.PolicyViolation) {
			return trimmed, topicError(t.topic, resp.Err, `it cannot be trimmed unless its cleanup.policy includes "delete"`)
		}
		if resp.Err != nil {
			failures = append(failures, partitionError(t.topic, s.partition, resp.Err))
			continue
		}
		trimmed = append(trimmed, trimmedPartition{s.partition, s.start, resp.LowWatermark, s.end})
	}
	return trimmed, errors.Join(failures...)
}

func trimmedRows(trimmed []trimmedPartition) table {
	rows := table{{"PARTITION", "OLD START", "START", "END"}}
	for _, p := range trimmed {
		rows = append(rows, []string{decimal(p.Partition), decimal(p.PreviousStart), decimal(p.StartOffset), decimal(p.EndOffset)})
	}
	return rows
}
