package quorum

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/wire"
)

// CanPropose reports whether this node leads and has applied all of its log, so that
// the next entry will meet exactly the present image. Asking has a lone node whose
// disk was full try it again.
func (n *Node) CanPropose() bool {
	if !n.core.running() && n.Alone() && !n.stopping {
		n.startRaft()
	}
	return n.core.canPropose()
}

// Propose offers an entry of records. It needs CanPropose.
func (n *Node) Propose(data []byte) Position { return n.core.noteProposal(n.core.raft.Propose(data)) }

// Fate tells what has become of the entry that this node proposed at a position. It
// may be Committed by others before it is durable, and so applied, here.
func (n *Node) Fate(at Position) Fate { return n.core.fate(at) }

// A Fate is what has become of a proposal.
type Fate uint8

// A Lost proposal will never take effect. Of an Unknown one this node cannot find out.
const (
	Pending Fate = iota
	Committed
	Lost
	Unknown
)

func (c *core) canPropose() bool {
	if c.stopping || !c.leads() {
		return false
	}
	s := c.raft.BasicStatus()
	return s.LeadTransferee == raft.None && c.applied.at.Term == s.GetTerm() && (c.proposed.Term != s.GetTerm() || c.Applied() >= c.proposed.Index)
}

func (c *core) proposeChange(ch change) {
	c.noteProposal(c.raft.ProposeConfChange(&pb.ConfChange{Context: wire.Encode(ch)}))
}

func (c *core) noteProposal(err error) Position {
	if err != nil {
		panic("quorum: a leader that could propose did not: " + err.Error())
	}
	c.proposed = Position{c.applied.at.Term, c.Applied() + 1}
	c.poke()
	return c.proposed
}

func (c *core) fate(at Position) Fate {
	if c.raft != nil {
		if s := c.raft.BasicStatus(); s.GetTerm() == at.Term && s.GetCommit() >= at.Index {
			return Committed
		}
	}
	switch term, err := c.storage.Term(at.Index); {
	case c.Applied() < at.Index && c.applied.at.Term <= at.Term:
		return Pending
	case c.Applied() < at.Index:
		return Lost
	case err != nil:
		return Unknown
	case term == at.Term:
		return Committed
	}
	return Lost
}
