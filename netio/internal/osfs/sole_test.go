package osfs_test

import (
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

// A second descriptor stands in for a request in a ring, which holds the same open file.
func TestSoleOpeningWaitsForWhatTheLastLeftBehind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	first, err := osfs.FS{}.Open(path, netio.Create|netio.Sole)
	must(t, err)
	request, err := unix.Dup(first.(*osfs.File).Fd())
	must(t, errors.Join(err, first.Close()))

	var ended atomic.Bool
	opened := make(chan error)
	go func() {
		second, err := osfs.FS{}.Open(path, netio.Sole)
		if err == nil {
			if err = second.Close(); !ended.Load() {
				err = errors.New("the second opening did not wait")
			}
		}
		opened <- err
	}()
	if err := open(t, path, 0).Lock(); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Fatalf("locking the file while the request holds it: %v", err)
	}
	ended.Store(true)
	must(t, unix.Close(request))
	must(t, <-opened)
}
