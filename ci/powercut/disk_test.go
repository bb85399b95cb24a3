package powercut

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

var filesystems = []string{"ext4", "xfs"}

// A disk is a filesystem in an image file, mounted through a loop device.
type disk struct {
	t          *testing.T
	image, dir string
	mounted    bool
}

func newDisk(t *testing.T, filesystem string, size int64) *disk {
	if os.Geteuid() != 0 {
		t.Fatal("mounting a filesystem needs root")
	}
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	d := &disk{t: t, image: filepath.Join(scratch, "image"), dir: filepath.Join(scratch, "mount")}
	check(t, os.Mkdir(d.dir, 0o700))
	check(t, os.WriteFile(d.image, nil, 0o600))
	check(t, os.Truncate(d.image, size))
	node.Run(t, "mkfs."+filesystem, "-q", d.image)
	d.mount()
	t.Cleanup(d.unmount)
	return d
}

func (d *disk) dataDir() string { return filepath.Join(d.dir, "data") }

// mount takes a loop device that frees itself when it is unmounted.
func (d *disk) mount() {
	node.Run(d.t, "mount", "-o", "loop", d.image, d.dir)
	d.mounted = true
}

func (d *disk) unmount() {
	if !d.mounted {
		return
	}
	// The kernel closes a dead process's ring, and so its files, a little later.
	node.Await(d.t, "the filesystem to fall idle", func() bool {
		err := unix.Unmount(d.dir, 0)
		if !errors.Is(err, unix.EBUSY) {
			check(d.t, err)
		}
		return err == nil
	})
	d.mounted = false
}

// cutPower stops the filesystem dead: it writes neither its cache nor its log,
// and fails every later call.
func (d *disk) cutPower() {
	const shutdown, noLogFlush = 0x8004587d, 2
	root, err := os.Open(d.dir)
	check(d.t, err)
	defer func() { check(d.t, root.Close()) }()
	d.mustHold(root)
	check(d.t, unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush))
}

// mustHold makes sure that f is in the image, and not on the machine's own disk.
func (d *disk) mustHold(f *os.File) {
	var stat unix.Stat_t
	check(d.t, unix.Fstat(int(f.Fd()), &stat))
	backing, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/loop/backing_file", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	if err != nil || strings.TrimSpace(string(backing)) != d.image {
		d.t.Fatalf("%s is not on this test's image but on %q (%v)", f.Name(), backing, err)
	}
}

func (d *disk) restorePower() {
	d.unmount()
	d.mount()
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	for _, filesystem := range filesystems {
		t.Run(filesystem, func(t *testing.T) {
			d := newDisk(t, filesystem, 512<<20)
			path := filepath.Join(d.dir, "file")
			f, err := os.Create(path)
			check(t, err)
			_, err = f.WriteString("synced")
			check(t, errors.Join(err, f.Sync()))
			_, err = f.WriteString(" and cached")
			check(t, errors.Join(err, f.Close()))

			d.cutPower()
			d.restorePower()
			if got, err := os.ReadFile(path); string(got) != "synced" {
				t.Fatalf("the file holds %q (%v)", got, err)
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
