package parity

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
	"millrace/streams"
	"millrace/streams/ondisk"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many inputs to compare")
	firstSeed = flag.Uint64("seed", 1, "the first input's seed")
)

func TestWindowsAndJoinsAgreeWithKafkaStreams(t *testing.T) {
	millrace, kafka := startMillrace(t), startKafka(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			cases := allCases(seed)
			millrace.writeInput(t, cases)
			kafka.writeInput(t, cases)
			want := runReference(t, millrace, fmt.Sprint("reference-", seed), cases)
			for _, c := range cases {
				c.mustCoverSituations(t)
				c.mustBeTelling(t, want[c.name])
			}
			t.Run("Millrace, in memory", func(t *testing.T) { compare(t, millrace, nil, cases, want) })
			t.Run("Kafka, on disk", func(t *testing.T) { compare(t, kafka, ondisk.Dir(t.TempDir()), cases, want) })
		})
	}
}

// compare runs each case as an application of its own, since late records are counted by
// application. Each is stopped on the way and started again, which must make no difference.
func compare(t *testing.T, b broker, storage streams.Storage, cases []*testCase, want map[string]outcome) {
	const run = "go"
	b.createOutputs(t, cases, run)
	var running sync.WaitGroup
	var uninterrupted atomic.Int64
	for _, c := range cases {
		running.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				config := b.config(t, c, storage)
				first := c.processSome(t, config, c.topic(run))
				second := c.processRest(t, config, c.topic(run), int64(len(c.input))-first.Processed)
				if second.Processed == 0 {
					uninterrupted.Add(1)
				}
				c.mustAgree(t, outcome{b.readOutput(t, c, run), first.Late + second.Late}, want[c.name])
			})
		})
	}
	running.Wait()
	if n := int(uninterrupted.Load()); n > len(cases)/2 {
		t.Errorf("%d of %d cases were done before they stopped, so the restart proves little", n, len(cases))
	}
}

func (b broker) config(t *testing.T, c *testCase, storage streams.Storage) streams.Config {
	var log node.Output
	t.Cleanup(func() { node.KeepIfFailed(t, c.name, log.String()) })
	return streams.Config{
		ID:             c.name,
		Brokers:        []string{string(b)},
		Client:         []kgo.Opt{kgo.FetchMaxPartitionBytes(smallBatch)},
		Storage:        storage,
		CommitInterval: 10 * time.Millisecond,
		SessionTimeout: time.Minute,
		Logger:         slog.New(slog.NewTextHandler(&log, nil)),
	}
}

// processSome tells the application to stop a fifth of the way through its input.
func (c *testCase) processSome(t *testing.T, config streams.Config, output string) streams.Stats {
	ctx, stop := context.WithCancel(node.Context(t))
	defer stop()
	app, seen := streams.New(config), 0
	c.build(app, output, func() {
		if seen++; seen == eventsPerTopic/5 {
			stop()
		}
	})
	node.Check(t, app.Run(ctx))
	if app.Stats().Processed == 0 {
		t.Fatalf("the application saw %d records, and committed none", seen)
	}
	return app.Stats()
}

func (c *testCase) processRest(t *testing.T, config streams.Config, output string, rest int64) streams.Stats {
	app := streams.New(config)
	c.build(app, output, func() {})
	runUntil(t, app, func() bool { return app.Stats().Processed >= rest })
	if got := app.Stats().Processed; got != rest {
		t.Errorf("%d records were left, and the application processed %d", rest, got)
	}
	return app.Stats()
}

func runUntil(t *testing.T, app *streams.App, done func() bool) {
	ctx, stop := context.WithCancel(t.Context())
	var err error
	var running sync.WaitGroup
	running.Go(func() {
		err = app.Run(ctx)
		stop()
	})
	defer func() {
		stop()
		running.Wait()
		node.Check(t, err)
	}()
	node.Await(t, "the input to be processed", func() bool { return ctx.Err() != nil || done() })
}
