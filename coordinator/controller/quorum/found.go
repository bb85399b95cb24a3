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

func (s *seeker) foundIfAllEmpty() {
	cards := []link.Card{s.owner.card()}
	for _, c := range s.contacts {
		if !c.empty() || c.ID < s.cfg.Node {
			return
		}
		cards = append(cards, c.reply.Card)
	}
	s.enter("founding a cluster", s.cfg.Cluster, foundingRoster(cards))
}

func foundingRoster(cards []link.Card) Roster {
	r := Roster{Founders: len(cards)}
	for _, c := range cards {
		r = r.after(change{Member: Member{Node: c.Node, RaftID: c.RaftID, Addr: c.Addr, Voter: true}}, foundingIndex)
	}
	return r
}

func (s *seeker) admitted(r link.Reply) {
	if roster, _, err := decodeRoster([]byte(r.Text)); err == nil && roster.lists(s.owner.card()) && r.Card.Cluster != "" {
		s.enter("joining a cluster", r.Card.Cluster, roster)
	}
}

func (s *seeker) enter(what, cluster string, roster Roster) {
	if err := roster.check(); err != nil {
		s.owner.fail(fmt.Errorf("cannot found a cluster from %w; was a data directory copied?", err))
		return
	}
	s.cfg.Logger.Info(what, "cluster", cluster, "members", len(roster.Members))
	s.entering = true
	s.owner.create(cluster, roster)
}

// checkFlags is for a node that has only ever run alone, and is now pointed at others.
// If they are another cluster, its operator would take a start for a join.
func (s *seeker) checkFlags() {
	if r := s.Roster(); !s.Alone() || r.Founders > 1 || r.Edition.Recoveries > 0 || s.stopping {
		return
	}
	contacts, _ := s.named()
	s.checking = len(contacts)
	for _, c := range contacts {
		s.mesh.Ask(c.Addr, c.ID, func(_ link.Reply, err error) { s.flagChecked(c.Addr, err) })
	}
}

func (s *seeker) flagChecked(addr string, err error) {
	s.poke()
	if s.checking--; errors.As(err, new(peer.Refusal)) {
		s.owner.fail(fmt.Errorf("this node has a cluster of its own, and the node at %s refuses it: %w. "+
			"Leave out --join and --voters, or join with empty data directories", addr, err))
	} else if s.checking == 0 {
		s.cfg.Logger.Warn("ignoring --join and --voters, since this node has a cluster of its own; empty nodes may join it")
	}
}

func (s *seeker) waitingFor() error {
	switch {
	case s.checking > 0:
		return errors.New("asking the nodes of --join or --voters for their cluster")
	case s.self.Cluster != "":
		return nil
	case !s.active():
		return errors.New("reading the metadata log")
	case s.cfg.Join != "":
		return fmt.Errorf("cannot join %s yet: %w", s.cfg.Join, s.contacts[0].obstacle())
	}
	var causes []string
	for _, c := range s.contacts {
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
