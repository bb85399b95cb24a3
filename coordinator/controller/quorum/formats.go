package quorum

import (
	"errors"
	"fmt"

	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// RefuseNewer fails if the log in dir, or the cluster that it describes, is of a format
// above newest. Whatever else is wrong with the log is for a start to find. It changes
// nothing, and blocks.
func RefuseNewer(fs netio.FS, dir string, newest int16) error {
	f := raftlog.New(fs, dir, nil)
	format, err := clusterFormat(f)
	if err == nil && format > newest {
		err = raftlog.Unreadable(fmt.Errorf("the cluster's format is %d, and this program runs up to %d: %w", format, newest, metadata.ErrNewer))
	}
	if errors.Is(err, metadata.ErrNewer) {
		return StorageError{f.Path(), err}
	}
	return nil
}

// clusterFormat counts every entry, since the commit index on disk may be behind.
func clusterFormat(f *raftlog.File) (int16, error) {
	if err := f.Read(); err != nil {
		return 0, err
	}
	s, err := latest(f)
	if err != nil {
		return 0, err
	}
	return s.image.Format(), nil
}
