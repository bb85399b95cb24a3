package netio

import "io"

// BlockSize is the alignment that a Direct file needs of positions, lengths and
// buffer addresses.
const BlockSize = 4096

// OpenMode says how FS.Open opens a file. Zero opens an existing file for
// reading and writing.
type OpenMode uint8

const (
	// Create makes the file if it is missing. Its name is not durable until its
	// directory has been synced.
	Create OpenMode = 1 << iota
	// Direct passes the page cache by, where the filesystem allows that.
	Direct
	// Private leaves the file to its owner alone, even one that others could read before.
	Private
	// Sole waits until the file's last Sole opening is closed and has no Op in flight.
	// A Direct Write can outlive a process that is killed, and its other locks too, and
	// would otherwise land on top of what the next process writes.
	Sole
)

// FS is the blocking file interface. Call it only from a Job's Work.
//
// Errors wrap a syscall.Errno, so errors.Is works with both those and
// fs.ErrNotExist. A job must not hold a lock across a call: in simio every call
// yields to the other jobs and loops.
type FS interface {
	Open(path string, mode OpenMode) (File, error)
	// Mkdir makes one directory, and fails with fs.ErrExist if it is there.
	Mkdir(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// Rename atomically replaces to, if it exists, with from.
	Rename(from, to string) error
	// Remove deletes a file or an empty directory.
	Remove(path string) error
	// SyncDir makes the creations, renames and removals in dir durable.
	SyncDir(dir string) error
	// Space reports the free and total bytes of the filesystem that holds path.
	Space(path string) (free, total int64, err error)
}

// A File is an open file. Its methods block and belong in jobs; a loop uses it
// through an Op.
type File interface {
	io.ReaderAt
	io.WriterAt
	Size() (int64, error)
	// Truncate sets the size, and frees space allocated beyond it.
	Truncate(size int64) error
	// Allocate reserves disk space for a range without changing the size. It
	// does nothing on a filesystem that cannot reserve space.
	Allocate(pos, length int64) error
	// Sync makes the file's bytes and size durable, but not its name. After a
	// failure a second call may succeed although the bytes are lost.
	Sync() error
	// Lock takes an exclusive lock until Close or the end of the process. It
	// fails with syscall.EWOULDBLOCK if the lock is held.
	Lock() error
	// Close must not be called while an Op on the file is in flight.
	Close() error
}
