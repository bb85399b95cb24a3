package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/display"
)

const (
	// linger is the longest that a record waits for others to share its batch.
	linger = 5 * time.Millisecond
	// defaultBatchBytes is Kafka's max.message.bytes, for a topic that hides its own.
	defaultBatchBytes = 1048588
	minBatchBytes     = 512
	maxBatchBytes     = 64 << 20
	maxBufferedBytes  = 32 << 20
	// topicCreationWait is how long a topic may stay unknown after a request
	// that could create it. Kafka answers "unknown" while it does so.
	topicCreationWait = 3 * time.Second
)

type produceOptions struct {
	shared
	format      lineFormat
	placement   placement
	compression choice[kgo.CompressionCodec]
	acks        choice[kgo.Acks]
}

// A destination is what a topic asks of the records that go to it.
type destination struct {
	topic      string
	partitions int32
	batchBytes int // The size of its largest batch.
	compacted  bool
	byRecord   bool // Records choose their own partitions.
}

func produceCommand() *cobra.Command {
	o := &produceOptions{
		compression: choice[kgo.CompressionCodec]{"none", map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}},
		acks: choice[kgo.Acks]{"all", map[string]kgo.Acks{
			"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck(),
		}},
	}
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write each line of stdin as a record",
		Long: "Write each line of stdin as a record.\n\n" +
			"A record with a key goes to the partition that Kafka's Java client would choose.\nRecords without keys take turns.\n\n" +
			"With --input json, a line also has its key, headers, timestamp and partition:\n" +
			`  {"key":"alice","value":"paid","headers":[{"key":"source","value":"till"}]}`,
		Example: "  millrace produce orders < orders.jsonl\n  echo 'alice:paid' | millrace produce orders --key-separator :\n" +
			"  millrace consume orders --until end --output json | millrace produce orders-copy --input json",
		Args: topicArguments,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	o.format.declare(cmd)
	o.placement.declare(cmd)
	cmd.Flags().Var(&o.compression, "compression", "`CODEC`: none, gzip, snappy, lz4 or zstd")
	cmd.Flags().Var(&o.acks, "acks", "`WHO` must have a record before it counts as written: all, 1 (the leader) or 0 (nobody)")
	o.declareWithTimeout(cmd)
	return cmd
}

func (o *produceOptions) run(cmd *cobra.Command, topic string) error {
	if err := cmp.Or(o.format.check(cmd), o.placement.check(cmd, o.format.json.value())); err != nil {
		return err
	}
	to, err := ask(cmd.Context(), &o.shared, func(ctx context.Context, c *cluster) (destination, error) {
		return o.prepare(ctx, c, topic)
	})
	if err != nil {
		return err
	}
	c, err := o.connect(cmd.Context(), o.clientOptions(topic, to.batchBytes)...)
	if err != nil {
		return err
	}
	progress := newProgress()
	if isTerminal(os.Stdin) {
		progress.out = io.Discard // It would cross what is typed.
		notef(cmd, "type one record a line; end with Ctrl-D")
	}
	total, err := deliver(cmd.Context(), c, o.format.reader(os.Stdin, to), progress)
	return o.report(cmd, topic, total, err)
}

// prepare has the topic created if the broker allows it, and checks the flags against it.
func (o *produceOptions) prepare(ctx context.Context, c *cluster, topic string) (to destination, err error) {
	to = destination{topic: topic, batchBytes: defaultBatchBytes, byRecord: o.placement.byRecord}
	if to.partitions, err = c.ensureTopic(ctx, topic); err != nil {
		return to, err
	}
	if err := cmp.Or(c.refuseInternal(ctx, topic), o.placement.fits(topic, to.partitions)); err != nil {
		return to, err
	}
	// A client may be allowed to write to a topic but not to read its settings.
	described, _ := c.settingsOf(ctx, topicResource(topic))
	if to.compacted = described.compacted(); to.compacted && !o.format.keyed() && !o.format.json.value() {
		return to, fmt.Errorf("topic %q is compacted, so every record needs a key; give it with --key or --key-separator", topic)
	}
	if limit, err := strconv.Atoi(described.value("max.message.bytes")); err == nil {
		to.batchBytes = min(max(limit, minBatchBytes), maxBatchBytes)
	}
	return to, ctx.Err()
}

func (c *cluster) ensureTopic(ctx context.Context, topic string) (int32, error) {
	giveUp := time.Now().Add(topicCreationWait)
	for {
		count, err := c.partitionCount(ctx, topic, true)
		unknown := errors.Is(err, kerr.UnknownTopicOrPartition)
		if kerr.IsRetriable(err) && (!unknown || time.Now().Before(giveUp)) && pause(ctx) {
			continue
		}
		if unknown {
			err = fmt.Errorf("%w; the broker did not create it, so run \"millrace topic create\" first", err)
		}
		return count, err
	}
}

func (o *produceOptions) clientOptions(topic string, batchBytes int) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(o.placement.partitioner()),
		kgo.RequiredAcks(o.acks.value()),
		kgo.ProducerBatchCompression(o.compression.value()),
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(max(maxBufferedBytes, batchBytes)),
		kgo.StopProducerOnDataLossDetected(),
	}
	if !o.format.json.value() { // The client counts from a record's timestamp, so an old one would expire at once.
		opts = append(opts, kgo.RecordDeliveryTimeout(o.timeout.Duration))
	}
	if o.acks.value() != kgo.AllISRAcks() {
		return append(opts, kgo.DisableIdempotentWrite())
	}
	return append(opts, kgo.AllowIdempotentProduceCancellation())
}

// report says how much was written, also when not all of it was.
func (o *produceOptions) report(cmd *cobra.Command, topic string, total tally, failure error) error {
	verb := "wrote"
	if o.acks.value() == kgo.NoAck() {
		verb = "sent, without acknowledgement,"
	}
	summary := fmt.Sprintf("%s %s (%s) to %s", verb, counted(total.Records, "record"), display.Size(total.Bytes), topic)
	if total.Failed > 0 {
		summary += fmt.Sprintf("; %d more may be missing, the first from line %d", total.Failed, total.FirstFailedLine)
	}
	notef(cmd, "%s", summary)
	if failure != nil && total.LastSentLine > 0 {
		notef(cmd, "nothing after line %d was sent", total.LastSentLine)
	} else if failure == nil {
		total.LastSentLine = 0
	}
	return cmp.Or(failure, o.print(cmd, total, nil))
}
