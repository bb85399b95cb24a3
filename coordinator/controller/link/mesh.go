package link

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"millrace/coordinator/controller/wire"
	"millrace/netio"
	"millrace/replication/peer"
)

// MaxMembers bounds the nodes of a cluster.
const MaxMembers = 256

// Config describes a Mesh.
type Config struct {
	Sys    netio.System
	Loop   *netio.Loop
	Secret []byte
	TLS    peer.TLS
	Logger *slog.Logger
	// SilentTicks is how long a link may bring nothing before it is closed.
	SilentTicks int

	// Card and Status describe this node.
	Card   func() Card
	Status func() Status
	// Judge decides on a caller, and on a node that has agreed to a link.
	Judge func(Card) Reply
	// Received gets each message, valid until it returns. An error ends the link.
	Received func(from *Peer, kind Kind, body []byte) error
	// Changed is called when a peer gains or loses its link.
	Changed func(*Peer)
	// Echoed is called when a Probe may have been answered.
	Echoed func()
	// Died is called on proof that a peer's process has ended: its address refuses
	// connections, or another process has taken its place.
	Died func(*Peer)
	// Refused and Expelled pass on those verdicts of a member's.
	Refused  func(cause error)
	Expelled func(cause string)
}

// A Mesh is one node's links.
type Mesh struct {
	cfg   Config
	pool  *netio.Pool
	peers []*Peer // In order of node id.
	conns []*conn
	calls []*call

	complainAt time.Duration
	stopped    func() // Set by Stop.
}

// New returns a mesh that has no members yet.
func New(cfg Config) *Mesh { return &Mesh{cfg: cfg, pool: netio.NewPool(4 * maxFrame)} }

// Peers returns the members and the linked guests, in order of node id.
func (m *Mesh) Peers() []*Peer { return m.peers }

// Peer returns the peer with a node id, or nil.
func (m *Mesh) Peer(node int32) *Peer {
	if i, ok := m.find(node); ok {
		return m.peers[i]
	}
	return nil
}

func (m *Mesh) find(node int32) (int, bool) {
	return slices.BinarySearchFunc(m.peers, node, func(p *Peer, node int32) int { return cmp.Compare(p.Node, node) })
}

func (m *Mesh) ensure(node int32) *Peer {
	i, ok := m.find(node)
	if !ok {
		p := &Peer{mesh: m, Node: node}
		p.redial.Fire = p.dial
		m.peers = slices.Insert(slices.Clone(m.peers), i, p) // A caller may be ranging over the old ones.
	}
	return m.peers[i]
}

// List has the mesh keep a link to a node. An empty address ends that, though a link
// that is up stays.
func (m *Mesh) List(node int32, addr string) {
	if p := m.ensure(node); addr != p.listed && m.stopped == nil {
		p.listed, p.addr = addr, addr
		p.stopDialing()
		p.dial()
	}
}

// Tick ages every peer, pings the linked ones, and forgets guests that have left.
func (m *Mesh) Tick() {
	m.peers = slices.DeleteFunc(m.peers, func(p *Peer) bool { return p.listed == "" && p.conn == nil })
	for _, p := range m.peers {
		p.Silence++
		if p.Age++; p.conn != nil {
			p.conn.tick()
		}
	}
}

// Accept takes over a connection from the peer listener.
func (m *Mesh) Accept(sock peer.Socket, h peer.Hello) {
	if m.stopped != nil || len(m.conns) >= 3*MaxMembers {
		sock.Close(m.cfg.Sys)
		return
	}
	m.newConn(sock, h.Node)
}

func (m *Mesh) greeted(c *conn, body []byte) error {
	card, err := wire.Decode[Card](body)
	if err != nil || card.Node != c.node {
		return wire.ErrMalformed
	}
	r := m.judge(card)
	r.Card = m.cfg.Card()
	c.Send(byte(replyFrame), wire.Encode(r))
	if r.Verdict == Linked {
		m.ensure(card.Node).link(c, card)
	} else {
		c.CloseAfterSending()
	}
	return nil
}

func (m *Mesh) judge(card Card) Reply {
	r, p := m.cfg.Judge(card), m.Peer(card.Node)
	if r.Verdict != Linked || p == nil {
		return r
	}
	if contest := p.Contest(card); contest.Verdict != 0 {
		return contest
	}
	if p.call != nil && p.call.conn != nil && m.cfg.Card().Node < card.Node {
		return Replyf(Later, "the calls crossed, and the lower node's counts")
	}
	return r
}

// complaintInterval is the least time between two warnings.
const complaintInterval = 10 * time.Second

// Complain logs a warning about a node, unless there has just been one.
func (m *Mesh) Complain(message string, node int32, cause error) {
	if now := m.cfg.Loop.Elapsed(); now >= m.complainAt {
		m.complainAt = now + complaintInterval
		m.cfg.Logger.Warn(message, "node", node, "cause", cause)
	}
}

// Stop ends every link and call. It calls done, perhaps at once, when their sockets
// are closed.
func (m *Mesh) Stop(done func()) {
	m.stopped = done
	for _, p := range m.peers {
		p.Drop()
		p.stopDialing()
	}
	for _, c := range m.calls {
		c.giveUp()
	}
	for _, c := range m.conns {
		c.Close()
	}
	m.reportIfStopped()
}

func (m *Mesh) reportIfStopped() {
	if m.stopped != nil && len(m.conns)+len(m.calls) == 0 {
		m.pool.Trim()
		m.stopped()
	}
}
