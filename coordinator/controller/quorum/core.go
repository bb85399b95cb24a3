package quorum

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/controller/link"
)

// core is the Raft state machine, with the links that carry its messages.
type core struct {
	*view
	storage *storage
	// raft is nil until the node has a cluster, once it has failed, and after a lone
	// node's disk refused what Raft took for written.
	raft *raft.RawNode
	// proposed is this node's latest proposal.
	proposed Position
}

// start makes a Raft node from what is durable, as a restart of the process would.
func (c *core) start() (err error) {
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        c.self.RaftID,
		Storage:                   c.storage,
		Applied:                   c.Applied(),
		AsyncStorageWrites:        true,
		ElectionTick:              c.timing.Election,
		HeartbeatTick:             1,
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           64,
		MaxInflightBytes:          8 << 20,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    newRaftLogger(c.cfg.Logger),
	})
	return err
}

func (c *core) stop() { c.raft, c.proposed = nil, Position{} }

func (c *core) running() bool { return c.raft != nil }

func (c *core) is(role raft.StateType) bool {
	return c.raft != nil && c.raft.BasicStatus().RaftState == role
}

func (c *core) leads() bool { return c.is(raft.StateLeader) }

func (c *core) leader() int32 {
	if c.Alone() && !c.failed {
		return c.cfg.Node
	}
	if c.raft == nil {
		return Nobody
	}
	id := c.raft.BasicStatus().Lead
	if m, ok := c.Roster().withRaftID(id); ok {
		return m.Node
	}
	if p := c.linkTo(id); p != nil {
		return p.Node
	}
	return Nobody
}

func (c *core) term() uint64 {
	if c.raft == nil {
		return 0
	}
	return c.raft.BasicStatus().GetTerm()
}

func (c *core) progress(raftID uint64) (found tracker.Progress) {
	c.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id == raftID {
			found = p
		}
	})
	return found
}

// noteAcknowledgement ends the wait for a snapshot that has arrived. Raft sees that by
// itself only if it still has the entries that follow.
func (c *core) noteAcknowledgement(m *pb.Message) {
	if p := c.progress(m.GetFrom()); p.State == tracker.StateSnapshot && p.Match >= p.PendingSnapshot {
		c.raft.ReportSnapshot(m.GetFrom(), raft.SnapshotFinish)
	}
}

// reconfigure tells Raft how the roster has changed.
func (c *core) reconfigure(before Roster) {
	now := c.Roster()
	tell := func(kind pb.ConfChangeType, m Member) {
		c.raft.ApplyConfChange(&pb.ConfChange{Type: &kind, NodeId: &m.RaftID})
	}
	for _, m := range now.Members {
		switch old, ok := before.withRaftID(m.RaftID); {
		case ok && old.Voter == m.Voter:
		case m.Voter:
			tell(pb.ConfChangeAddNode, m)
		default:
			tell(pb.ConfChangeAddLearnerNode, m)
		}
	}
	for _, m := range before.Members {
		if _, ok := now.withRaftID(m.RaftID); !ok {
			tell(pb.ConfChangeRemoveNode, m)
		}
	}
}

// deliver passes on messages whose condition has been met.
func (c *core) deliver(messages []*pb.Message) {
	for _, m := range messages {
		switch {
		case c.raft == nil:
		case m.GetTo() == c.self.RaftID:
			_ = c.raft.Step(m) // It fails only for a node that has been removed.
		default:
			c.send(m)
		}
	}
}

func (c *core) send(m *pb.Message) {
	kind := link.Raft
	if m.GetType() == pb.MsgSnap {
		kind = link.Snapshot
	}
	if to := c.linkTo(m.GetTo()); to != nil {
		if body, err := (proto.MarshalOptions{Deterministic: true}).Marshal(m); err == nil && to.Send(kind, body) {
			return
		}
	}
	c.lost(m.GetTo(), kind == link.Snapshot)
}

// lost tells Raft that messages may not have arrived.
func (c *core) lost(to uint64, snapshot bool) {
	if c.raft.ReportUnreachable(to); snapshot {
		c.raft.ReportSnapshot(to, raft.SnapshotFailure)
	}
}
