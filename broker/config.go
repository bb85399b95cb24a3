package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"millrace/coordinator/settings"
)

// A Listener is an address at which the node takes clients.
type Listener struct {
	Addr netip.AddrPort
	// What clients are told to dial. An empty host or a zero port stands for the
	// address that was bound.
	AdvertiseHost string
	AdvertisePort int
}

// Config describes a node.
type Config struct {
	NodeID    int32
	DataDirs  []string
	Listeners []Listener

	Shards int
	// CPUs, if there are any, pin shard i to CPUs[i%len(CPUs)].
	CPUs []int
	// Memory is the budget for buffers and caches, in bytes.
	Memory int64
	// MaxFiles is the number of descriptors that the process may hold.
	MaxFiles int

	Settings settings.Static
	Logger   *slog.Logger
}

func (c *Config) check() error {
	switch {
	case len(c.DataDirs) == 0 || len(c.Listeners) == 0 || c.Shards < 1 || c.Memory < 1 || c.Logger == nil:
		return errors.New("a node needs a data directory, a listener, a shard, some memory and a logger")
	case c.segmentFiles() < minSegmentFiles:
		return fmt.Errorf("%d open files are too few for %d shards. Raise the limit with `ulimit -n` or LimitNOFILE, or lower --shards", c.MaxFiles, c.Shards)
	}
	return c.Settings.Check()
}

// Descriptors are dealt out in advance, so that connections, segments and the
// work that frees them can never starve one another.
const (
	processFiles    = 32 // Standard streams, listeners, HTTP and metadata.
	shardFiles      = 16 // A ring, journals, and the files that jobs open for a moment.
	minSegmentFiles = 8
)

func (c *Config) sharedFiles() int {
	return c.MaxFiles - processFiles - c.Shards*(shardFiles+3*len(c.DataDirs))
}

func (c *Config) maxConnections() int {
	return min(c.Settings.Node().MaxConnections, c.sharedFiles()/3)
}

// segmentFiles is the number of segments that one shard may have open in one directory.
func (c *Config) segmentFiles() int {
	return (c.sharedFiles() - c.maxConnections()) / c.stores()
}

// commitBuffer is the memory that one shard has, in one directory, for batches that
// are journaled and not yet in their segments.
func (c *Config) commitBuffer() int {
	const enough = 64 << 20 // A thousand busy partitions get writes of 32 KiB.
	return int(min(enough, c.Memory/8/int64(c.stores())))
}

// keyMap is the memory that one shard has, in one directory, while it compacts a log.
func (c *Config) keyMap(allowed int64) int { return int(min(allowed, c.Memory/8) / int64(c.stores())) }

// stores counts the pairs of a shard and a data directory.
func (c *Config) stores() int { return c.Shards * len(c.DataDirs) }
