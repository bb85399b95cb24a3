package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	fetchMaxWait        = 500 * time.Millisecond
	fetchPartitionBytes = 1 << 20
)

// A fetcher is a driver's half of a consumer. It reads until ctx ends, passing
// each record to the consumer's checker, and then to delivered and pace.
type fetcher interface {
	fetch(ctx context.Context) error
}

// A consumer reads the whole topic once.
type consumer struct {
	*run
	*checker
	name     string
	meter    *meter
	rate     int64 // Records a second; 0 is unlimited.
	read     atomic.Int64
	resting  atomic.Bool // It is holding itself to its rate.
	finished context.CancelFunc

	paceMu sync.Mutex
	resume time.Time // When the records read so far are paid for.
}

// consume runs f until it has read as many records as were written.
func (c *consumer) consume(ctx context.Context, f fetcher) error {
	if err := f.fetch(ctx); err != nil && (ctx.Err() == nil || isFault(err)) {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

// fetchBytes limits a response. A slow consumer takes about 100 ms of work at a time.
func (c *consumer) fetchBytes() int32 {
	if c.rate == 0 {
		return int32(c.cfg.FetchBytes)
	}
	return int32(min(float64(c.cfg.FetchBytes), float64(c.rate/10+1)*float64(c.cfg.RecordSize)))
}

// delivered counts the checked records in t, which arrived at now.
func (c *consumer) delivered(t *tally, now time.Duration) {
	c.read.Add(int64(len(t.dues)))
	t.flush(c.meter, now)
	c.finishIfDone()
}

// counted is delivered for records that were not looked at.
func (c *consumer) counted(records int, now time.Duration) {
	c.read.Add(int64(records))
	c.meter.add(now, records)
	c.finishIfDone()
}

func (c *consumer) finishIfDone() {
	if c.read.Load() >= c.written.Load() {
		c.finished()
	}
}

// pace holds a slow consumer back after a response with so many records.
func (c *consumer) pace(ctx context.Context, records int) {
	if c.rate == 0 {
		return
	}
	c.paceMu.Lock()
	defer c.paceMu.Unlock()
	// A little credit makes up for oversleeping, but idle time is not saved up.
	if oldest := time.Now().Add(-100 * time.Millisecond); c.resume.Before(oldest) {
		c.resume = oldest
	}
	c.resume = c.resume.Add(time.Duration(records) * time.Second / time.Duration(c.rate))
	c.resting.Store(true)
	pause(ctx, time.Until(c.resume))
	c.resting.Store(false)
}

// pause waits for d, and reports whether ctx outlived it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
