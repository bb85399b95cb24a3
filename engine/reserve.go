package engine

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"

	"millrace/engine/format"
	"millrace/netio"
)

const (
	reserveMagic format.Magic = "MILLRSRV"
	// sparesName is a directory of empty files, which are to inodes what the reserve is to blocks.
	sparesName = "spares"
)

// A reserve is a file that holds disk space for the day the disk is full.
// Deleting a topic takes a metadata record and a checkpoint, and so takes space
// before it frees any. All of this file's functions block, and belong in jobs.
type reserve struct {
	bytes int64
	has   atomic.Int64 // Of those bytes.
	short atomic.Bool  // It lacks some bytes or spares.
	lent  atomic.Bool  // It has been released, and what is left of it is there for anyone to take.
	// borrowers counts the writes that it has been released for, and that have yet to end.
	borrowers atomic.Int32
	// checkpoints is the size of the directory's checkpoint files, each of which is
	// replaced by writing a second copy.
	checkpoints atomic.Int64
	full        atomic.Bool // Batches are being refused; kept only to log the changes.
	cramped     bool        // The start could not make journals of their full size.
}

// allowance is how far the broker's own topics may go into the margin. So groups go on
// joining and committing, and with that reading, after producers have been stopped.
func (r *reserve) allowance(internal bool) int64 {
	if !internal || r.short.Load() {
		return 0
	}
	return r.bytes * 3 / 8
}

// grant decides how much a segment may allocate: at least need, at most want.
func (d *Dir) grant(need, want int64, internal bool) (int64, error) {
	spare, err := d.spare()
	if err != nil {
		return 0, err
	}
	if spare += d.reserve.allowance(internal); spare < need {
		return 0, ErrFull
	}
	// As space runs out, no one log takes much that it may never use.
	return max(need, min(want, spare/16)), nil
}

// noteFull takes nil for a disk that has room.
func (d *Dir) noteFull(cause error) {
	switch full := cause != nil; {
	case d.reserve.full.Swap(full) == full:
	case full:
		d.logger.Warn("disk full: refusing produces until retention or a deletion frees space or inodes", "dir", d.path, "cause", cause)
	default:
		d.logger.Info("disk has space again", "dir", d.path)
	}
}

// spare is the space that segments may take. They get none until the reserve is
// whole, and leave a margin so that ordinary checkpoints do not need it.
func (d *Dir) spare() (int64, error) {
	r := &d.reserve
	free, _, err := d.fs.Space(d.path)
	if err != nil {
		return 0, err
	}
	free -= r.bytes/2 + r.checkpoints.Load()
	if !r.short.Load() {
		return free, nil
	}
	if free -= r.bytes - r.has.Load(); free < 0 || r.borrowers.Load() > 0 {
		return 0, nil
	}
	return free, d.holdReserve(netio.Create)
}

// resumeReserve takes up the last run's reserve, which costs no more space, or
// makes one if there is room.
func (d *Dir) resumeReserve() error {
	d.reserve.short.Store(true)
	if d.reserve.lent.Load() {
		return nil // The start has borrowed it, and withRoom takes it back.
	}
	err := d.holdReserve(0)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = d.spare()
	}
	if isShortage(err) {
		return nil
	}
	return err
}

// holdReserve keeps what it could get, even if it fails.
func (d *Dir) holdReserve(mode netio.OpenMode) error {
	d.reserve.lent.Store(false)
	err := withFile(d.fs, d.join(reserveName), mode, d.fillReserve)
	if err == nil || isFull(err) {
		err = errors.Join(err, d.holdSpares())
	}
	d.reserve.short.Store(err != nil || d.reserve.lent.Load())
	return err
}

// fillReserve asks for less and less, until the file has all of its bytes or the disk has none.
func (d *Dir) fillReserve(f netio.File) error {
	if _, err := f.WriteAt(reserveMagic.Header(), 0); err != nil {
		return err
	}
	for has, step := int64(0), d.reserve.bytes; has < d.reserve.bytes; {
		switch err := f.Allocate(has, step); {
		case err == nil:
			has += step
			step = min(step, d.reserve.bytes-has)
			d.reserve.has.Store(has)
		case isFull(err) && step > netio.BlockSize:
			step /= 2
		default:
			return err
		}
	}
	return nil
}

// holdSpares keeps enough for a start, which makes a journal and a checkpoint for each shard.
func (d *Dir) holdSpares() error {
	if err := d.fs.Mkdir(d.join(sparesName)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	held, err := d.fs.List(d.join(sparesName))
	for i := 0; i < 2*len(d.stores)+4 && err == nil; i++ {
		if name := strconv.Itoa(i); !slices.Contains(held, name) {
			err = d.touch(d.join(sparesName, name))
		}
	}
	return err
}

func (d *Dir) touch(path string) error {
	return withFile(d.fs, path, netio.Create, func(netio.File) error { return nil })
}

// releaseReserve syncs the directory because ext4 reuses blocks only once their
// release is committed.
func (d *Dir) releaseReserve() error {
	d.reserve.lent.Store(true)
	d.reserve.short.Store(true)
	d.reserve.has.Store(0)
	spares, err := d.fs.List(d.join(sparesName))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, name := range spares {
		err = errors.Join(err, netio.RemoveFile(d.fs, d.join(sparesName, name)))
	}
	return errors.Join(err, netio.RemoveFile(d.fs, d.join(reserveName)), d.fs.SyncDir(d.path))
}

// withRoom runs write, and once more with the reserve's space if the disk is full. Then it takes
// back what is left, or another program that is filling the disk would leave none for a deletion.
func (d *Dir) withRoom(write func() error) error {
	r, err := &d.reserve, write()
	if isFull(err) {
		r.borrowers.Add(1)
		if err = d.releaseReserve(); err == nil {
			err = write()
		}
		r.borrowers.Add(-1)
	}
	if err == nil && r.lent.Load() && r.borrowers.Load() == 0 {
		_ = d.holdReserve(netio.Create) // It stays short, and spare tries again.
	}
	return err
}
