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
	committedOnly choice[bool]
	partitions    []int32
	count         int64
	group         string
	protocol      choice[string]
}

func consumeCommand() *cobra.Command {
	o := &consumeOptions{untilEnd: choice[bool]{values: map[string]bool{"end": true}}}
	o.committedOnly = choice[bool]{"uncommitted", map[string]bool{"committed": true, "uncommitted": false}}
	o.protocol = choice[string]{classicProtocol, map[string]string{classicProtocol: classicProtocol, consumerProtocol: consumerProtocol}}
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, and follow it like tail -f",
		Example: "  millrace consume orders --from start --until end\n" +
			"  millrace consume orders --from \"10m ago\" --show partition,offset,key\n" +
			"  millrace consume orders --group billing --from start\n" +
			"  millrace consume orders --until end --output json > backup.jsonl",
		Args: topicArguments,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "`POSITION` to start at: start, end, an offset, -N, a time or an age (default: end; with --until, start)")
	flags.BoolVar(&o.fromBeginning, "from-beginning", false, "the same as --from start")
	flags.Var(&o.untilEnd, "until", "with `end`, stop where the topic ended when the command began")
	flags.Var(&o.committedOnly, "isolation", "`LEVEL`: uncommitted, or committed to leave out transactions that are aborted or open")
	flags.Int32SliceVarP(&o.partitions, "partition", "p", nil, "read only partitions `N,...`")
	flags.Int64VarP(&o.count, "count", "n", 0, "stop after `N` records")
	flags.StringVarP(&o.group, "group", "g", "", "read as a member of `GROUP`: resume at its commits, and commit what is printed")
	flags.Var(&o.protocol, "group-protocol", "the group's `PROTOCOL`: classic or consumer")
	cmd.MarkFlagsMutuallyExclusive("from", "from-beginning")
	o.format.declare(cmd)
	o.declareWithTimeout(cmd)
	return cmd
}

func (o *consumeOptions) run(cmd *cobra.Command, topic string) error {
	from, err := o.start(cmd)
	if err = cmp.Or(err, atLeast(cmd, "count", o.count, 1), o.format.check(cmd, o.wantsJSON()), o.checkGroup(cmd)); err != nil {
		return err
	}
	spans, err := ask(cmd.Context(), &o.shared, func(ctx context.Context, c *cluster) ([]span, error) {
		c.committedOnly = o.committedOnly.value()
		spans, err := c.locate(ctx, topic, o.partitions, from)
		if err == nil && c.committedOnly {
			c.noteHeldBack(ctx, cmd, topic, spans)
		}
		return spans, err
	})
	if err != nil {
		return err
	}
	if err := o.announce(cmd, topic, from, spans); err != nil {
		return err
	}
	f, err := o.openFeed(cmd, topic, spans)
	if err != nil {
		return err
	}
	defer f.cluster.client.Close()
	err = f.run(cmd.Context())
	if errors.Is(err, errOutputClosed) || errors.Is(err, errInterrupted) && f.follows && o.count == 0 {
		err = nil // That is how following ends.
	}
	if f.member != nil {
		return errors.Join(err, f.member.leave(cmd.Context()))
	}
	return err
}

func (o *consumeOptions) checkGroup(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case !given("group") && given("group-protocol"):
		return errors.New("--group-protocol needs --group")
	case !given("group"):
		return nil
	case given("partition"):
		return errors.New("a group assigns the partitions itself, so --group cannot go with --partition")
	default:
		return checkGroupName(o.group)
	}
}

func (o *consumeOptions) openFeed(cmd *cobra.Command, topic string, spans []span) (f *feed, err error) {
	f = &feed{
		cmd: cmd, topic: topic,
		printer:   o.format.printer(os.Stdout, o.wantsJSON(), isTerminal(os.Stdout)),
		follows:   !o.untilEnd.value(),
		grows:     !o.untilEnd.value() && len(o.partitions) == 0,
		remaining: cmp.Or(o.count, math.MaxInt64),
		cursors:   map[int32]*cursor{}, received: time.Now(), probed: time.Now(), partitions: int32(len(spans)),
	}
	// The reader of a pipe may print to the same terminal.
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() && !f.follows {
		f.progress = newProgress()
	}
	// A transaction's marker may be the last thing in a partition.
	opts := []kgo.Opt{kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())}
	opts = append(opts, kgo.FetchIsolationLevel(isolation(o.committedOnly.value())))
	if o.group != "" {
		f.member = newMembership(f, o.group, spans, o.fromBeginning || cmd.Flags().Changed("from"))
		opts = append(opts, f.member.clientOptions(o.protocol.value())...)
	}
	f.mu.Lock() // The client starts to join at once.
	defer f.mu.Unlock()
	if f.cluster, err = o.connect(cmd.Context(), opts...); err != nil {
		return nil, err
	}
	if f.cluster.committedOnly = o.committedOnly.value(); f.member == nil {
		f.open(spans)
	}
	return f, nil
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
func (o *consumeOptions) announce(cmd *cobra.Command, topic string, from position, spans []span) error {
	if from.kind == atOffset && len(spans) > 0 && !slices.ContainsFunc(spans, func(s span) bool { return s.at <= s.end }) {
		longest := slices.MaxFunc(spans, func(a, b span) int { return cmp.Compare(a.end, b.end) })
		return fmt.Errorf("offset %d is past the end of topic %q: partition %d ends at %d", from.offset, topic, longest.partition, longest.end)
	}
	if from.kind == atTime {
		notef(cmd, "reading from %s", from.time.Format(time.RFC3339))
	}
	if o.group != "" {
		notef(cmd, "joining group %q", o.group)
		return nil
	}
	for _, s := range spans {
		noteDeleted(cmd, s)
	}
	if from.kind == atEnd && !cmd.Flags().Changed("until") {
		notef(cmd, "waiting for new records; --from start shows the old ones too")
	}
	return nil
}

// noteHeldBack names the partitions that an open transaction ends early. It asks for their
// stable ends last, so that records which have merely come since are not taken for one.
func (c *cluster) noteHeldBack(ctx context.Context, cmd *cobra.Command, topic string, spans []span) {
	ends := c.listBriefly(ctx, c.admin.ListEndOffsets, []string{topic})
	stableEnds := c.listBriefly(ctx, c.admin.ListCommittedOffsets, []string{topic})
	for _, s := range spans {
		var end, stable int64
		if cmp.Or(ends.get(topic, s.partition, &end), stableEnds.get(topic, s.partition, &stable)) == nil && stable == s.end && stable < end {
			notef(cmd, "partition %d: an open transaction holds back offsets %d to %d", s.partition, stable, end-1)
		}
	}
}

func noteDeleted(cmd *cobra.Command, s span) {
	if s.at < s.start {
		notef(cmd, "partition %d starts at offset %d; earlier records were deleted", s.partition, s.start)
	}
}
