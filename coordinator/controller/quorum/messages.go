package quorum

import (
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
)

func (n *Node) linkChanged(p *link.Peer) {
	if !p.Linked() {
		if n.core.running() {
			n.core.lost(p.Card.RaftID, true)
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
	if err != nil || !n.core.running() || n.disk.crowded() {
		return err
	}
	if _, last := raftlog.IndexRange(n.disk.storage.MemoryStorage); m.GetType() == pb.MsgHeartbeat && m.GetCommit() > last && m.GetTerm() >= n.disk.asked.GetTerm() {
		n.disk.failOn(raftlog.Unreadable(fmt.Errorf("it ends at entry %d, though this node has acknowledged entry %d", last, m.GetCommit())))
		return nil
	}
	n.stepMessage(m)
	n.poke()
	return nil
}

func (n *Node) stepMessage(m *pb.Message) {
	if n.election.ignores(m) {
		return
	}
	kind := m.GetType()
	_ = n.core.raft.Step(m) // It fails only for an answer from a node that has been removed.
	n.election.heard(m)
	switch kind {
	case pb.MsgPreVote:
		n.advance() // Whether it yields must be known before the next message.
	case pb.MsgAppResp:
		n.core.noteAcknowledgement(m)
	default:
	}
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
