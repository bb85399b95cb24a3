package quorum

import (
	"errors"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/raftlog"
)

// MaxReplayed bounds the entries that a start applies. Their bytes say little of
// the work: a registration is tiny, and touches every partition that its node leads.
const MaxReplayed = 256

// snapshotDue reports whether the entries are too many or too large. They must also
// outgrow the last snapshot, or a large image would be rewritten for every few changes.
func (n *Node) snapshotDue() bool {
	snapshot, entries := n.file.Sizes()
	if n.Applied() <= n.storage.index {
		return false
	}
	grown := n.Applied()-n.storage.index >= MaxReplayed || entries >= max(n.cfg.SnapshotBytes, snapshot)
	return n.storage.wanted || grown && entries >= n.disk.snapshotFloor
}

// takeSnapshot replaces the file's applied entries with their result.
func (n *Node) takeSnapshot() {
	s := n.applied
	hard, _, _ := n.storage.InitialState()
	frame := raftlog.NewFrame(hard, entriesAfter(n.storage.MemoryStorage, s.at.Index))
	n.run(func() error {
		frame.Snapshot = s.snapshot()
		return n.file.Replace(frame)
	}, func(err error) { n.snapshotTaken(frame.GetSnapshot(), err) })
}

func entriesAfter(s *raft.MemoryStorage, index uint64) []*pb.Entry {
	_, last := raftlog.IndexRange(s)
	if last <= index {
		return nil
	}
	entries, _ := s.Entries(index+1, last+1, math.MaxUint64) // The range is there.
	return entries
}

// snapshotTaken keeps in memory the entries since the snapshot before, so that a
// follower which is a little behind needs no snapshot.
func (n *Node) snapshotTaken(snapshot *pb.Snapshot, err error) {
	if n.storage.wanted = false; errors.Is(err, raftlog.ErrFull) {
		if n.disk.snapshotFloor == 0 {
			n.cfg.Logger.Warn("no room for a metadata snapshot; the log grows meanwhile", "err", err)
		}
		_, entries := n.file.Sizes()
		n.disk.snapshotFloor = entries + raftlog.Headroom
		return
	}
	s, meta := &n.storage, snapshot.GetMetadata()
	if err == nil {
		_, err = s.CreateSnapshot(meta.GetIndex(), meta.GetConfState(), snapshot.GetData())
	}
	if first, _ := raftlog.IndexRange(s.MemoryStorage); err == nil && s.index >= first {
		err = s.Compact(s.index)
	}
	s.index, n.disk.snapshotFloor = meta.GetIndex(), 0
	n.disk.commit = max(n.disk.commit, s.index)
	n.failOn(err)
}
