package load

import (
	"context"
	"fmt"
	"sync"
)

// A producer is a driver's way to send a feed. It returns once every record is
// acknowledged, or ctx ends.
type producer interface {
	produce(ctx context.Context) error
	report()
}

// clients are the producers and consumers of a run. A failure of any fails the run.
type clients struct {
	*run
	producers []producer
	consumers []*consumer
	lifetimes []context.Context // By consumer; each ends when it has read everything.
	fetchers  []fetcher
}

func (r *run) newClients(ctx context.Context) *clients {
	cl := &clients{run: r}
	for i := range r.cfg.Consumers + r.cfg.SlowConsumers {
		lifetime, finished := context.WithCancel(ctx)
		c := &consumer{
			run: r, checker: newChecker(&r.data, r.values), name: fmt.Sprint("consumer ", i),
			meter: r.reads, finished: finished,
		}
		if i >= r.cfg.Consumers {
			c.name, c.meter, c.rate = "slow "+c.name, r.slowReads, r.cfg.SlowRate
		}
		cl.consumers, cl.lifetimes = append(cl.consumers, c), append(cl.lifetimes, lifetime)
	}
	return cl
}

func (cl *clients) connectProducers(ctx context.Context) error {
	connect := newFranzProducer
	if cl.cfg.Driver == Lean {
		connect = newLeanProducer
	}
	for i := range cl.cfg.Connections {
		p, err := connect(ctx, cl.run, i)
		if err != nil {
			return fmt.Errorf("connecting producer %d: %w", i, err)
		}
		cl.producers = append(cl.producers, p)
	}
	return nil
}

func (cl *clients) connectConsumers() error {
	connect := newFranzFetcher
	if cl.cfg.Driver == Lean {
		connect = newLeanFetcher
	}
	for i, c := range cl.consumers {
		f, err := connect(cl.lifetimes[i], c)
		if err != nil {
			return fmt.Errorf("connecting %s: %w", c.name, err)
		}
		cl.fetchers = append(cl.fetchers, f)
	}
	return nil
}

// produce runs every producer to its end.
func (cl *clients) produce(ctx context.Context) {
	var wg sync.WaitGroup
	for i, p := range cl.producers {
		wg.Go(func() {
			if err := p.produce(ctx); err != nil {
				cl.fail(fmt.Errorf("producer %d: %w", i, err))
			}
			p.report()
		})
	}
	wg.Wait()
}

func (cl *clients) startConsumers(wg *sync.WaitGroup) {
	cl.reading.Store(true)
	for i, c := range cl.consumers {
		wg.Go(func() {
			if err := c.consume(cl.lifetimes[i], cl.fetchers[i]); err != nil {
				cl.fail(err)
			}
		})
	}
}
