package tally

import (
	"context"
	"encoding/binary"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/internal/testnode"
	"millrace/bench/machine"
	"millrace/streams"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantComplaint(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the check says %v, want %q", err, text)
	}
}

// start returns a broker with the topics "in" and "out", and a client that writes to "out".
func start(t *testing.T) (string, *kgo.Client) {
	broker := testnode.Start(t, 0)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.TransactionalID("meddler"), kgo.DefaultProduceTopic("out"))
	must(t, err)
	t.Cleanup(client.Close)
	_, err = kadm.NewClient(client).CreateTopics(t.Context(), Partitions, 1, nil, "in", "out")
	must(t, err)
	return broker, client
}

func addResult(t *testing.T, client *kgo.Client, key []byte, count uint64, end kgo.TransactionEndTry) {
	t.Helper()
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), kgo.KeySliceRecord(key, binary.BigEndian.AppendUint64(nil, count))).FirstErr())
	must(t, client.EndTransaction(t.Context(), end))
}

// process runs a topology until it has committed so many records.
func process(t *testing.T, broker string, records int, build func(streams.Stream[string, []byte])) {
	t.Helper()
	app := streams.New(streams.Config{ID: "count", Brokers: []string{broker}, Logger: slog.New(slog.DiscardHandler)})
	build(streams.From(app, "in", streams.String(), streams.Bytes()))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- app.Run(ctx) }()
	err := machine.Await(ctx, "the count", 5*time.Millisecond, time.Minute, func() bool { return app.Stats().Processed == int64(records) })
	stop()
	must(t, <-stopped)
	must(t, err)
}

func TestOnlyTheRightWindowedCountPasses(t *testing.T) {
	broker, client := start(t)
	events := NewEvents(5000)
	check := func(e Events) error { return e.Check(t.Context(), broker, "out") }
	must(t, events.Write(t.Context(), broker, "in"))
	wantComplaint(t, check(events), "has no result")

	process(t, broker, events.Records+2*Partitions, func(s streams.Stream[string, []byte]) {
		streams.Window(s, streams.Tumbling(WindowSize).Grace(Grace).Final()).Count("counts").To("out")
	})
	must(t, check(events))
	wantComplaint(t, check(Events{Records: 50_000, start: events.start}), "has a count of")
	wantComplaint(t, check(Events{Records: 5000, start: events.start.Add(time.Second)}), "not a key in a closed window")

	again := binary.BigEndian.AppendUint64(keyOf(0), uint64(events.start.Add(WindowSize).UnixMilli()))
	addResult(t, client, again, 1, kgo.TryAbort)
	must(t, check(events))
	addResult(t, client, again, 1, kgo.TryCommit)
	wantComplaint(t, check(events), "a result too many")
}

func TestProbeTellsRestoredStateFromLost(t *testing.T) {
	broker, client := start(t)
	keys := NewKeys(probeStride)
	must(t, keys.Write(t.Context(), broker, "in"))
	process(t, broker, probeStride, func(s streams.Stream[string, []byte]) { s.Count("counts").To("out") })
	must(t, keys.Check(t.Context(), broker, "out"))
	addResult(t, client, keyOf(7), 1, kgo.TryCommit)
	wantComplaint(t, keys.Check(t.Context(), broker, "out"), "a result too many")

	for count, complaint := range map[uint64]string{1: "has a count of 1, not 2", 2: "customer-1004 has no result"} {
		broker, client = start(t)
		addResult(t, client, keyOf(7), count, kgo.TryCommit)
		wantComplaint(t, NewKeys(2000).Probe(7).Check(t.Context(), broker, "out"), complaint)
	}
}
