package quorum

import (
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// RefuseNewer fails if the log in dir, or the cluster that it describes, is of a format
// above newest. Whatever else is wrong with the log is for a start to find. It changes
// nothing, and blocks.
func RefuseNewer(fs netio.FS, dir string, newest int16) error {
	f := raftlog.New(fs, dir, nil)
	err := f.Read()
	if err == nil && mayBeNewer(f, newest) {
		err = checkFormat(f, newest)
	}
	if errors.Is(err, metadata.ErrNewer) {
		return StorageError{f.Path(), err}
	}
	return nil
}

// mayBeNewer spares most starts a second replay: it builds no image, and is false only
// if the log names nothing that is unknown or above newest.
func mayBeNewer(f *raftlog.File, newest int16) bool {
	snapshot, _ := f.Storage.Snapshot() // A MemoryStorage cannot fail.
	_, image, err := decodeRoster(snapshot.GetData())
	if err != nil {
		return true
	}
	if format, err := metadata.SnapshotFormat(image); err != nil || format > newest {
		return true
	}
	entries := entriesAfter(f.Storage, snapshot.GetMetadata().GetIndex())
	return slices.ContainsFunc(entries, func(e *pb.Entry) bool { return entryMayBeNewer(e, newest) })
}

func entryMayBeNewer(entry *pb.Entry, newest int16) bool {
	switch {
	case entry.GetType() != pb.EntryNormal:
		return entry.GetType() != pb.EntryConfChange
	case len(entry.GetData()) == 0:
		return false
	}
	records, err := metadata.DecodeRecords(entry.GetData())
	return err != nil || metadata.HighestFormat(records) > newest
}

// checkFormat counts every entry, since the commit index on disk may be behind.
func checkFormat(f *raftlog.File, newest int16) error {
	s, err := latest(f)
	if err != nil {
		return err
	}
	if format := s.image.Format(); format > newest {
		return raftlog.Unreadable(fmt.Errorf("the cluster's format is %d, and this program runs up to %d: %w", format, newest, metadata.ErrNewer))
	}
	return nil
}
