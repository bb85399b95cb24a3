package controller

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

const restoreAdvice = "No topic's files were touched. Restore the metadata log from a backup, " +
	"or move the data directory aside to start empty"

// open loads the log. If there is none and the node is fresh, it first founds a
// cluster with id as its only voter.
func (f *logFile) open(id identity, fresh bool, logger *slog.Logger) error {
	data, err := netio.ReadFile(f.fs, f.path)
	if errors.Is(err, fs.ErrNotExist) {
		if !fresh {
			return fmt.Errorf("it is missing, though this node has run before. Is its disk mounted? %s", restoreAdvice)
		}
		if err = f.found(id); err == nil {
			data, err = netio.ReadFile(f.fs, f.path)
		}
	}
	if err != nil {
		return err
	}
	if f.contents, err = parseLog(data); err != nil {
		return unreadable(err)
	}
	if f.clusterID != id.clusterID || f.nodeID != id.nodeID {
		return fmt.Errorf("it belongs to node %d of cluster %q, not to node %d of cluster %q. Check --node-id and --data-dir",
			f.nodeID, f.clusterID, id.nodeID, id.clusterID)
	}
	if torn := int64(len(data)) - f.end; torn > 0 {
		logger.Warn("cutting an unfinished write from the metadata log", "path", f.path, "at", f.end, "bytes", torn)
	}
	return f.settle(data)
}

func unreadable(err error) error {
	if errors.Is(err, metadata.ErrNewer) {
		return fmt.Errorf("%w. Run that version; the file is untouched", err)
	}
	return fmt.Errorf("it is damaged: %w. %s", err, restoreAdvice)
}

func (f *logFile) found(id identity) error {
	first := newFrame(&pb.HardState{Term: new(uint64(1)), Commit: new(uint64(1))}, nil)
	first.Snapshot = &pb.Snapshot{
		Data:     metadata.Empty().Snapshot(),
		Metadata: &pb.SnapshotMetadata{Index: first.Commit, Term: first.Term, ConfState: &pb.ConfState{Voters: []uint64{id.raftID}}},
	}
	data, err := id.encodeFile(first)
	if err != nil {
		return err
	}
	return f.withRoom(func() error {
		if err := netio.EnsureDir(f.fs, filepath.Dir(f.path)); err != nil {
			return err
		}
		return netio.ReplaceFile(f.fs, f.path, data)
	})
}

// settle makes the file on disk what was just read from it, which after a crash
// may have been only in the page cache.
func (f *logFile) settle(data []byte) (err error) {
	if f.file, err = f.fs.Open(f.path, 0); err != nil {
		return err
	}
	if int64(len(data)) > f.end {
		if err := f.file.Truncate(f.end); err != nil {
			return err
		}
	}
	// After a failed sync the cache can call pages clean that the disk never got.
	// Writing them again is the only way to have them synced.
	if unmarked := data[f.marked:f.end]; len(unmarked) > 0 {
		if err := f.writeAt(unmarked, f.marked); err != nil {
			return err
		}
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	if err := netio.RemoveFile(f.fs, f.path+".tmp"); err != nil {
		return err
	}
	return f.fs.SyncDir(filepath.Dir(f.path))
}
