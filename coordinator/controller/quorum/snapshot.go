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
func (d *disk) snapshotDue() bool {
	snapshot, entries := d.file.Sizes()
	if d.Applied() <= d.storage.index {
		return false
	}
	grown := d.Applied()-d.storage.index >= MaxReplayed || entries >= max(d.cfg.SnapshotBytes, snapshot)
	return d.storage.wanted || grown && entries >= d.snapshotFloor
}

// takeSnapshot replaces the file's applied entries with their result.
func (d *disk) takeSnapshot() {
	s := d.applied
	hard, _, _ := d.storage.InitialState()
	frame := raftlog.NewFrame(hard, entriesAfter(d.storage.MemoryStorage, s.at.Index))
	d.run(func() error {
		frame.Snapshot = s.snapshot()
		return d.file.Replace(frame)
	}, func(err error) { d.snapshotTaken(frame.GetSnapshot(), err) })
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
func (d *disk) snapshotTaken(snapshot *pb.Snapshot, err error) {
	if d.storage.wanted = false; errors.Is(err, raftlog.ErrFull) {
		if d.snapshotFloor == 0 {
			d.cfg.Logger.Warn("no room for a metadata snapshot; the log grows meanwhile", "err", err)
		}
		_, entries := d.file.Sizes()
		d.snapshotFloor = entries + raftlog.Headroom
		return
	}
	s, meta := &d.storage, snapshot.GetMetadata()
	if err == nil {
		_, err = s.CreateSnapshot(meta.GetIndex(), meta.GetConfState(), snapshot.GetData())
	}
	if first, _ := raftlog.IndexRange(s.MemoryStorage); err == nil && s.index >= first {
		err = s.Compact(s.index)
	}
	s.index, d.snapshotFloor = meta.GetIndex(), 0
	d.commit = max(d.commit, s.index)
	d.failOn(err)
}
