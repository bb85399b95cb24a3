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
	*view
	owner seekerOwner

	founders string // As the card shows them. Empty for a node that may only join.
	contacts []*contact
	entering bool // It is writing its first log.
	ticks    int
	// checking counts the answers that checkFlags is waiting for.
	checking int
}

// A seekerOwner is the node that a seeker finds a cluster for.
type seekerOwner interface {
	card() link.Card
	// create writes the node's first log as a member.
	create(cluster string, roster Roster)
	fail(error)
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

func (s *seeker) stop() { *s = seeker{view: s.view, owner: s.owner} }

// named lists the other nodes that the flags name.
func (s *seeker) named() (contacts []*contact, founders string) {
	if s.cfg.Join != "" {
		return []*contact{{Founder: Founder{Nobody, s.cfg.Join}}}, ""
	}
	var names []string
	for _, f := range slices.SortedFunc(slices.Values(s.cfg.Founders), func(a, b Founder) int { return cmp.Compare(a.ID, b.ID) }) {
		if names = append(names, fmt.Sprintf("%d@%s", f.ID, f.Addr)); f.ID != s.cfg.Node {
			contacts = append(contacts, &contact{Founder: f})
		}
	}
	return contacts, strings.Join(names, ",")
}

func (s *seeker) start(logPath string) {
	if s.contacts, s.founders = s.named(); !s.cfg.Fresh {
		s.cfg.Logger.Warn("this node has lost its metadata log, so it joins its cluster as a new member", "path", logPath)
		s.founders = ""
	}
	if s.cfg.Addr == "" {
		s.owner.fail(errors.New("founding or joining a cluster needs --peer-listen"))
	}
	s.tick()
}

func (s *seeker) tick() {
	s.ticks++
	for _, c := range s.contacts {
		if c.refusal != nil && s.ticks >= c.refusedAt+lingerTicks {
			s.refused(c)
		}
		s.ask(c)
	}
}

// refused ends the start, unless most founders agree with this one.
func (s *seeker) refused(c *contact) {
	agreed := 1
	for _, other := range s.contacts {
		if other.refusal == nil && other.reply.Verdict != 0 {
			agreed++
		}
	}
	if c.ID == Nobody || c.reply.Verdict == link.Refused || 2*agreed <= len(s.cfg.Founders) {
		s.owner.fail(fmt.Errorf("cannot form a cluster with the node at %s: %w", c.Addr, c.refusal))
		return
	}
	s.mesh.Complain("cannot found the cluster with a node", c.ID, c.refusal)
	c.refusal = nil
}

func (s *seeker) ask(c *contact) {
	if c.asking || s.entering || s.stopping {
		return
	}
	addr, node := c.Addr, c.ID
	if c.asking = true; c.leader != "" {
		addr, node = c.leader, Nobody
	}
	s.mesh.Ask(addr, node, func(r link.Reply, err error) { s.answered(c, r, err) })
}

func (s *seeker) answered(c *contact, r link.Reply, err error) {
	if c.asking = false; !s.active() || s.entering {
		return
	}
	s.poke()
	redirected := c.leader != ""
	if redirected && (err != nil || r.Verdict == link.Empty) { // The leader has gone since.
		c.leader = ""
		return
	}
	c.reply, c.err, c.leader = r, s.cause(r, err), ""
	if refusal := new(peer.Refusal); !errors.As(c.err, refusal) && err == nil {
		c.refusal = nil
	} else if refusal.Cause != "" && c.refusal == nil {
		c.refusal, c.refusedAt = c.err, s.ticks
	}
	switch r.Verdict {
	case link.Admitted:
		s.admitted(r)
	case link.Redirect:
		if c.leader = r.Text; !redirected {
			s.ask(c)
		}
	default:
		s.foundIfAllEmpty()
	}
}

// cause is why an answer does not let this node in, or nil for a fellow founder's.
func (s *seeker) cause(r link.Reply, err error) error {
	switch {
	case err != nil:
		return err
	case r.Verdict == link.Refused:
		return peer.Refusal{Cause: r.Text}
	case r.Verdict == link.Later:
		return errors.New(r.Text)
	case r.Verdict != link.Empty:
		return errors.New("this node is being let in")
	case s.founders == "":
		return fmt.Errorf("node %d is not in a cluster yet", r.Card.Node)
	case r.Card.Founders == "":
		return fmt.Errorf("node %d is waiting to join a cluster", r.Card.Node)
	case r.Card.Founders != s.founders:
		return peer.Refusal{Cause: fmt.Sprintf("the voter lists differ: this node has %s, and node %d has %.1000q; give every founder the same --voters",
			s.founders, r.Card.Node, r.Card.Founders)}
	}
	return nil
}
