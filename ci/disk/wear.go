package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// Fill takes every free block, as another program might. It may be repeated.
func (d *Disk) Fill() {
	f, err := os.CreateTemp(d.clutter(), "")
	if errors.Is(err, unix.ENOSPC) {
		return
	}
	node.Check(d.t, err)
	defer func() { node.Check(d.t, f.Close()) }()
	for size, step := int64(0), int64(64<<20); step >= 1<<10; {
		if err := unix.Fallocate(int(f.Fd()), 0, size, step); errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else if !errors.Is(err, unix.EINTR) {
			node.Check(d.t, err)
			size += step
		}
	}
}

// UseUpInodes makes empty files until no more can be made. It is for a small ext4.
func (d *Disk) UseUpInodes() {
	for dir := d.clutter(); ; {
		f, err := os.CreateTemp(dir, "")
		if errors.Is(err, unix.ENOSPC) {
			return
		}
		node.Check(d.t, err)
		node.Check(d.t, f.Close())
	}
}

// Clear undoes Fill and UseUpInodes.
func (d *Disk) Clear() { node.Check(d.t, os.RemoveAll(d.clutter())) }

func (d *Disk) clutter() string {
	root, _ := d.openRoot()
	node.Check(d.t, root.Close())
	dir := filepath.Join(d.dir, "clutter")
	node.Check(d.t, os.MkdirAll(dir, 0o700))
	return dir
}

// Rot flips a bit of a file in the image itself, so the page cache goes on showing the good byte.
func (d *Disk) Rot(path string, pos int64) {
	if !strings.HasPrefix(path, d.dir+"/") {
		d.t.Fatalf("%s is not on this disk", path)
	}
	place, err := locate(path, pos)
	node.Check(d.t, err)
	image, err := os.OpenFile(d.image, os.O_RDWR, 0)
	node.Check(d.t, err)
	var b [1]byte
	_, err = image.ReadAt(b[:], place)
	node.Check(d.t, err)
	b[0] ^= 4
	_, err = image.WriteAt(b[:], place)
	node.Check(d.t, errors.Join(err, image.Close()))
}

// locate syncs a file, and returns where on the device one of its bytes is.
func locate(path string, pos int64) (place int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	var fs unix.Statfs_t
	if err := errors.Join(f.Sync(), unix.Fstatfs(int(f.Fd()), &fs)); err != nil {
		return 0, err
	}
	const fibmap = 1
	block := int32(pos / fs.Bsize)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), fibmap, uintptr(unsafe.Pointer(&block))); errno != 0 {
		return 0, errno
	}
	if block == 0 {
		return 0, fmt.Errorf("%s has no block at byte %d", path, pos)
	}
	return int64(block)*fs.Bsize + pos%fs.Bsize, nil
}
