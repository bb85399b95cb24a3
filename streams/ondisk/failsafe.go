package ondisk

import (
	"io"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A failsafe hides failed writes from Pebble, which would panic if one hit its log or manifest,
// and stall a commit for ever if one hit a table.
//
// From the first failure on the disk stays as it is, as if the process had died there, and Pebble
// writes to memory. The database takes no more commits, so that is only the work already under way.
type failsafe struct {
	vfs.FS
	spare   *vfs.MemFS // By base name, since a database is one directory.
	failure atomic.Pointer[error]
}

func newFailsafe(disk vfs.FS) *failsafe { return &failsafe{FS: disk, spare: vfs.NewMem()} }

func (s *failsafe) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

func (s *failsafe) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// try makes a change to the disk unless one has failed, and reports whether it was made.
func (s *failsafe) try(change func() error) bool {
	if s.err() != nil {
		return false
	}
	err := change()
	if err != nil {
		s.fail(err)
	}
	return err == nil
}

func (s *failsafe) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return s.create(name, func() (vfs.File, error) { return s.FS.Create(name, category) })
}

func (s *failsafe) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return s.create(name, func() (vfs.File, error) { return s.FS.ReuseForWrite(old, name, category) })
}

func (s *failsafe) create(name string, onDisk func() (vfs.File, error)) (vfs.File, error) {
	f := &failsafeFile{files: s, name: name}
	if s.try(func() (err error) { f.File, err = onDisk(); return err }) {
		return f, nil
	}
	return s.spare.Create(s.PathBase(name), vfs.WriteCategoryUnspecified)
}

func (s *failsafe) OpenDir(name string) (vfs.File, error) {
	dir, err := s.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &failsafeFile{File: dir, files: s, name: name}, nil
}

func (s *failsafe) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if f, err := s.spare.Open(s.PathBase(name)); err == nil {
		return f, nil
	}
	return s.FS.Open(name, opts...)
}

func (s *failsafe) Stat(name string) (vfs.FileInfo, error) {
	if info, err := s.spare.Stat(s.PathBase(name)); err == nil {
		return info, nil
	}
	return s.FS.Stat(name)
}

func (s *failsafe) Rename(old, name string) error {
	s.try(func() error { return s.FS.Rename(old, name) })
	return nil
}

// Remove spares the files that the manifest on the disk still names.
func (s *failsafe) Remove(name string) error {
	if s.err() == nil {
		return s.FS.Remove(name)
	}
	return s.spare.RemoveAll(s.PathBase(name))
}

// A failsafeFile is a directory, or a file that is written from front to back.
type failsafeFile struct {
	vfs.File
	files   *failsafe
	name    string
	written int64
	rest    vfs.File // In memory, once the disk has failed.
}

func (f *failsafeFile) Write(p []byte) (int, error) {
	if f.files.try(func() error { _, err := f.File.Write(p); return err }) {
		f.written += int64(len(p))
		return len(p), nil
	}
	if !strings.HasSuffix(f.name, ".sst") {
		return len(p), nil // Only tables are read back.
	}
	if f.rest == nil {
		if err := f.moveToMemory(); err != nil {
			return 0, err
		}
	}
	return f.rest.Write(p)
}

func (f *failsafeFile) moveToMemory() (err error) {
	if f.rest, err = f.files.spare.Create(f.files.PathBase(f.name), vfs.WriteCategoryUnspecified); err == nil {
		_, err = io.Copy(f.rest, io.NewSectionReader(f.File, 0, f.written))
	}
	return err
}

func (f *failsafeFile) Sync() error {
	f.files.try(f.File.Sync)
	return nil
}

func (f *failsafeFile) SyncData() error {
	f.files.try(f.File.SyncData)
	return nil
}

func (f *failsafeFile) SyncTo(length int64) (full bool, _ error) {
	f.files.try(func() (err error) { full, err = f.File.SyncTo(length); return err })
	return full, nil
}

func (f *failsafeFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.files.fail(err)
	}
	if f.rest != nil {
		return f.rest.Close()
	}
	return nil
}
