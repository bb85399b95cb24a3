package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"time"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine"
	"millrace/netio"
	"millrace/replication"
	"millrace/replication/peer"
)

// A Listener is an address at which the node takes clients.
type Listener struct {
	Addr netip.AddrPort
	// What clients are told to dial. An empty host or a zero port stands for the
	// address that was bound.
	AdvertiseHost string
	AdvertisePort int
	// TLS is nil for plaintext. It is called for each connection, on a loop, and returns
	// the newest configuration.
	TLS func() *tls.Config
	// SASL makes clients log in.
	SASL bool
}

// Protocol is how clients talk to l.
func (l Listener) Protocol() metadata.Protocol {
	switch {
	case l.SASL && l.TLS != nil:
		return metadata.SASLSSL
	case l.SASL:
		return metadata.SASLPlaintext
	case l.TLS != nil:
		return metadata.SSL
	}
	return metadata.Plaintext
}

// Peers says how a node finds the others. The zero value is a node on its own.
type Peers struct {
	// Listen is where it takes other nodes' connections, if that is valid.
	Listen netip.AddrPort
	// Advertise is the host:port that they dial. Empty stands for the address that was bound.
	Advertise string
	// A new node founds a cluster with Voters, or joins the one at the peer address Join.
	Voters []controller.Voter
	Join   string
	Secret []byte
	TLS    peer.TLS
}

// Config describes a node.
type Config struct {
	NodeID    int32
	DataDirs  []string
	Listeners []Listener
	Peers     Peers
	// Formats are the cluster formats that the node offers. Zero stands for metadata.Supported.
	Formats metadata.Formats

	Shards int
	// CPUs, if there are any, pin shard i to CPUs[i%len(CPUs)].
	CPUs []int
	// Memory is the budget for buffers and caches, in bytes.
	Memory int64
	// MaxFiles is the number of descriptors that the process may hold.
	MaxFiles int
	// VisitorFiles is how many more the connections of visitors may hold. Zero stands for 128.
	VisitorFiles int

	Settings settings.Static
	Logger   *slog.Logger
	// Audit gets logins, denials and changes. Nil stands for Logger.
	Audit *slog.Logger
	// Superuser, if it has a name, is made one before the node takes clients. The password
	// is needed only while that user has no credentials.
	Superuser struct{ Name, Password string }
	// Now is for Recover, which has no loop to tell it the time. Zero stands for the wall clock.
	Now time.Time
}

func (c *Config) check() error {
	switch {
	case len(c.Listeners) == 0:
		return errors.New("a node needs a listener")
	case !c.hasPeers() && (len(c.Peers.Voters) > 1 || c.Peers.Join != ""):
		return errors.New("a node of a cluster needs a peer listener. Give --peer-listen")
	}
	return c.checkStorage()
}

func (c *Config) checkStorage() error {
	switch {
	case len(c.DataDirs) == 0 || c.Shards < 1 || c.Memory < 1 || c.Logger == nil:
		return errors.New("a node needs a data directory, a shard, some memory and a logger")
	case c.segmentFiles() < minSegmentFiles:
		return fmt.Errorf("%d open files are too few for %d shards. Raise the limit with `ulimit -n` or LimitNOFILE, or lower --shards", c.MaxFiles, c.Shards)
	}
	return c.Settings.Check()
}

func (c *Config) formats() metadata.Formats { return cmp.Or(c.Formats, metadata.Supported) }

func (c *Config) absoluteDirs() (paths []string) {
	for _, dir := range c.DataDirs {
		path, _ := filepath.Abs(dir)
		paths = append(paths, cmp.Or(path, dir))
	}
	return paths
}

func (c *Config) hasPeers() bool { return c.Peers.Listen.IsValid() }

// Descriptors are dealt out in advance, so that clients, peers, segments and the
// work that frees them can never starve one another.
const (
	processFiles    = 32 // Standard streams, listeners and metadata.
	shardFiles      = 16 // A ring, journals, and the files that jobs open for a moment.
	minSegmentFiles = 8
	minPeerFiles    = 48 // Handshakes, and the links of a small cluster.
)

func (c *Config) peerFiles() int {
	if !c.hasPeers() {
		return 0
	}
	return max(minPeerFiles, c.MaxFiles/8)
}

func (c *Config) sharedFiles() int {
	return c.MaxFiles - processFiles - c.peerFiles() - c.Shards*(shardFiles+3*len(c.DataDirs))
}

func (c *Config) maxConnections() int {
	return min(c.Settings.Node().MaxConnections, c.sharedFiles()/3)
}

// segmentFiles is the number of segments that one shard may have open in one directory.
func (c *Config) segmentFiles() int {
	return (c.sharedFiles() - c.maxConnections()) / c.stores()
}

// linkMemory is one shard's memory for replication. Clients cannot take any of it.
func (c *Config) linkMemory() int {
	if !c.hasPeers() {
		return 0
	}
	return int(c.Memory / 8 / int64(c.Shards))
}

// clientMemory is what is left of one shard's share.
func (c *Config) clientMemory() int { return int(c.Memory/int64(c.Shards)) - c.linkMemory() }

// commitBuffer is the memory that one shard has, in one directory, for batches that
// are journaled and not yet in their segments.
func (c *Config) commitBuffer() int {
	const enough = 64 << 20 // A thousand busy partitions get writes of 32 KiB.
	return int(min(enough, c.Memory/8/int64(c.stores())))
}

// keyMap is the memory that one shard has, in one directory, while it compacts a log.
func (c *Config) keyMap(allowed int64) int { return int(min(allowed, c.Memory/8) / int64(c.stores())) }

// producerMemory is what one shard has, in one directory, for its logs' producers.
func (c *Config) producerMemory(allowed int64) int {
	return max(1, int(cmp.Or(allowed, c.Memory/4))/c.stores())
}

// stores counts the pairs of a shard and a data directory.
func (c *Config) stores() int { return c.Shards * len(c.DataDirs) }

func (c *Config) shardOf(id engine.LogID) int { return replication.ShardOf(id, c.Shards) }

func (c *Config) checkMetadata(fsys netio.FS, dir string) error {
	return controller.RefuseNewer(fsys, dir, c.formats().Max)
}

func (c *Config) storage(now time.Time) engine.Config {
	limits := c.Settings.Node()
	return engine.Config{
		NodeID: c.NodeID, Dirs: c.DataDirs, Shards: c.Shards, ShardOf: c.shardOf, Internal: metadata.Internal, CheckMetadata: c.checkMetadata,
		JournalBytes: limits.JournalBytes, BypassBytes: limits.BypassBytes, CommitSpacing: limits.CommitSpacing, BufferBytes: c.commitBuffer(),
		CheckpointBytes: limits.CheckpointBytes, CheckpointInterval: limits.CheckpointInterval,
		ReserveBytes: limits.ReserveBytes, MaxOpenFiles: c.segmentFiles(),
		MaxProducers: limits.MaxProducers, ProducerBytes: c.producerMemory(limits.MaxProducerBytes), ProducerExpiry: limits.ProducerExpiry,
		MaxInflatedBytes: limits.MaxInflatedBytes,
		KeyMapBytes:      c.keyMap(limits.Cleaner.KeyMapBytes), CompactionRate: limits.Cleaner.BytesPerSecond / float64(c.stores()),
		ScrubInterval: limits.ScrubInterval, ScrubRate: limits.ScrubRate / float64(c.Shards),
		Now: now, Logger: c.Logger,
	}
}
