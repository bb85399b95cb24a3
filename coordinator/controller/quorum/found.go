package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"millrace/coordinator/controller/link"
	"millrace/replication/peer"
)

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

// checkFlags is for a node that has only ever run alone, and is now pointed at others.
// If they are another cluster, its operator would take a start for a join.
func (n *Node) checkFlags() {
	if r := n.Roster(); !n.Alone() || r.Founders > 1 || r.Edition.Recoveries > 0 || n.stopping {
		return
	}
	contacts, _ := n.contacts()
	n.seeker.checking = len(contacts)
	for _, c := range contacts {
		n.mesh.Ask(c.Addr, c.ID, func(_ link.Reply, err error) { n.flagChecked(c.Addr, err) })
	}
}

func (n *Node) flagChecked(addr string, err error) {
	n.poke()
	if n.seeker.checking--; errors.As(err, new(peer.Refusal)) {
		n.fail(fmt.Errorf("this node has a cluster of its own, and the node at %s refuses it: %w. "+
			"Leave out --join and --voters, or join with empty data directories", addr, err))
	} else if n.seeker.checking == 0 {
		n.cfg.Logger.Warn("ignoring --join and --voters, since this node has a cluster of its own; empty nodes may join it")
	}
}

// Seeking says what the node waits for before it can be sure of its cluster, or is nil.
func (n *Node) Seeking() error {
	switch s := &n.seeker; {
	case s.checking > 0:
		return errors.New("asking the nodes of --join or --voters for their cluster")
	case n.self.Cluster != "":
		return nil
	case !s.active():
		return errors.New("reading the metadata log")
	case n.cfg.Join != "":
		return fmt.Errorf("cannot join %s yet: %w", n.cfg.Join, s.contacts[0].obstacle())
	}
	var causes []string
	for _, c := range n.seeker.contacts {
		if !c.empty() {
			causes = append(causes, fmt.Sprintf("%d at %s (%v)", c.ID, c.Addr, c.obstacle()))
		}
	}
	if len(causes) == 0 {
		return errors.New("waiting for the founder with the lowest id to hear from all the others")
	}
	return fmt.Errorf("waiting for founders: %s", strings.Join(causes, ", "))
}

func (c *contact) obstacle() error { return cmp.Or(c.err, errors.New("no answer yet")) }
