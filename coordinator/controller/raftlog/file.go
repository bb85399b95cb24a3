package raftlog

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/netio"
)

const (
	// Name is the file's, in its directory.
	Name = "metadata.log"
	// Headroom is the space kept allocated past the log's end, so that a disk that
	// records have filled still takes the deletion of a topic.
	Headroom = 256 << 10
)

// ErrFull reports a write that found no space and left the log as it was. Every
// other error from a File is final.
var ErrFull = errors.New("the disk is full")

func full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// A File is the log on disk. Its methods block, and run in one job at a time.
type File struct {
	fs       netio.FS
	path     string
	makeRoom func()

	*contents
	file      netio.File
	allocated int64
}

// New names the log in dir. makeRoom, unless nil, is called when the disk is full,
// before one more try.
func New(fs netio.FS, dir string, makeRoom func()) *File {
	return &File{fs: fs, path: filepath.Join(dir, Name), makeRoom: makeRoom}
}

// Path is the file's.
func (f *File) Path() string { return f.path }

// Sizes returns the bytes of the first frame, and of the others.
func (f *File) Sizes() (snapshot, entries int64) {
	return f.snapshotEnd - firstFrame, f.end - f.snapshotEnd
}

// withRoom runs a write that can safely be repeated, a second time if the first
// found the disk full.
func (f *File) withRoom(write func() error) error {
	err := write()
	if full(err) && f.makeRoom != nil {
		f.makeRoom()
		err = write()
	}
	if full(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

func (f *File) writeAt(data []byte, pos int64) error {
	return f.withRoom(func() error {
		_, err := f.file.WriteAt(data, pos)
		return err
	})
}

// Append makes frame durable.
func (f *File) Append(frame *pb.Message) error {
	data, err := f.encodeFrame(f.end, frame)
	if err != nil {
		return err
	}
	if err := f.allocate(f.end + int64(len(data))); err != nil {
		return err
	}
	if err := f.writeAt(data, f.end); err != nil {
		if errors.Is(err, ErrFull) {
			return f.dropPartialFrame(err)
		}
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.end += int64(len(data))
	return f.mark()
}

func (f *File) allocate(end int64) error {
	if end+Headroom/2 <= f.allocated {
		return nil
	}
	err := f.file.Allocate(f.end, end+Headroom-f.end)
	if err == nil {
		f.allocated = end + Headroom
	}
	if full(err) { // The write may fit all the same.
		return nil
	}
	return err
}

func (f *File) dropPartialFrame(cause error) error {
	if err := f.file.Truncate(f.end); err != nil {
		return err
	}
	f.allocated = f.end
	return cause
}

// mark records that all frames are durable.
func (f *File) mark() error {
	err := f.writeAt(f.encodeMark(f.nextMark, f.end), markPos(f.nextMark))
	if errors.Is(err, ErrFull) {
		// On a filesystem that copies on write. The frame is safe, and the old marks still true.
		return nil
	}
	if err != nil {
		return err
	}
	f.marked, f.nextMark = f.end, 1-f.nextMark
	return f.file.Sync()
}

// Replace atomically makes first, which holds a snapshot, the whole of the log.
func (f *File) Replace(first *pb.Message) error {
	data, err := f.encodeFile(first)
	if err != nil {
		return err
	}
	temp := f.path + ".tmp"
	if err = netio.WriteFile(private{f.fs}, temp, data); err == nil {
		err = f.fs.Rename(temp, f.path)
	}
	if full(err) {
		if err := netio.RemoveFile(f.fs, temp); err != nil {
			return err
		}
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(f.fs.SyncDir(filepath.Dir(f.path)), f.Close()); err != nil {
		return err
	}
	size := int64(len(data))
	f.snapshotEnd, f.marked, f.end, f.allocated = size, size, size, size
	if f.file, err = f.fs.Open(f.path, 0); err != nil {
		return err
	}
	return f.allocate(size)
}

// Close does nothing if the file is not open.
func (f *File) Close() error {
	file := f.file
	if file == nil {
		return nil
	}
	f.file = nil
	return file.Close()
}
