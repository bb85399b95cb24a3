package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Run creates a topic, writes to it and reads it back as cfg says, and deletes
// it unless cfg.Keep is set. The Result is nil if the load never began; with an
// error, it holds what was measured until then.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.Topic == "" {
		cfg.Topic = "millrace-bench-" + strings.ToLower(rand.Text()[:12])
	}
	r, err := newRun(cfg, cfg.emptyDataset())
	if err != nil {
		return nil, err
	}
	defer r.close()
	if err := r.admin.createTopic(ctx); err != nil {
		return nil, err
	}
	result, err := r.execute(ctx)
	if !cfg.Keep {
		err = errors.Join(err, r.admin.deleteTopic(ctx))
	}
	return result.failedWith(err), err
}

// Append writes to cfg.Topic, which an earlier run kept, and leaves it in place.
// Its consumers read only what it adds.
func Append(ctx context.Context, cfg Config) (*Result, error) {
	cfg.Keep = true
	if err := errors.Join(cfg.Validate(), need(cfg.Topic != "", "appending needs a topic")); err != nil {
		return nil, err
	}
	r, err := newRun(cfg, cfg.emptyDataset())
	if err != nil {
		return nil, err
	}
	defer r.close()
	err = r.admin.retry(ctx, func(ctx context.Context) (err error) {
		r.data.earlier, err = r.admin.ends(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := r.execute(ctx)
	return result.failedWith(err), err
}

// Reread reads and checks the topic that an earlier run kept, and leaves it in
// place. Of cfg it uses the brokers, the driver, the timeout and what concerns
// consumers.
func Reread(ctx context.Context, cfg Config, d Dataset) (*Result, error) {
	cfg.Topic, cfg.Partitions, cfg.Payload, cfg.RecordSize, cfg.Seed = d.Topic, d.Partitions, d.Payload, d.RecordSize, d.Seed
	cfg.Read, cfg.Warmup, cfg.Keep = ReadAfter, 0, true
	err := errors.Join(cfg.Validate(), d.validate(), need(cfg.Consumers+cfg.SlowConsumers > 0, "reading needs a consumer"))
	if err != nil {
		return nil, err
	}
	cfg.Connections = 0
	r, err := newRun(cfg, d)
	if err != nil {
		return nil, err
	}
	defer r.close()
	result, err := r.execute(ctx)
	return result.failedWith(err), err
}

func (r *Result) failedWith(err error) *Result {
	if r != nil && err != nil {
		r.Error = err.Error()
	}
	return r
}

// A run is what the producers and consumers of one measurement share.
type run struct {
	cfg          Config
	data         Dataset
	values       valueCodec
	schedule     *schedule
	batchRecords int // In a full batch.
	admin        *admin
	leaders      []string // By partition.
	readAdmin    *admin   // Where the consumers read. It is admin, unless that is a copy.
	readLeaders  []string

	start   time.Time
	sent    atomic.Int64
	written atomic.Int64 // The final count; out of reach until the producers finish.
	reading atomic.Bool  // The consumers have begun.
	fail    context.CancelCauseFunc

	acks, sendDelays, reads, slowReads *meter
}

func newRun(cfg Config, d Dataset) (*run, error) {
	live := cfg.Read == ReadLive
	r := &run{
		cfg: cfg, data: d, values: newValueCodec(&d), schedule: newSchedule(&cfg),
		batchRecords: recordsPerBatch(cfg.BatchBytes, cfg.RecordSize),
		acks:         newMeter(cfg.Warmup, true), sendDelays: newMeter(cfg.Warmup, true),
		reads: newMeter(cfg.Warmup, live), slowReads: newMeter(cfg.Warmup, live),
	}
	r.written.Store(math.MaxInt64)
	var err error
	r.admin, err = newAdmin(&r.cfg)
	if r.readAdmin = r.admin; err != nil || cfg.CopyBrokers == nil {
		return r, err
	}
	cfg.Brokers = cfg.CopyBrokers
	if r.readAdmin, err = newAdmin(&cfg); err != nil {
		r.admin.client.Close()
	}
	return r, err
}

func (r *run) close() {
	if r.admin.client.Close(); r.readAdmin != r.admin {
		r.readAdmin.client.Close()
	}
}

// awaitEnds waits until the topic, and any copy of it, ends where the dataset says.
func (r *run) awaitEnds(ctx context.Context) error {
	if err := r.admin.awaitEnds(ctx, &r.data); err != nil || r.readAdmin == r.admin {
		return err
	}
	if err := r.readAdmin.awaitEnds(ctx, &r.data); err != nil {
		return fmt.Errorf("in the copy: %w", err)
	}
	return nil
}

func (r *run) findLeaders(ctx context.Context) (err error) {
	r.leaders, err = r.admin.leaders(ctx)
	if r.readLeaders = r.leaders; err == nil && r.readAdmin != r.admin {
		r.readLeaders, err = r.readAdmin.leaders(ctx)
	}
	return err
}

// elapsed is the run's clock.
func (r *run) elapsed() time.Duration { return time.Since(r.start) }

// execute connects the clients, and then starts the clock and the load.
func (r *run) execute(ctx context.Context) (*Result, error) {
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil) // Every connection and timer closes with ctx.

	if err := r.awaitEnds(ctx); err != nil {
		return nil, err
	}
	if err := r.findLeaders(ctx); err != nil {
		return nil, err
	}
	c := r.newClients(ctx)
	if err := c.connectProducers(ctx); err != nil {
		return nil, err
	}
	if r.cfg.Read == ReadLive {
		if err := c.connectConsumers(); err != nil {
			return nil, err
		}
	}

	r.start = time.Now()
	m := newMonitor(r, c.consumers)
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { m.watch(done) })
	r.load(ctx, c)
	close(done)
	watching.Wait()

	result := m.result()
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	return result, r.verify(ctx, c.consumers, result)
}

// load returns when all is written and read, or the run has failed.
func (r *run) load(ctx context.Context, c *clients) {
	var reading sync.WaitGroup
	defer reading.Wait()
	if r.cfg.Read == ReadLive {
		c.startConsumers(&reading)
	}
	c.produce(ctx)
	r.written.Store(r.data.Records())
	if r.cfg.Read == ReadAfter && ctx.Err() == nil {
		r.reads.from = r.elapsed()
		r.slowReads.from = r.reads.from
		if err := c.connectConsumers(); err != nil {
			r.fail(err)
			return
		}
		c.startConsumers(&reading)
	}
	for _, consumer := range c.consumers {
		consumer.finishIfDone()
	}
}

// verify makes the checks that need the final counts. The end offsets show a
// surplus record that no consumer waited for, and work without consumers.
func (r *run) verify(ctx context.Context, consumers []*consumer, result *Result) error {
	for _, c := range consumers {
		if err := c.complete(&r.data, r.cfg.Check); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if result.Produced != nil && result.Produced.Latency == nil {
		return errors.New("nothing was measured: the last record was due during the warm-up")
	}
	return r.awaitEnds(ctx)
}
