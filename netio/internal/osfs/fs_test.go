package osfs_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, mode netio.OpenMode) *osfs.File {
	f, err := osfs.FS{}.Open(path, mode)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f.(*osfs.File)
}

func TestTruncateFreesReservedSpace(t *testing.T) {
	const reserved = 8 << 20
	for _, size := range []int64{10, 100, 5000} { // Smaller, the same and larger.
		f := open(t, filepath.Join(t.TempDir(), "segment"), netio.Create)
		used := func() int64 {
			var st unix.Stat_t
			must(t, unix.Fstat(f.Fd(), &st))
			return st.Blocks * 512
		}
		_, err := f.WriteAt(make([]byte, 100), 0)
		must(t, err)
		must(t, f.Allocate(0, reserved))
		if used() < reserved {
			t.Skip("this filesystem reserves no space")
		}
		must(t, f.Truncate(size))
		if used() > reserved/8 {
			t.Errorf("a file truncated to %d bytes takes %d", size, used())
		}
	}
}

func TestFilesArePrivate(t *testing.T) {
	defer unix.Umask(unix.Umask(0))
	dir := filepath.Join(t.TempDir(), "data")
	must(t, osfs.FS{}.Mkdir(dir))
	f := open(t, filepath.Join(dir, "f"), netio.Create)
	for path, want := range map[string]os.FileMode{dir: 0o750, filepath.Join(dir, "f"): 0o640} {
		info, err := os.Stat(path)
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", path, got, want)
		}
	}
	if flags, err := unix.FcntlInt(uintptr(f.Fd()), unix.F_GETFD, 0); flags&unix.FD_CLOEXEC == 0 || err != nil {
		t.Errorf("a child would inherit the file: flags %#x, %v", flags, err)
	}
}

func TestDirectIsUsedExactlyWhereAllowed(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "journal"), os.DevNull} {
		f := open(t, path, netio.Create|netio.Direct)
		flags, err := unix.FcntlInt(uintptr(f.Fd()), unix.F_GETFL, 0)
		must(t, err)
		plain, err := os.OpenFile(path, os.O_RDWR|unix.O_DIRECT, 0)
		if direct := flags&unix.O_DIRECT != 0; direct != (err == nil) {
			t.Errorf("%s is direct: %v, and opening it so gives error %v", path, direct, err)
		}
		_ = plain.Close()
	}
}
