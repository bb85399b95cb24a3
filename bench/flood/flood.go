package flood

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"millrace/bench/dial"
)

// RecordSize is the size of a value. Framing, which a quota counts too, adds 1%.
const RecordSize = 1000

const (
	batchRecords = 64
	batchBytes   = 64 << 10
	// requestBytes is the Java producer's limit. Fetches have it too, since a connection may
	// overdraw a quota by one answer.
	requestBytes = 1 << 20
)

// Config describes a flood. Every client uses every partition, and Addr leads them all.
type Config struct {
	Addr       string
	Security   dial.Security
	Topic      string
	Partitions int
	Clients    int
	// Fetch has the clients read the topic from its start, in place of writing to it.
	Fetch bool
}

// A Client is one way to flood. It returns only with an error, if only that ctx has ended.
type Client func(ctx context.Context, f *Flood) error

// A Flood is running clients.
type Flood struct {
	cfg     Config
	bytes   atomic.Int64
	cancel  context.CancelFunc
	running sync.WaitGroup
	failure atomic.Pointer[error]
}

// Start returns at once. The clients run until Stop, or until one fails.
func Start(ctx context.Context, cfg Config, client Client) *Flood {
	f := &Flood{cfg: cfg}
	ctx, f.cancel = context.WithCancel(ctx)
	for i := range cfg.Clients {
		f.running.Go(func() {
			if err := client(ctx, f); ctx.Err() == nil {
				f.failure.CompareAndSwap(nil, new(fmt.Errorf("flooding client %d: %w", i, err)))
				f.cancel()
			}
		})
	}
	return f
}

// Bytes is the size of the values that have been acknowledged so far, or of all that has been
// fetched. A quota counts that whole, also a batch that the broker has cut short.
func (f *Flood) Bytes() int64 { return f.bytes.Load() }

// Stop drops the connections, and returns the first failure of a client.
func (f *Flood) Stop() error {
	f.cancel()
	f.running.Wait()
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}
