package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

const fetchWait = 500 * time.Millisecond

type consumeOptions struct {
	shared
	format        recordFormat
	from          string
	fromBeginning bool
	untilEnd      choice[bool]
	partitions    []int32
	count         int64
}

func consumeCommand() *cobra.Command {
	o := &consumeOptions{untilEnd: choice[bool]{values: map[string]bool{"end": true}}}
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, and follow it like tail -f",
		Example: "  millrace consume orders --from start --until end\n" +
			"  millrace consume orders --from \"10m ago\" --show partition,offset,key",
		Args: topicArguments,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "`POSITION` to start at: start, end, an offset, -N, a time or an age (default: end; with --until, start)")
	flags.BoolVar(&o.fromBeginning, "from-beginning", false, "the same as --from start")
	flags.Var(&o.untilEnd, "until", "with `end`, stop where the topic ended when the command began")
	flags.Int32SliceVarP(&o.partitions, "partition", "p", nil, "read only partitions `N,...`")
	flags.Int64VarP(&o.count, "count", "n", 0, "stop after `N` records")
	cmd.MarkFlagsMutuallyExclusive("from", "from-beginning")
	o.format.declare(cmd)
	o.declareWithTimeout(cmd)
	return cmd
}

func (o *consumeOptions) run(cmd *cobra.Command, topic string) error {
	from, err := o.start(cmd)
	if err = cmp.Or(err, atLeast(cmd, "count", o.count, 1), o.format.check(cmd, o.wantsJSON())); err != nil {
		return err
	}
	// A transaction's marker may be the last thing in a partition.
	c, err := o.connect(kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer c.client.Close()
	spans, err := await(cmd.Context(), c, func(ctx context.Context) ([]span, error) {
		return c.locate(ctx, topic, o.partitions, from)
	})
	if err != nil {
		return err
	}
	if err := announce(cmd, topic, from, spans); err != nil {
		return err
	}
	f := &feed{
		cmd: cmd, cluster: c, topic: topic,
		printer:   o.format.printer(os.Stdout, o.wantsJSON(), isTerminal(os.Stdout)),
		follows:   !o.untilEnd.value(),
		grows:     !o.untilEnd.value() && len(o.partitions) == 0,
		remaining: cmp.Or(o.count, math.MaxInt64),
	}
	f.open(spans)
	err = f.run(cmd.Context())
	if errors.Is(err, errInterrupted) && f.follows && o.count == 0 {
		return nil // That is how following ends.
	}
	return err
}

func (o *consumeOptions) start(cmd *cobra.Command) (position, error) {
	switch {
	case cmd.Flags().Changed("from"):
		from, err := parsePosition(o.from, time.Now())
		if err != nil {
			return from, fmt.Errorf("--from: %w", err)
		}
		return from, nil
	case o.fromBeginning || o.untilEnd.value():
		return position{kind: atStart}, nil
	default:
		return position{kind: atEnd}, nil
	}
}

// announce says where reading begins, when that is not plain from the command.
func announce(cmd *cobra.Command, topic string, from position, spans []span) error {
	if len(spans) > 0 && !slices.ContainsFunc(spans, func(s span) bool { return s.at <= s.end }) {
		longest := slices.MaxFunc(spans, func(a, b span) int { return cmp.Compare(a.end, b.end) })
		return fmt.Errorf("offset %d is past the end of topic %q: partition %d ends at %d", from.offset, topic, longest.partition, longest.end)
	}
	for _, s := range spans {
		if s.at < s.start {
			notef(cmd, "partition %d starts at offset %d; earlier records were deleted", s.partition, s.start)
		}
	}
	if from.kind == atTime {
		notef(cmd, "reading from %s", from.time.Format(time.RFC3339))
	}
	if from.kind == atEnd && !cmd.Flags().Changed("until") {
		notef(cmd, "waiting for new records; --from start shows the old ones too")
	}
	return nil
}
