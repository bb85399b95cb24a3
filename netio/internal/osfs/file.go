package osfs

import (
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

// MaxBufs is the most buffers that the kernel takes in one call.
const MaxBufs = 1024

// FlushFlags make sync_file_range write a whole range and wait for it.
const FlushFlags = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER

// A File is a [netio.File] that a backend can also reach by its descriptor.
type File struct {
	fd   int
	path string
}

// Of returns the file that op works on, which FS must have opened.
func Of(op *netio.Op) *File { return op.File.(*File) }

// Fd is the file's descriptor, or -1 after Close.
func (f *File) Fd() int { return f.fd }

// Failure names the file in the error of a call made on its descriptor.
func (f *File) Failure(op string, err error) error {
	return &fs.PathError{Op: op, Path: f.path, Err: err}
}

// tryDirect turns the page cache off, unless the filesystem refuses or needs a
// coarser alignment than netio promises. RWF_DSYNC is durable either way.
func (f *File) tryDirect() {
	var st unix.Statx_t
	err := unix.Statx(f.fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &st)
	if err == nil && max(st.Dio_mem_align, st.Dio_offset_align) > netio.BlockSize {
		return
	}
	_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, pos int64) (int, error) {
	return f.transfer("read", unix.Pread, p, pos, io.EOF)
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(p []byte, pos int64) (int, error) {
	return f.transfer("write", unix.Pwrite, p, pos, io.ErrShortWrite)
}

// transfer repeats move until all of p is done, or fails with stuck.
func (f *File) transfer(op string, move func(int, []byte, int64) (int, error), p []byte, pos int64, stuck error) (int, error) {
	done := 0
	for done < len(p) {
		switch n, err := move(f.fd, p[done:], pos+int64(done)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, f.Failure(op, err)
		case n == 0:
			return done, stuck
		default:
			done += n
		}
	}
	return done, nil
}

// Size implements [netio.File].
func (f *File) Size() (int64, error) {
	var st unix.Stat_t
	err := call("stat", f.path, func() error { return unix.Fstat(f.fd, &st) })
	return st.Size, err
}

// Truncate implements [netio.File].
func (f *File) Truncate(size int64) error {
	old, err := f.Size()
	if err != nil {
		return err
	}
	truncate := func() error { return unix.Ftruncate(f.fd, size) }
	// Only a truncation that does not grow the file frees what lies beyond it.
	if size > old {
		if err := call("truncate", f.path, truncate); err != nil {
			return err
		}
	}
	return call("truncate", f.path, truncate)
}

// Allocate implements [netio.File].
func (f *File) Allocate(pos, length int64) error {
	if length == 0 {
		return nil
	}
	err := call("fallocate", f.path, func() error {
		return unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, pos, length)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Sync implements [netio.File].
func (f *File) Sync() error {
	return call("fdatasync", f.path, func() error { return unix.Fdatasync(f.fd) })
}

// Flush is the blocking form of [netio.Flush].
func (f *File) Flush(pos, length int64) error {
	return call("sync_file_range", f.path, func() error {
		return unix.SyncFileRange(f.fd, pos, length, FlushFlags)
	})
}

// WriteSome is one blocking attempt at a [netio.Write] of up to MaxBufs buffers.
func (f *File) WriteSome(bufs [][]byte, pos int64, flags netio.Flags) (int, error) {
	var n int
	err := call("write", f.path, func() (err error) {
		n, err = unix.Pwritev2(f.fd, bufs, pos, WriteFlags(flags))
		return err
	})
	return max(n, 0), err
}

// WriteFlags are the kernel's flags for a [netio.Write].
func WriteFlags(flags netio.Flags) int {
	if flags&netio.Durable != 0 {
		return unix.RWF_DSYNC
	}
	return 0
}

// Lock implements [netio.File].
func (f *File) Lock() error {
	return call("lock", f.path, func() error { return unix.Flock(f.fd, unix.LOCK_EX|unix.LOCK_NB) })
}

// Close implements [netio.File]. Later calls fail instead of reaching whatever
// has the descriptor's number by then.
func (f *File) Close() error {
	fd := f.fd
	f.fd = -1
	// Linux frees the descriptor even when a signal interrupts the call.
	if err := unix.Close(fd); err != nil && !errors.Is(err, unix.EINTR) {
		return f.Failure("close", err)
	}
	return nil
}
