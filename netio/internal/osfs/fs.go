package osfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

const (
	fileMode    = 0o640
	dirMode     = 0o750
	privateMode = 0o600
)

// FS is the machine's own filesystem.
type FS struct{}

// Open implements [netio.FS].
func (FS) Open(path string, mode netio.OpenMode) (netio.File, error) {
	flags := unix.O_RDWR
	if mode&netio.Create != 0 {
		flags |= unix.O_CREAT
	}
	perm := uint32(fileMode)
	if mode&netio.Private != 0 {
		perm = privateMode
	}
	f, err := open(path, flags, perm)
	if err != nil {
		return nil, err
	}
	if mode&netio.Private != 0 {
		if err := f.restrict(); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	if mode&netio.Sole != 0 {
		// A lock belongs to the open file, which each request in a ring keeps alive.
		if err := call("lock", path, func() error { return unix.Flock(f.fd, unix.LOCK_EX) }); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	if mode&netio.Direct != 0 {
		f.tryDirect()
	}
	return f, nil
}

// restrict takes away what others may do. A file that is private already need not be ours.
func (f *File) restrict() error {
	return call("chmod", f.path, func() error {
		var st unix.Stat_t
		if err := unix.Fstat(f.fd, &st); err != nil || st.Mode&0o077 == 0 {
			return err
		}
		return unix.Fchmod(f.fd, privateMode)
	})
}

func open(path string, flags int, perm uint32) (*File, error) {
	f := &File{path: path}
	return f, call("open", path, func() (err error) {
		f.fd, err = unix.Open(path, flags|unix.O_CLOEXEC, perm)
		return err
	})
}

// Mkdir implements [netio.FS].
func (FS) Mkdir(path string) error { return os.Mkdir(path, dirMode) }

// List implements [netio.FS].
func (FS) List(dir string) ([]string, error) {
	d, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	names, err := d.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, d.Close())
}

// Rename implements [netio.FS].
func (FS) Rename(from, to string) error {
	return call("rename", from, func() error { return unix.Rename(from, to) })
}

// Remove implements [netio.FS].
func (FS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [netio.FS].
func (FS) SyncDir(dir string) error {
	d, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(call("fsync", dir, func() error { return unix.Fsync(d.fd) }), d.Close())
}

// Space implements [netio.FS]. Blocks kept back for root do not count as free.
func (FS) Space(path string) (free, total int64, err error) {
	var st unix.Statfs_t
	err = call("statfs", path, func() error { return unix.Statfs(path, &st) })
	return int64(st.Bavail) * st.Frsize, int64(st.Blocks) * st.Frsize, err
}

// call runs a system call until no signal interrupts it, and names its failure.
func call(op, path string, syscall func() error) error {
	for {
		switch err := syscall(); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: op, Path: path, Err: err}
		}
	}
}
