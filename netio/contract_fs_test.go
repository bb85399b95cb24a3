package netio_test

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"millrace/netio"
)

// failsWith runs work as a job, which must fail with want.
func (r *rig) failsWith(want error, work func(netio.FS) error) {
	r.Helper()
	if err := r.try(work); !errors.Is(err, want) {
		r.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) wantNames(dir string, want ...string) {
	r.Helper()
	var got []string
	r.job(func(fsys netio.FS) (err error) { got, err = fsys.List(r.path(dir)); return err })
	if !slices.Equal(got, want) {
		r.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

func TestFSErrorsAreRecognizable(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		r.file("present", 0, nil)
		missing := r.path("missing")
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { _, err := fsys.Open(missing, 0); return err })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { _, err := fsys.Open(missing+"/f", netio.Create); return err })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { _, err := fsys.List(missing); return err })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { return fsys.Mkdir(missing + "/d") })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { return fsys.Remove(missing) })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { return fsys.Rename(missing, r.path("other")) })
		r.failsWith(fs.ErrNotExist, func(fsys netio.FS) error { return fsys.SyncDir(missing) })
		r.failsWith(fs.ErrExist, func(fsys netio.FS) error { return fsys.Mkdir(r.dir) })
		r.failsWith(syscall.ENOTEMPTY, func(fsys netio.FS) error { return fsys.Remove(r.dir) })
	})
}

func TestFileSizeFollowsWritesAndTruncations(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		f := r.file("f", 0, []byte("abcdef"))
		r.job(func(netio.FS) error { return f.Allocate(0, 1<<20) })
		r.equal(r.contents("f"), []byte("abcdef"))
		r.job(func(netio.FS) error { return errors.Join(f.Truncate(2), f.Truncate(3)) })
		r.job(func(netio.FS) error { _, err := f.WriteAt([]byte("z"), 4); return err })

		buf, n := make([]byte, 10), 0
		r.failsWith(io.EOF, func(netio.FS) (err error) { n, err = f.ReadAt(buf, 1); return err })
		r.equal(buf[:n], []byte("b\x00\x00z"))
	})
}

func TestRemovedFileStaysReadable(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		f, buf := r.file("f", 0, []byte("kept")), make([]byte, 4)
		r.job(func(fsys netio.FS) error { return fsys.Remove(r.path("f")) })
		r.run(netio.Op{Kind: netio.Read, File: f, Buf: buf})
		r.equal(buf, []byte("kept"))
	})
}

func TestLockIsHeldUntilClose(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		first, second := r.file("lock", 0, nil), r.file("lock", 0, nil)
		r.job(func(netio.FS) error { return first.Lock() })
		r.failsWith(syscall.EWOULDBLOCK, func(netio.FS) error { return second.Lock() })
		r.job(func(netio.FS) error { return errors.Join(first.Close(), second.Lock()) })
	})
}

func TestSpaceIsPlausible(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		var free, total int64
		r.job(func(fsys netio.FS) (err error) { free, total, err = fsys.Space(r.dir); return err })
		if free <= 0 || free > total {
			r.Fatalf("%d bytes free of %d", free, total)
		}
	})
}

func TestReplaceFileLeavesOnlyTheNewContents(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		r.file("f.tmp", 0, []byte("what an earlier crash left behind"))
		for _, contents := range []string{"a long first version", "short", ""} {
			r.job(func(fsys netio.FS) error { return netio.ReplaceFile(fsys, r.path("f"), []byte(contents)) })
			r.equal(r.contents("f"), []byte(contents))
			r.wantNames(".", "f")
		}
	})
}

func TestDirectoriesAreMadeAndRemovedIdempotently(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		for range 2 {
			r.job(func(fsys netio.FS) error { return netio.EnsureDir(fsys, r.path("a/b/c")+"/") })
		}
		for _, name := range []string{"z", "10", "m", "9"} {
			r.file("a/b/c/"+name, 0, nil)
		}
		r.wantNames("a/b/c", "10", "9", "m", "z")
		for range 2 {
			r.job(func(fsys netio.FS) error { return netio.RemoveFile(fsys, r.path("a/b/c/m")) })
			r.job(func(fsys netio.FS) error { return netio.RemoveDir(fsys, r.path("a/b/c")) })
		}
		r.wantNames("a/b")
	})
}
