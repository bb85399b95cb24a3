package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

type groupReset struct {
	group      string
	topics     []string
	allTopics  bool
	partitions []int32
	toFlag     string
	to         *position // Nil for a shift.
	shift      int64
	create     bool
	dryRun     bool
}

// A move is what a reset does to one partition.
type move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       *int64 `json:"previous_offset"`
	New       *int64 `json:"committed_offset"` // Nil if the partition is left without a commit.
	Start     int64  `json:"start_offset"`
	End       int64  `json:"end_offset"`
	Clamped   bool   `json:"clamped"`
	Note      string `json:"note,omitempty"`
}

func groupResetCommand(s *shared) *cobra.Command {
	var r groupReset
	cmd := &cobra.Command{
		Use:   "reset GROUP",
		Short: "Move the offsets of a group that has no members",
		Example: "  millrace group reset billing --topic orders --to \"2h ago\" --dry-run\n" +
			"  millrace group reset billing --all-topics --to start\n" +
			"  millrace group reset billing --topic orders --partition 3 --shift 1",
		Args: groupArguments,
		RunE: func(cmd *cobra.Command, args []string) error { return r.run(cmd, s, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.toFlag, "to", "", "move to this `POSITION`: start, end, an offset, -N (before the end), a time or an age")
	flags.Int64Var(&r.shift, "shift", 0, "move each commit by `N` offsets; backwards if negative")
	flags.StringSliceVar(&r.topics, "topic", nil, "reset these `TOPICS`")
	flags.BoolVar(&r.allTopics, "all-topics", false, "reset every topic in which the group has an offset")
	flags.Int32SliceVarP(&r.partitions, "partition", "p", nil, "reset only partitions `N,...` of each --topic")
	flags.BoolVar(&r.create, "create", false, "create the group if it does not exist")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show the new offsets, and change nothing")
	declareYes(cmd)
	cmd.MarkFlagsMutuallyExclusive("to", "shift")
	cmd.MarkFlagsMutuallyExclusive("all-topics", "topic")
	cmd.MarkFlagsMutuallyExclusive("all-topics", "partition")
	return cmd
}

func (r *groupReset) check(cmd *cobra.Command) error {
	if len(r.topics) == 0 && !r.allTopics {
		return usageError(cmd, errors.New("say what to reset with --topic or --all-topics"))
	}
	for _, topic := range r.topics {
		if err := checkTopicName(topic); err != nil {
			return err
		}
	}
	if cmd.Flags().Changed("shift") {
		return nil
	}
	if !cmd.Flags().Changed("to") {
		return usageError(cmd, errors.New("say where to with --to or --shift"))
	}
	to, err := parsePosition(r.toFlag, time.Now())
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if r.to = &to; to.kind == atTime {
		notef(cmd, "moving to the first records from %s on", to.time.Format(time.RFC3339))
	}
	return nil
}

func (r *groupReset) run(cmd *cobra.Command, s *shared, group string) error {
	r.group = group
	if err := r.check(cmd); err != nil {
		return err
	}
	return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
		moves, err := await(cmd.Context(), c, r.plan)
		if err != nil || r.dryRun {
			return r.report(cmd, s, moves, err)
		}
		if err := r.confirm(cmd, s, moves); err != nil {
			return err
		}
		// A second plan would shift again what a lost answer has shifted.
		made, err := await(cmd.Context(), c, func(ctx context.Context, c *cluster) ([]move, error) { return r.apply(ctx, c, slices.Clone(moves)) })
		return r.report(cmd, s, made, err)
	})
}

// confirm asks only if some commit would be overwritten.
func (r *groupReset) confirm(cmd *cobra.Command, s *shared, moves []move) error {
	var skipped, repeated int64
	for _, m := range moves {
		if m.Old != nil && m.New != nil {
			skipped, repeated = skipped+max(0, *m.New-*m.Old), repeated+max(0, *m.Old-*m.New)
		}
	}
	if skipped == 0 && repeated == 0 {
		return nil
	}
	return s.confirmShown(cmd, moves, moveRows(moves), fmt.Sprintf("this overwrites the offsets of %v, which will skip up to %s and read up to %s again",
		groupResource(r.group), counted(skipped, "record"), counted(repeated, "record")))
}

func (r *groupReset) report(cmd *cobra.Command, s *shared, moves []move, err error) error {
	if len(moves) == 0 {
		return err
	}
	err = cmp.Or(err, s.print(cmd, moves, moveRows(moves)))
	if clamped := slices.DeleteFunc(moves, func(m move) bool { return !m.Clamped }); len(clamped) > 0 {
		notef(cmd, "clamped to the log's range in %s", counted(len(clamped), "partition"))
	}
	if r.dryRun {
		notef(cmd, "a dry run: nothing was changed")
	}
	return err
}

func (r *groupReset) plan(ctx context.Context, c *cluster) ([]move, error) {
	commits, err := r.idleCommits(ctx, c)
	if err != nil {
		return nil, err
	}
	topics := r.topics
	if r.allTopics {
		topics = commits.TopicsSet().Topics()
	}
	var moves []move
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		spans, err := c.locate(ctx, topic, r.partitions, *cmp.Or(r.to, &position{kind: atStart}))
		if err != nil {
			return nil, err
		}
		for _, s := range spans {
			moves = append(moves, r.moveIn(topic, s, commits))
		}
	}
	if !slices.ContainsFunc(moves, func(m move) bool { return m.New != nil }) {
		return nil, fmt.Errorf("group %q has no offsets there to move; set them with --topic and --to", r.group)
	}
	return moves, nil
}

// idleCommits returns the group's commits, unless it has members.
func (r *groupReset) idleCommits(ctx context.Context, c *cluster) (kadm.Offsets, error) {
	g, err := c.lookUpGroup(ctx, r.group)
	switch missing := errors.Is(err, kerr.GroupIDNotFound); {
	case missing && r.create:
		return nil, nil
	case missing:
		return nil, fmt.Errorf("%w; --create makes it", err)
	case err != nil:
		return nil, err
	case len(g.Members) > 0:
		return nil, groupError(r.group, kerr.NonEmptyGroup, g.stopFirst())
	default:
		return c.commitsOf(ctx, r.group)
	}
}

func (r *groupReset) moveIn(topic string, s span, commits kadm.Offsets) move {
	m := move{Topic: topic, Partition: s.partition, Start: s.start, End: s.end}
	if commit, ok := commits.Lookup(topic, s.partition); ok {
		m.Old = &commit.At
	}
	wanted := s.at
	switch {
	case r.to == nil && m.Old == nil:
		m.Note = "no commit to shift"
		return m
	case r.to == nil:
		wanted = *m.Old + min(r.shift, math.MaxInt64-*m.Old)
	case r.to.kind == beforeEnd:
		wanted = s.end - r.to.offset
	}
	if wanted < s.start {
		m.Note = fmt.Sprintf("%d is before the start", wanted)
	} else if wanted > s.end {
		m.Note = fmt.Sprintf("%d is past the end", wanted)
	}
	m.New, m.Clamped = new(min(max(wanted, s.start), s.end)), m.Note != ""
	return m
}

// apply returns the moves that were made. It commits as no member, which a broker
// refuses if the group has gained one since the plan.
func (r *groupReset) apply(ctx context.Context, c *cluster, moves []move) ([]move, error) {
	var offsets kadm.Offsets
	for _, m := range moves {
		if m.New != nil {
			offsets.AddOffset(m.Topic, m.Partition, *m.New, -1)
		}
	}
	resps, err := c.admin.CommitOffsets(ctx, r.group, offsets)
	if err = cmp.Or(err, resps.Error()); err == nil {
		return moves, nil
	}
	return slices.DeleteFunc(moves, func(m move) bool {
		resp, answered := resps.Lookup(m.Topic, m.Partition)
		return !answered || resp.Err != nil
	}), c.blameMembers(ctx, r.group, err)
}

func moveRows(moves []move) table {
	rows := table{{"TOPIC", "PARTITION", "OLD", "NEW", "START", "END", "NOTE"}}
	for _, m := range moves {
		rows = append(rows, []string{m.Topic, decimal(m.Partition), optional(m.Old), optional(m.New), decimal(m.Start), decimal(m.End), cmp.Or(m.Note, "-")})
	}
	return rows
}
