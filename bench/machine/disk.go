package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Disk is the filesystem and the device under a directory.
type Disk struct {
	Dir    string
	number string // The device's, as major:minor.
}

// DiskOf finds the disk that holds dir.
func DiskOf(dir string) (*Disk, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	return &Disk{dir, fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))}, nil
}

func (d *Disk) sysfs(name string) string { return filepath.Join("/sys/dev/block", d.number, name) }

// Device is the block device's name. It is empty if the filesystem has none of its
// own, and Traffic is then zero.
func (d *Disk) Device() string {
	target, err := os.Readlink(d.sysfs(""))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// Filesystem is the filesystem's type.
func (d *Disk) Filesystem() string {
	for _, m := range parseMounts(text("/proc/self/mountinfo")) {
		if m.device == d.number {
			return m.filesystem
		}
	}
	return ""
}

// Free is the bytes left for an ordinary user.
func (d *Disk) Free() (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(d.Dir, &stat)
	return int64(stat.Bavail) * stat.Bsize, os.NewSyscallError("statfs", err)
}

// Traffic is the bytes that a device has moved since boot, for anyone.
type Traffic struct {
	Read, Written, Discarded int64
	inFlight                 int64 // Requests.
}

// Traffic reads the device's line of /proc/diskstats.
func (d *Disk) Traffic() Traffic { return parseTraffic(text(d.sysfs("stat"))) }

func parseTraffic(line string) Traffic {
	const sector = 512
	var f [14]int64
	for i, value := range strings.Fields(line) {
		if i < len(f) {
			f[i] = number(value)
		}
	}
	return Traffic{Read: f[2] * sector, Written: f[6] * sector, Discarded: f[13] * sector, inFlight: f[8]}
}

// Sync writes out everything that the filesystem has cached.
func (d *Disk) Sync() error {
	dir, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd()))), dir.Close())
}

// Settle syncs, and waits for the device to fall quiet: discards go on after a sync.
func (d *Disk) Settle(ctx context.Context) error {
	const trickle = 256 << 10
	if err := d.Sync(); err != nil {
		return err
	}
	moved := int64(-trickle)
	return Await(ctx, "the disk to fall quiet", 100*time.Millisecond, time.Minute, func() bool {
		t, before := d.Traffic(), moved
		moved = t.Read + t.Written + t.Discarded
		return t.inFlight == 0 && moved-before < trickle
	})
}

// Evict drops the synced pages of every file under root from the page cache.
func Evict(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = evictFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // A running broker replaces files.
			return nil
		}
		return err
	})
}

func evictFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("fadvise", unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)), f.Close())
}
