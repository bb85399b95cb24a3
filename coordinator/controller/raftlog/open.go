package raftlog

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

// RestoreAdvice ends the error for a log that is damaged or gone.
const RestoreAdvice = "No topic's files were touched. On a member of a cluster, move that file aside and start with --join. " +
	`On a lone node, restore it from a backup, or have "millrace inspect salvage --metadata rebuild" make a new one from the topics' files`

// Unreadable adds advice to an error about what a log holds.
func Unreadable(err error) error {
	if errors.Is(err, metadata.ErrNewer) {
		return fmt.Errorf("%w. Run that version; the file is untouched", err)
	}
	return fmt.Errorf("it is damaged: %w. %s", err, RestoreAdvice)
}

// Read loads the log and changes nothing. If there is none, the error wraps fs.ErrNotExist.
func (f *File) Read() error {
	_, err := f.read()
	return err
}

func (f *File) read() ([]byte, error) {
	data, err := netio.ReadFile(f.fs, f.path)
	if err != nil {
		return nil, err
	}
	if f.contents, err = parseLog(data); err != nil {
		return nil, Unreadable(err)
	}
	return data, nil
}

// Open is Read and then, if check passes, makes the log ready for Append.
func (f *File) Open(check func() error, logger *slog.Logger) error {
	data, err := f.read()
	if err == nil {
		err = check()
	}
	if err != nil {
		return err
	}
	if torn := int64(len(data)) - f.end; torn > 0 {
		logger.Warn("cutting an unfinished write from the metadata log", "path", f.path, "at", f.end, "bytes", torn)
	}
	return f.settle(data)
}

// Create atomically puts a log that holds only first in the place of any other, and
// opens it.
func (f *File) Create(id Identity, first *pb.Message) error {
	data, err := id.encodeFile(first)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := f.withRoom(func() error { return f.write(data) }); err != nil {
		return err
	}
	if f.contents, err = parseLog(data); err != nil {
		return err
	}
	f.allocated = f.end
	f.file, err = f.fs.Open(f.path, 0)
	return err
}

func (f *File) write(data []byte) error {
	if err := netio.EnsureDir(f.fs, filepath.Dir(f.path)); err != nil {
		return err
	}
	return netio.ReplaceFile(private{f.fs}, f.path, data)
}

// settle makes the file on disk what was just read from it, which after a crash
// may have been only in the page cache.
func (f *File) settle(data []byte) (err error) {
	if f.file, err = f.fs.Open(f.path, netio.Private); err != nil {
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
	if f.end > f.marked { // Those frames may now be acknowledged with no further write.
		if err := f.mark(); err != nil {
			return err
		}
	}
	if err := netio.RemoveFile(f.fs, f.path+".tmp"); err != nil {
		return err
	}
	return f.fs.SyncDir(filepath.Dir(f.path))
}
