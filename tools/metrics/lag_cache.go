package metrics

import (
	"context"
	"sync"
	"time"
)

const (
	// lagLifetime is how long a measurement serves.
	lagLifetime = 5 * time.Second
	// A scrape waits lagPatience for a new one, and then makes do with the last.
	lagPatience = 2 * time.Second
	lagTimeout  = 10 * time.Second
)

// A lagCache runs one measurement at a time, and only when a scrape wants one.
type lagCache struct {
	measure func(ctx context.Context) (lagReport, error)

	mu      sync.Mutex
	last    lagReport
	ended   time.Time
	running chan struct{} // Closed when the measurement ends. Nil if there is none.
}

func (c *lagCache) get() lagReport {
	if running := c.refresh(); running != nil {
		select {
		case <-running:
		case <-time.After(lagPatience):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *lagCache) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil && time.Since(c.ended) >= lagLifetime {
		c.running = make(chan struct{})
		go c.run()
	}
	return c.running
}

// run forgets the last report if it fails: the groups may have another coordinator by now.
func (c *lagCache) run() {
	ctx, cancel := context.WithTimeout(context.Background(), lagTimeout)
	defer cancel()
	report, err := c.measure(ctx)
	if err != nil {
		report = lagReport{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.running)
	c.last, c.ended, c.running = report, time.Now(), nil
}
