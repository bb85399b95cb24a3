package quorum

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
)

// linkTo looks at the links and not the roster, which may be too old to list the leader.
func (n *Node) linkTo(raftID uint64) *link.Peer {
	for _, p := range n.mesh.Peers() {
		if p.Linked() && p.Card.RaftID == raftID {
			return p
		}
	}
	return nil
}

func (n *Node) send(m *pb.Message) {
	kind := link.Raft
	if m.GetType() == pb.MsgSnap {
		kind = link.Snapshot
	}
	if to := n.linkTo(m.GetTo()); to != nil {
		if body, err := (proto.MarshalOptions{Deterministic: true}).Marshal(m); err == nil && to.Send(kind, body) {
			return
		}
	}
	n.lost(m.GetTo(), kind == link.Snapshot)
}

// lost tells Raft that messages may not have arrived.
func (n *Node) lost(to uint64, snapshot bool) {
	if n.raft.ReportUnreachable(to); snapshot {
		n.raft.ReportSnapshot(to, raft.SnapshotFailure)
	}
}

func (n *Node) linkChanged(p *link.Peer) {
	if !p.Linked() {
		if n.raft != nil {
			n.lost(p.Card.RaftID, true)
		}
		n.cfg.Unlinked(p.Node)
	} else if ours, theirs := n.timing.Tick, p.Card.Tick; ours > 2*theirs || theirs > 2*ours {
		cause := fmt.Errorf("broker.heartbeat.interval.ms is %v here and %v there; give every node the same", ours, theirs)
		n.mesh.Complain("the node with the slower heartbeat will seem silent", p.Node, cause)
	}
	n.poke()
}

func (n *Node) received(from *link.Peer, kind link.Kind, body []byte) error {
	if kind != link.Raft && kind != link.Snapshot {
		return n.cfg.Received(from, kind, body)
	}
	m, err := decodeMessage(body, from.Card.RaftID, n.self.RaftID)
	if err != nil || n.raft == nil || len(n.disk.next.then) >= maxHeld {
		return err
	}
	if _, last := raftlog.IndexRange(n.storage.MemoryStorage); m.GetType() == pb.MsgHeartbeat && m.GetCommit() > last && m.GetTerm() >= n.disk.asked.GetTerm() {
		n.failStorage(raftlog.Unreadable(fmt.Errorf("it ends at entry %d, though this node has acknowledged entry %d", last, m.GetCommit())))
		return nil
	}
	n.stepMessage(m)
	n.poke()
	return nil
}

// decodeMessage lets through only what one member may say to another.
func decodeMessage(body []byte, from, to uint64) (*pb.Message, error) {
	m := new(pb.Message)
	if err := proto.Unmarshal(body, m); err != nil {
		return nil, err
	}
	if m.GetFrom() != from || m.GetTo() != to || m.GetTerm() == 0 && m.GetType() != pb.MsgPreVoteResp {
		return nil, errors.New("a Raft message with a wrong address, or no term")
	}
	switch m.GetType() {
	case pb.MsgApp:
		return m, checkEntries(m)
	case pb.MsgSnap:
		return m, checkSnapshot(m.GetSnapshot())
	case pb.MsgHeartbeat, pb.MsgHeartbeatResp:
		m.Context = nil // It would name a read, and there are none.
		return m, nil
	case pb.MsgAppResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow:
		return m, nil
	default:
		return nil, fmt.Errorf("a Raft message of type %v", m.GetType())
	}
}

func checkEntries(m *pb.Message) error {
	at := Position{m.GetLogTerm(), m.GetIndex()}
	for _, e := range m.GetEntries() {
		if e.GetIndex() != at.Index+1 || e.GetTerm() < at.Term || e.GetTerm() > m.GetTerm() {
			return errors.New("entries that are out of order")
		}
		at = Position{e.GetTerm(), e.GetIndex()}
	}
	return nil
}

func checkSnapshot(s *pb.Snapshot) error {
	roster, _, err := decodeRoster(s.GetData())
	if err != nil {
		return err
	}
	if s.GetMetadata().GetIndex() == 0 {
		return errors.New("a snapshot of no entries")
	}
	s.Metadata.ConfState = roster.confState()
	return nil
}
