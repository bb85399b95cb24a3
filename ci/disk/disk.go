package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// Filesystems are those that the broker supports.
var Filesystems = []string{"ext4", "xfs"}

// A Disk is a filesystem in an image file, mounted through a loop device.
type Disk struct {
	t          *testing.T
	filesystem string
	size       int64
	image, dir string
	mounted    bool
}

// New formats and mounts a sparse image, which goes with the test.
func New(t *testing.T, filesystem string, size int64) *Disk {
	if os.Geteuid() != 0 {
		t.Fatal("mounting a filesystem needs root")
	}
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	node.Check(t, err)
	d := &Disk{t: t, filesystem: filesystem, size: size, image: filepath.Join(scratch, "image"), dir: filepath.Join(scratch, "mount")}
	node.Check(t, os.Mkdir(d.dir, 0o700))
	t.Cleanup(d.unmount)
	d.Wipe()
	return d
}

// DataDir is a path on the disk for a broker to create.
func (d *Disk) DataDir() string { return filepath.Join(d.dir, "data") }

// Wipe puts a new filesystem in place of the old. No process may be using it.
func (d *Disk) Wipe() {
	d.unmount()
	node.Check(d.t, os.RemoveAll(d.image))
	node.Check(d.t, os.WriteFile(d.image, nil, 0o600))
	node.Check(d.t, os.Truncate(d.image, d.size))
	node.Run(d.t, "mkfs."+d.filesystem, "-q", d.image)
	d.mount()
}

// Remount brings the disk back after CutPower or Fail. No process may be using it.
func (d *Disk) Remount() {
	d.unmount()
	d.mount()
}

// mount takes a loop device that frees itself when it is unmounted.
func (d *Disk) mount() {
	node.Run(d.t, "mount", "-o", "loop", d.image, d.dir)
	d.mounted = true
}

func (d *Disk) unmount() {
	if !d.mounted {
		return
	}
	// The kernel closes a dead process's ring, and so its files, a little later.
	node.Await(d.t, "the filesystem to fall idle", func() bool {
		err := unix.Unmount(d.dir, 0)
		if !errors.Is(err, unix.EBUSY) {
			node.Check(d.t, err)
		}
		return err == nil
	})
	d.mounted = false
}

// openRoot makes sure that the directory is in the image, and not on the machine's own
// disk. While it is open, the device stays the image's.
func (d *Disk) openRoot() (root *os.File, device string) {
	root, err := os.Open(d.dir)
	node.Check(d.t, err)
	var stat unix.Stat_t
	node.Check(d.t, unix.Fstat(int(root.Fd()), &stat))
	sys, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	node.Check(d.t, err)
	backing, err := os.ReadFile(sys + "/loop/backing_file")
	if err != nil || strings.TrimSpace(string(backing)) != d.image {
		d.t.Fatalf("%s is not on this test's image but on %q (%v)", d.dir, backing, err)
	}
	return root, "/dev/" + filepath.Base(sys)
}
