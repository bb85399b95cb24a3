package serve

import (
	"os"
	"runtime/debug"
	"strconv"

	"millrace/coordinator/settings"
)

// About what one of each takes. "make limits" checks that the shares fit together.
const (
	// A connection may hold a small frame whatever the budget, and the buffers of TLS.
	connectionBytes = 96 << 10
	partitionBytes  = 8 << 10
	// A large request moves to a larger buffer as it arrives.
	growingCopies = 2
	// Two workers of a shard inflate at once, each into a buffer that doubles.
	inflatingCopies = 4
)

// fit lowers the defaults of the limits on what --memory does not cover, until each
// can take only a share of the memory that the process has. A value that was given stays.
func (p *plan) fit(have int64) {
	limits, values, shards := p.node.Settings.Node(), p.node.Settings.Values(), int64(p.node.Shards)
	p.fitted = settings.Values{}
	for _, limit := range []struct {
		name        string
		usual       int
		fits, least int64
	}{
		{"max.connections", limits.MaxConnections, have / 4 / connectionBytes, 100},
		{"max.partitions", limits.MaxPartitions, have / 8 / partitionBytes, 1000},
		{"socket.request.max.bytes", limits.MaxRequestBytes, wholeMiB(have / 8 / shards / growingCopies), 8 << 20},
		{"max.inflated.batch.bytes", limits.MaxInflatedBytes, wholeMiB(have / 8 / shards / inflatingCopies), 8 << 20},
	} {
		_, given := values[limit.name]
		if most := max(limit.fits, limit.least); !given && most < int64(limit.usual) {
			p.fitted[limit.name] = strconv.FormatInt(most, 10)
		}
	}
	p.node.Settings = p.node.Settings.With(p.fitted)
}

func wholeMiB(size int64) int64 { return size >> 20 << 20 }

// limitHeap has the collector work harder as the heap nears what the buffers, which are
// outside it, and the kernel leave. Otherwise garbage may grow as large as all that is alive.
func (p *plan) limitHeap(have int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(have*3/4-p.node.Memory, have/4))
	}
}
