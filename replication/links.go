package replication

import (
	"slices"
	"time"

	"millrace/engine/format"
	"millrace/netio"
	"millrace/replication/peer"
)

const (
	// silentTicks is how long a link may carry nothing. Each end speaks at every tick.
	silentTicks = 10
	// maxFeeds bounds the links from one node, which needs at most one for each of its shards.
	maxFeeds = 1024
	// complaintInterval is the least time between two log lines that say the same.
	complaintInterval = 10 * time.Second
)

// links are a shard's connections to other nodes. Each joins one shard of a follower to
// one shard of a leader, and carries all the partitions that the two have in common. Its
// end is a source at the follower, and a feed at the leader.
type links struct {
	manager *Manager
	pool    *netio.Pool // Apart from the clients' memory, which waits on it.
	scratch format.Writer
	peers   map[int32]Peer

	sources  []*source
	feeds    []*feed
	throttle throttle

	// busy counts the connections, the reads, and the frames that logs still hold.
	busy   int
	closed func()

	complained map[string]time.Duration
}

func (k *links) init(m *Manager) {
	k.manager, k.pool, k.complained = m, netio.NewPool(m.cfg.Memory/2), map[string]time.Duration{}
	k.throttle.init(m.loop)
}

// SetPeers lists the cluster's nodes, this one included. Call it before the Assigns that rest on it.
func (m *Manager) SetPeers(peers []Peer) {
	k := &m.links
	k.peers = make(map[int32]Peer, len(peers))
	for _, p := range peers {
		k.peers[p.Node] = p
	}
}

// SetCatchUpRate limits what this shard sends to followers that are not in sync.
func (m *Manager) SetCatchUpRate(bytesPerSecond int64) { m.links.throttle.setRate(bytesPerSecond) }

// Accept takes over a follower's connection.
func (m *Manager) Accept(sock peer.Socket, h peer.Hello) {
	k, fromNode := &m.links, 0
	for _, f := range k.feeds {
		if f.node == h.Node {
			fromNode++
		}
	}
	if m.closed || fromNode >= maxFeeds {
		sock.Close(m.cfg.Sys)
		return
	}
	k.feeds = append(k.feeds, newFeed(k, sock, h.Node))
	m.upkeep.keepTicking()
}

func (k *links) source(at sourceKey) *source {
	i := slices.IndexFunc(k.sources, func(s *source) bool { return s.sourceKey == at })
	if i < 0 {
		i, k.sources = len(k.sources), append(k.sources, newSource(k, at))
	}
	k.manager.upkeep.keepTicking()
	return k.sources[i]
}

func (k *links) tick() {
	k.sources = slices.DeleteFunc(k.sources, (*source).unused)
	for _, s := range k.sources {
		s.tick()
	}
	for _, f := range k.feeds {
		f.tick()
	}
	if len(k.sources)+len(k.feeds) > 0 {
		k.manager.upkeep.keepTicking()
	}
}

// message returns the emptied scratch, in which to build a small frame.
func (k *links) message() *format.Writer {
	k.scratch = k.scratch[:0]
	return &k.scratch
}

// complain logs what may happen to thousands of partitions at once.
func (k *links) complain(message string, attrs ...any) {
	if now := k.manager.loop.Elapsed(); now >= k.complained[message] {
		k.complained[message] = now + complaintInterval
		k.manager.cfg.Logger.Warn(message, attrs...)
	}
}

func (k *links) close(done func()) {
	k.closed = done
	k.busy++
	k.throttle.stop()
	for _, s := range k.sources {
		s.hangUp()
	}
	for _, f := range k.feeds {
		f.conn.Close()
	}
	k.finished()
}

// finished is called at the end of each thing that counts in busy.
func (k *links) finished() {
	if k.busy--; k.busy == 0 && k.closed != nil {
		done := k.closed
		k.closed = nil
		k.pool.Trim()
		k.manager.loop.Defer(&netio.Task{Run: done})
	}
}

// A pulse notices when a connection has gone silent.
type pulse struct {
	received int64
	silent   int
}

func (p *pulse) check(c *peer.Conn) {
	if c.Received() != p.received {
		*p = pulse{received: c.Received()}
	} else if p.silent++; p.silent >= silentTicks {
		c.Close()
	}
}

// cost is what a frame with a payload takes of a link's grant. Each is kept in a buffer
// of its own, so none counts for less than the smallest.
func cost(bodySize int) int { return max(bodySize, netio.BlockSize) }
