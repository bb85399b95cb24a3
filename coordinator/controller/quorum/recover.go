package quorum

import (
	"errors"
	"fmt"
	"log/slog"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// A Recovery is what it costs to go on from one node.
type Recovery struct {
	// Dropped lists the other nodes. Each must be emptied before it can join again.
	Dropped []int32
	Losses  []metadata.Loss
}

// Recover makes the log in dir that of a cluster of one, if apply is set. It blocks.
func Recover(fs netio.FS, dir string, node int32, apply bool, logger *slog.Logger) (Recovery, error) {
	f := raftlog.New(fs, dir, nil)
	s, err := replayAll(f, node)
	if err != nil {
		return Recovery{}, StorageError{f.Path(), err}
	}
	var r Recovery
	for _, m := range s.roster.Members {
		if m.Node != node {
			r.Dropped = append(r.Dropped, m.Node)
		}
	}
	draft := s.image.Edit()
	if r.Losses = draft.Survive(node); !apply {
		return r, nil
	}
	hard, _, _ := f.Storage.InitialState()
	self, _ := s.roster.Member(node)
	s.at, s.image = Position{hard.GetTerm() + 1, s.at.Index + 1}, draft.Freeze()
	s.roster.Members = []Member{{Node: node, RaftID: f.RaftID, Addr: self.Addr, Voter: true}}
	s.roster.Edition = link.Edition{Recoveries: s.roster.Edition.Recoveries + 1, Index: s.at.Index}
	if err := errors.Join(f.Create(f.Identity, s.firstFrame()), f.Close()); err != nil {
		return Recovery{}, StorageError{f.Path(), err}
	}
	logger.Info("this node is now its cluster's only member", "node", node, "dropped", r.Dropped)
	return r, nil
}

// replayAll counts every entry as committed, since any of them may have been.
func replayAll(f *raftlog.File, node int32) (state, error) {
	if err := f.Read(); err != nil {
		return state{}, err
	}
	if f.Node != node {
		return state{}, fmt.Errorf("it belongs to node %d, not to node %d", f.Node, node)
	}
	if _, last := raftlog.IndexRange(f.Storage); last == 0 {
		return state{}, errors.New("this node never received its cluster's metadata; recover another")
	}
	return latest(f)
}

// latest returns the state after all of a log's entries, committed or not.
func latest(f *raftlog.File) (state, error) {
	s, err := stored(f)
	if err != nil {
		return s, err
	}
	for _, entry := range entriesAfter(f.Storage, s.at.Index) {
		if err := s.apply(entry); err != nil {
			return s, raftlog.Unreadable(err)
		}
	}
	return s, nil
}
