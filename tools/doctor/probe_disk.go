package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

const (
	syncSamples = 50
	syncBudget  = time.Second
)

// A disk is the facts about one data directory.
type disk struct {
	dir string
	// probed is dir, or the closest directory above it if it does not exist yet.
	probed string
	err    error // Why nothing more is known.

	mode     fs.FileMode
	unusable error // Why a node could not write there.
	mount    mount
	device   device

	free, total, needed int64
	freeInodes, inodes  uint64
	formatted           bool

	tried             bool // Unless a file could be made, the rest is unknown.
	fallocate, direct error
	syncs             []time.Duration // Sorted.
	syncErr           error
}

func probeDisk(ctx context.Context, dir string) disk {
	d := disk{dir: dir, probed: dir}
	info, err := os.Stat(dir)
	for ; errors.Is(err, fs.ErrNotExist); info, err = os.Stat(d.probed) {
		d.probed = filepath.Dir(d.probed)
	}
	if err == nil && !info.IsDir() {
		err = &fs.PathError{Op: "use", Path: d.probed, Err: unix.ENOTDIR}
	}
	if d.err = err; err != nil {
		return d
	}
	d.mode = info.Mode()
	if d.err = d.probeFilesystem(); d.err != nil {
		return d
	}
	if d.probed == dir {
		d.probeContents()
	}
	d.probeWrites(ctx)
	return d
}

func (d *disk) probeFilesystem() error {
	var space unix.Statfs_t
	var stat unix.Stat_t
	resolved, err := filepath.EvalSymlinks(d.probed)
	if err := errors.Join(err, unix.Statfs(d.probed, &space), unix.Stat(d.probed, &stat)); err != nil {
		return err
	}
	d.free, d.total = int64(space.Bavail)*space.Frsize, int64(space.Blocks)*space.Frsize
	d.freeInodes, d.inodes = space.Ffree, space.Files
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // Without it the filesystem is unknown, and reported so.
	d.mount, d.device = findMount(string(mounts), resolved), findDevice("/sys", stat.Dev)
	return nil
}

// probeContents looks for what another user has left, such as root after a repair.
func (d *disk) probeContents() {
	for _, name := range []string{"identity", "lock", "reserve", "metadata", "journals", "checkpoints", "logs"} {
		root := filepath.Join(d.dir, name)
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error { // Its error is in d.unusable.
			if err == nil {
				d.formatted, err = true, unix.Access(path, unix.R_OK|unix.W_OK)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				d.unusable = &fs.PathError{Op: "access", Path: path, Err: err}
				return fs.SkipAll
			}
			return nil
		})
	}
}

// probeWrites uses a file that has lost its name before it is written, so none is left behind.
func (d *disk) probeWrites(ctx context.Context) {
	f, err := os.CreateTemp(d.probed, ".millrace-doctor-")
	if err != nil {
		d.unusable = err
		return
	}
	defer func() { _ = f.Close() }()
	if err := os.Remove(f.Name()); err != nil {
		d.unusable = err
		return
	}
	fd := int(f.Fd())
	d.tried = true
	d.fallocate = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, syncSamples*netio.BlockSize)
	blocks, err := unix.Mmap(-1, 0, syncSamples*netio.BlockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE) // Aligned.
	if d.syncErr = err; err != nil {
		return
	}
	defer func() { _ = unix.Munmap(blocks) }()
	_, _ = rand.Read(blocks) // Some devices skip zeros.
	if _, d.direct = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_DIRECT); d.direct == nil {
		if d.direct = writeDurably(fd, blocks[:netio.BlockSize], 0); d.direct != nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // If this fails, so does the next write.
		}
	}
	d.syncs, d.syncErr = timeSyncs(ctx, fd, blocks)
}

// timeSyncs writes as the journal does: a block at a time, over bytes that were written before.
func timeSyncs(ctx context.Context, fd int, blocks []byte) (times []time.Duration, _ error) {
	if err := writeDurably(fd, blocks, 0); err != nil {
		return nil, err
	}
	began := time.Now()
	for pos := 0; pos < len(blocks) && (pos == 0 || time.Since(began) < syncBudget && ctx.Err() == nil); pos += netio.BlockSize {
		start := time.Now()
		if err := writeDurably(fd, blocks[pos:pos+netio.BlockSize], int64(pos)); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times, nil
}

func writeDurably(fd int, data []byte, pos int64) error {
	for {
		if _, err := unix.Pwritev2(fd, [][]byte{data}, pos, unix.RWF_DSYNC); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
