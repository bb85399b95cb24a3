package quorum

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// storage is the durable log, as Raft reads it.
type storage struct {
	*raft.MemoryStorage
	applied *state
	index   uint64 // Of the snapshot.
	// wanted says that a follower is waiting for a newer snapshot.
	wanted bool
}

// Snapshot withholds one that may not list its recipient, who would ignore it.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	if s.wanted = s.applied.roster.Edition.Index > s.index; s.wanted {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return s.MemoryStorage.Snapshot()
}

// InitialState matches what has been applied, where Raft takes up. For a lone node that starts
// it anew, that may be past the stored commit index, and past changes to the snapshot's roster.
func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	hard, members, err := s.MemoryStorage.InitialState()
	if s.applied.at.Index > s.index {
		members = s.applied.roster.confState()
	}
	return &pb.HardState{Term: new(hard.GetTerm()), Vote: new(hard.GetVote()), Commit: new(max(hard.GetCommit(), s.applied.at.Index))}, members, err
}
