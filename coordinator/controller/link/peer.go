package link

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"millrace/coordinator/controller/wire"
	"millrace/netio"
	"millrace/replication/peer"
)

// A lost link is dialed at once, and then after a wait that doubles between these.
const firstRedial, lastRedial = 5 * time.Millisecond, 250 * time.Millisecond

// A Peer is another node, linked or not. Its exported fields are for reading.
type Peer struct {
	Node int32
	// Card is from its latest link, and Status from that link's latest ping.
	Card   Card
	Status Status
	// Silence is the ticks since it was last heard to hear this node.
	Silence   int
	LastHeard time.Time
	// Age is the ticks since Card first named this incarnation.
	Age int
	// Dead says that its process is known to have ended.
	Dead bool
	// Refusal is the cause for which it refused the latest call, if it did.
	Refusal string

	mesh    *Mesh
	listed  string // Its address in the roster. Empty for a guest, whom nobody dials.
	addr    string // The latest that was learnt in any way.
	conn    *conn
	call    *call
	redial  netio.Timer
	backoff time.Duration
}

// Linked reports whether p has a link. Like Live, Busy and Send, it accepts nil.
func (p *Peer) Linked() bool { return p != nil && p.conn != nil }

// Live reports whether p's link has just worked both ways.
func (p *Peer) Live() bool { return p.Linked() && p.Silence <= hearingTicks }

// Busy reports whether messages are waiting for p's link.
func (p *Peer) Busy() bool { return p.Linked() && len(p.conn.queue) > 0 }

// Send takes over body. It reports false if the message will surely not arrive.
func (p *Peer) Send(kind Kind, body []byte) bool { return p.Linked() && p.conn.enqueue(kind, body) }

// Ping tells p this node's status ahead of the next tick.
func (p *Peer) Ping() {
	if p.Linked() {
		p.conn.ping()
	}
}

// Drop ends p's link.
func (p *Peer) Drop() {
	if c := p.conn; c != nil {
		c.Close()
		p.unlink(peer.ErrClosed)
	}
}

func (p *Peer) dial() {
	if p.conn == nil && p.call == nil && p.listed != "" {
		p.call = p.mesh.call(p.addr, p.Node, p.replied)
	}
}

func (p *Peer) dialLater() {
	p.mesh.cfg.Loop.After(&p.redial, p.backoff)
	p.backoff = min(max(2*p.backoff, firstRedial), lastRedial)
}

func (p *Peer) stopDialing() {
	if p.mesh.cfg.Loop.StopTimer(&p.redial); p.call != nil {
		p.call.giveUp()
		p.call = nil
	}
}

func (p *Peer) replied(c *conn, r Reply, err error) {
	m := p.mesh
	p.call, p.Refusal = nil, ""
	if r.Verdict == Linked && m.cfg.Judge(r.Card).Verdict == Linked {
		p.link(c, r.Card)
		return
	}
	p.dialLater()
	switch {
	case errors.Is(err, syscall.ECONNREFUSED), r.Verdict == Empty:
		p.died()
	case errors.As(err, new(peer.Refusal)):
		p.refused(err)
	case r.Verdict == Refused:
		cause := errors.New(r.Text)
		p.refused(cause)
		m.cfg.Refused(cause)
	case r.Verdict == Expelled:
		m.cfg.Expelled(r.Text)
	}
}

func (p *Peer) refused(cause error) {
	p.Refusal = cause.Error()
	p.mesh.Complain("the node at a member's address refuses this one", p.Node, cause)
}

func (p *Peer) died() {
	if !p.Dead {
		p.Dead = true
		p.mesh.cfg.Died(p)
	}
}

func (p *Peer) link(c *conn, card Card) {
	p.Drop()
	p.stopDialing()
	if card.Incarnation != p.Card.Incarnation {
		if p.Card.Incarnation != 0 {
			p.died()
		}
		p.Age, p.Status = 0, Status{}
	}
	p.mesh.cfg.Loop.StopTimer(&c.deadline)
	c.peer, p.conn, p.Card, p.addr, p.Dead, p.Refusal = p, c, card, card.Addr, false, ""
	p.heard()
	c.ping()
	p.mesh.cfg.Changed(p)
}

func (p *Peer) unlink(cause error) {
	p.mesh.cfg.Logger.Debug("lost the link to a node", "node", p.Node, "cause", cause)
	p.conn.peer, p.conn = nil, nil
	if p.mesh.stopped == nil {
		p.dialLater()
	}
	p.mesh.cfg.Changed(p)
}

func (p *Peer) heard() { p.Silence, p.LastHeard = 0, p.mesh.cfg.Loop.Now() }

func (p *Peer) pinged(body []byte) error {
	ping, err := wire.Decode[ping](body)
	if err != nil {
		return err
	}
	if p.Status, p.backoff = ping.Status, 0; ping.Hears {
		p.heard()
	}
	if leader := p.mesh.Peer(ping.Leader); leader != nil && !leader.Linked() && ping.LeaderAddr != "" {
		leader.addr = ping.LeaderAddr
	}
	return nil
}

// A rival is another process that has called with a linked node's id.
type rival struct {
	incarnation uint64
	since       int // The Age of the link's peer when it first did.
}

const maxRivals = 8

// Contest judges a caller with p's node id. Unless p's link has gone quiet, the caller
// must wait, and is refused once that link has been heard well after its first call.
// The Verdict is zero if nothing stands in the caller's way.
func (p *Peer) Contest(card Card) Reply {
	if !p.Linked() || p.conn.quiet > hearingTicks {
		return Reply{}
	}
	c := p.conn
	i := slices.IndexFunc(c.rivals, func(r rival) bool { return r.incarnation == card.Incarnation })
	switch {
	case card.Incarnation == p.Card.Incarnation:
	case i < 0:
		c.rivals = append(c.rivals[max(0, len(c.rivals)-maxRivals+1):], rival{card.Incarnation, p.Age})
	case p.Age-c.quiet > c.rivals[i].since+hearingTicks:
		return Replyf(Refused, "node id %d is taken by the live node at %s; give each node its own --node-id", p.Node, p.Card.Addr)
	}
	return Replyf(Later, "node %d is still connected from %s", p.Node, p.Card.Addr)
}
