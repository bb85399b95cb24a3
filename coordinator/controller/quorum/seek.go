package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/coordinator/controller/link"
	"millrace/replication/peer"
)

// A seeker is an empty node's search for a cluster. It asks the other founders, or the
// address to join, at every tick. The founder with the lowest id founds the cluster once
// all the others say that they are empty. They then find it established, like any
// joiner, and themselves already listed.
type seeker struct {
	founders string // As the card shows them.
	contacts []*contact
	entering bool // It is writing its first log.
	ticks    int
}

// A contact is an address to ask, with its latest answer.
type contact struct {
	Founder        // The ID is Nobody for --join.
	leader  string // Where it has sent this node on to.
	asking  bool

	reply link.Reply
	err   error
	// refusal outlasts the node that gave it, which has most likely stopped for the same cause.
	refusal   error
	refusedAt int
}

// lingerTicks is how long a refused node stays, so that the other side hears of it too.
const lingerTicks = 3

func (s *seeker) active() bool { return len(s.contacts) > 0 }

func (s *seeker) stop() { *s = seeker{} }

func (n *Node) seek() {
	s := &n.seeker
	var names []string
	for _, f := range slices.SortedFunc(slices.Values(n.cfg.Founders), func(a, b Founder) int { return cmp.Compare(a.ID, b.ID) }) {
		if names = append(names, fmt.Sprintf("%d@%s", f.ID, f.Addr)); f.ID != n.cfg.Node {
			s.contacts = append(s.contacts, &contact{Founder: f})
		}
	}
	if s.founders = strings.Join(names, ","); n.cfg.Join != "" {
		s.contacts, s.founders = []*contact{{Founder: Founder{Nobody, n.cfg.Join}}}, ""
	}
	if n.cfg.Addr == "" {
		n.fail(errors.New("founding or joining a cluster needs --peer-listen"))
	}
	n.tickSeeker()
}

func (n *Node) tickSeeker() {
	s := &n.seeker
	s.ticks++
	for _, c := range s.contacts {
		if c.refusal != nil && s.ticks >= c.refusedAt+lingerTicks {
			n.refused(c)
		}
		n.ask(c)
	}
}

// refused ends the start, unless most founders agree with this one.
func (n *Node) refused(c *contact) {
	agreed := 1
	for _, other := range n.seeker.contacts {
		if other.refusal == nil && other.reply.Verdict != 0 {
			agreed++
		}
	}
	if c.ID == Nobody || c.reply.Verdict == link.Refused || 2*agreed <= len(n.cfg.Founders) {
		n.fail(fmt.Errorf("cannot form a cluster with the node at %s: %w", c.Addr, c.refusal))
		return
	}
	n.mesh.Complain("cannot found the cluster with a node", c.ID, c.refusal)
	c.refusal = nil
}

func (n *Node) ask(c *contact) {
	if c.asking || n.seeker.entering || n.stopping {
		return
	}
	addr, node := c.Addr, c.ID
	if c.asking = true; c.leader != "" {
		addr, node = c.leader, Nobody
	}
	n.mesh.Ask(addr, node, func(r link.Reply, err error) { n.answered(c, r, err) })
}

func (n *Node) answered(c *contact, r link.Reply, err error) {
	s := &n.seeker
	if c.asking = false; !s.active() || s.entering {
		return
	}
	n.poke()
	redirected := c.leader != ""
	if redirected && (err != nil || r.Verdict == link.Empty) { // The leader has gone since.
		c.leader = ""
		return
	}
	c.reply, c.err, c.leader = r, s.cause(c, r, err), ""
	if refusal := new(peer.Refusal); !errors.As(c.err, refusal) && err == nil {
		c.refusal = nil
	} else if refusal.Cause != "" && c.refusal == nil {
		c.refusal, c.refusedAt = c.err, s.ticks
	}
	switch r.Verdict {
	case link.Admitted:
		n.admitted(r)
	case link.Redirect:
		if c.leader = r.Text; !redirected {
			n.ask(c)
		}
	default:
		n.foundIfAllEmpty()
	}
}

// cause is why an answer does not let this node in, or nil for a fellow founder's.
func (s *seeker) cause(c *contact, r link.Reply, err error) error {
	switch {
	case err != nil:
		return err
	case r.Verdict == link.Refused:
		return peer.Refusal{Cause: r.Text}
	case r.Verdict == link.Later:
		return errors.New(r.Text)
	case r.Verdict != link.Empty:
		return errors.New("this node is being let in")
	case c.ID == Nobody:
		return fmt.Errorf("node %d is not in a cluster yet", r.Card.Node)
	case r.Card.Founders == "":
		return fmt.Errorf("node %d is waiting to join a cluster", r.Card.Node)
	case r.Card.Founders != s.founders:
		return peer.Refusal{Cause: fmt.Sprintf("the voter lists differ: this node has %s, and node %d has %.1000q; give every founder the same --voters",
			s.founders, r.Card.Node, r.Card.Founders)}
	}
	return nil
}

func (c *contact) empty() bool { return c.reply.Verdict == link.Empty && c.err == nil }

func (n *Node) foundIfAllEmpty() {
	cards := []link.Card{n.card()}
	for _, c := range n.seeker.contacts {
		if !c.empty() || c.ID < n.cfg.Node {
			return
		}
		cards = append(cards, c.reply.Card)
	}
	n.enter("founding a cluster", n.cfg.Cluster, foundingRoster(cards))
}

func foundingRoster(cards []link.Card) Roster {
	r := Roster{Founders: len(cards)}
	for _, c := range cards {
		r = r.after(change{Member: Member{Node: c.Node, RaftID: c.RaftID, Addr: c.Addr, Voter: true}}, foundingIndex)
	}
	return r
}

func (n *Node) admitted(r link.Reply) {
	if roster, _, err := decodeRoster([]byte(r.Text)); err == nil && roster.lists(n.card()) && r.Card.Cluster != "" {
		n.enter("joining a cluster", r.Card.Cluster, roster)
	}
}

// enter swaps the log of no cluster for a member's.
func (n *Node) enter(what, cluster string, roster Roster) {
	if err := roster.check(); err != nil {
		n.fail(fmt.Errorf("cannot found a cluster from %w; was a data directory copied?", err))
		return
	}
	n.cfg.Logger.Info(what, "cluster", cluster, "members", len(roster.Members))
	id, s := n.self, firstState(roster)
	id.Cluster, n.seeker.entering = cluster, true
	n.run(func() error { return n.file.Create(id, s.firstFrame()) }, func(err error) { n.opened(s, err) })
}

// Seeking says whom a node with no cluster is waiting for.
func (n *Node) Seeking() error {
	var causes []string
	for _, c := range n.seeker.contacts {
		cause := cmp.Or(c.err, errors.New("no answer yet"))
		if c.ID == Nobody {
			return fmt.Errorf("cannot join %s yet: %w", c.Addr, cause)
		}
		if !c.empty() {
			causes = append(causes, fmt.Sprintf("%d at %s (%v)", c.ID, c.Addr, cause))
		}
	}
	switch {
	case !n.seeker.active():
		return errors.New("reading the metadata log")
	case len(causes) == 0:
		return errors.New("waiting for the founder with the lowest id to hear from all the others")
	}
	return fmt.Errorf("waiting for founders: %s", strings.Join(causes, ", "))
}
