package quorum

import (
	"encoding/binary"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// A view is what a node knows of itself and its cluster. Every part reads it, and only the Node changes it.
type view struct {
	cfg         Config
	timing      Timing
	incarnation uint64
	self        raftlog.Identity // Zero until the file is open.
	applied     state
	mesh        *link.Mesh

	stopping, failed bool
	stepTask         netio.Task
}

// poke has Node.step run at the end of the turn.
func (v *view) poke() { v.cfg.Loop.Defer(&v.stepTask) }

func (v *view) random() uint64 {
	var b [8]byte
	v.cfg.Sys.Random(b[:])
	return binary.BigEndian.Uint64(b[:])
}

func (v *view) newID() uint64 { return v.random()>>1 | 1 }

// Cluster is empty until the node has founded or joined one.
func (v *view) Cluster() string { return v.self.Cluster }

// RaftID names this node's log. It is known once Cluster is.
func (v *view) RaftID() uint64 { return v.self.RaftID }

// Incarnation names this start.
func (v *view) Incarnation() uint64 { return v.incarnation }

// Timing is the settings in ticks.
func (v *view) Timing() Timing { return v.timing }

// Image is the result of the entries up to Applied, and so is Roster.
func (v *view) Image() *metadata.Image { return v.applied.image }

// Roster lists the members.
func (v *view) Roster() Roster { return v.applied.roster }

// Applied is the index of the last entry that has taken effect here.
func (v *view) Applied() uint64 { return v.applied.at.Index }

// Alone reports whether this node is the only member.
func (v *view) Alone() bool { return len(v.applied.roster.Members) == 1 }

// member is this node's entry in the roster, or zero.
func (v *view) member() Member {
	m, _ := v.Roster().Member(v.cfg.Node)
	return m
}

// Peer returns another node's link and liveness, or nil.
func (v *view) Peer(node int32) *link.Peer { return v.mesh.Peer(node) }

// linkTo looks at the links and not the roster, which may be too old to list the leader.
func (v *view) linkTo(raftID uint64) *link.Peer {
	for _, p := range v.mesh.Peers() {
		if p.Linked() && p.Card.RaftID == raftID {
			return p
		}
	}
	return nil
}

// Missing lists the members that this node has no working link to.
func (v *view) Missing() (nodes []int32) {
	for _, m := range v.Roster().Members {
		if !v.reaches(m) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

func (v *view) reaches(m Member) bool { return m.Node == v.cfg.Node || v.Peer(m.Node).Live() }

// ReachesMajority reports whether this node is in touch with most of the voters.
func (v *view) ReachesMajority() bool { return v.reachesMajorityOf(v.Roster()) }

func (v *view) reachesMajorityOf(r Roster) bool {
	return 2*r.count(func(m Member) bool { return m.Voter && v.reaches(m) }) > r.Voters()
}
