package parity

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
	"millrace/streams"
)

// runGo runs each case as an application of its own, since late records are counted by
// application. Each is stopped on the way and started again, which must make no difference.
func runGo(t *testing.T, b broker, storage streams.Storage, cases []*testCase) outcomes {
	b.createOutputs(t, cases, goOutput)
	var running sync.WaitGroup
	var mu sync.Mutex
	all, uninterrupted := make(outcomes), 0
	for _, c := range cases {
		running.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				config := b.config(t, c, storage)
				first := c.processSome(t, config)
				second := c.processRest(t, config, int64(len(c.input))-first.Processed)
				output := b.readOutput(t, c, goOutput)
				mu.Lock()
				defer mu.Unlock()
				all[c] = outcome{output, first.Late + second.Late}
				if second.Processed == 0 {
					uninterrupted++
				}
			})
		})
	}
	running.Wait()
	if uninterrupted > len(all)/2 {
		t.Errorf("%d of %d cases were done before they stopped, so the restart proves little", uninterrupted, len(all))
	}
	return all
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
func (c *testCase) processSome(t *testing.T, config streams.Config) streams.Stats {
	ctx, stop := context.WithCancel(node.Context(t))
	defer stop()
	app, seen := streams.New(config), 0
	c.build(app, func() {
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

func (c *testCase) processRest(t *testing.T, config streams.Config, rest int64) streams.Stats {
	app := streams.New(config)
	c.build(app, func() {})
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
