package cli_test

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/tools/cli/dial"
)

// These script commands do what other clients do and millrace does not.

func otherClient(ts *testscript.TestScript, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	_, seeds, err := dial.ParseBrokers(strings.Split(ts.Getenv("MILLRACE_BROKERS"), ","))
	ts.Check(err)
	if user := ts.Getenv("MILLRACE_USER"); user != "" {
		opts = append(opts, kgo.SASL(scram.Auth{User: user, Pass: ts.Getenv("MILLRACE_PASSWORD")}.AsSha256Mechanism()))
	}
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...))...)
	ts.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ts.Defer(func() {
		cancel()
		client.Close()
	})
	return ctx, client
}

func number(ts *testscript.TestScript, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	ts.Check(err)
	return n
}

// member GROUP TOPIC PROTOCOL NAME joins for the rest of the script, and never
// commits. NAME, with Go's escapes, is its client id.
func joinAsMember(ts *testscript.TestScript, _ bool, args []string) {
	name, err := strconv.Unquote(`"` + args[3] + `"`)
	ts.Check(err)
	opts := []kgo.Opt{
		kgo.ConsumerGroup(args[0]), kgo.ConsumeTopics(args[1]), kgo.ClientID(name), kgo.InstanceID("fixed"),
		kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100 * time.Millisecond),
	}
	if args[2] == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	otherClient(ts, opts...)
}

// backdate TOPIC PARTITIONS BYTES HOURS... writes to each of the first PARTITIONS a
// batch of records of those ages.
func backdate(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := otherClient(ts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var records []*kgo.Record
	for partition := range int32(number(ts, args[1])) {
		for _, hours := range args[3:] {
			stamp := time.Now().Add(-time.Duration(number(ts, hours)) * time.Hour)
			records = append(records, &kgo.Record{Topic: args[0], Partition: partition, Value: make([]byte, number(ts, args[2])), Timestamp: stamp})
		}
	}
	ts.Check(client.ProduceSync(ctx, records...).FirstErr())
}

// commit GROUP TOPIC PARTITION OFFSET commits any offset.
func commit(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := otherClient(ts)
	var offsets kadm.Offsets
	offsets.AddOffset(args[1], int32(number(ts, args[2])), number(ts, args[3]), -1)
	ts.Check(kadm.NewClient(client).CommitAllOffsets(ctx, args[0], offsets))
}
