package engine

import (
	"errors"
	"io/fs"
	"sync/atomic"

	"millrace/engine/format"
	"millrace/netio"
)

const reserveMagic format.Magic = "MILLRSRV"

// A reserve is a file that holds disk space for the day the disk is full.
// Deleting a topic takes a metadata record and a checkpoint, and so takes space
// before it frees any. All of this file's functions block, and belong in jobs.
type reserve struct {
	bytes int64
	held  atomic.Bool
	// checkpoints is the size of the directory's checkpoint files, each of which is
	// replaced by writing a second copy.
	checkpoints atomic.Int64
	full        atomic.Bool // Batches are being refused; kept only to log the changes.
}

// grant decides how much a segment may allocate: at least need, at most want.
func (d *Dir) grant(need, want int64) (int64, error) {
	spare, err := d.spare()
	if err != nil {
		return 0, err
	}
	full := spare < need
	if d.reserve.full.Swap(full) != full {
		d.logFull(full)
	}
	if full {
		return 0, ErrFull
	}
	// As space runs out, no one log takes much that it may never use.
	return max(need, min(want, spare/16)), nil
}

func (d *Dir) logFull(full bool) {
	if full {
		d.logger.Warn("disk full: refusing produces until retention or a deletion frees space", "dir", d.path)
	} else {
		d.logger.Info("disk has space again", "dir", d.path)
	}
}

// spare is the space that segments may take. They get none until the reserve is
// held, and leave a margin so that ordinary checkpoints do not need it.
func (d *Dir) spare() (int64, error) {
	free, _, err := d.fs.Space(d.path)
	if err != nil {
		return 0, err
	}
	free -= d.reserve.bytes/2 + d.reserve.checkpoints.Load()
	if d.reserve.held.Load() {
		return free, nil
	}
	if free < d.reserve.bytes {
		return 0, nil
	}
	return free - d.reserve.bytes, d.holdReserve(netio.Create)
}

// resumeReserve takes up the last run's reserve, which costs no more space, or
// makes one if there is room.
func (d *Dir) resumeReserve() error {
	err := d.holdReserve(0)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = d.spare()
	}
	if isShortage(err) {
		return nil
	}
	return err
}

func (d *Dir) holdReserve(mode netio.OpenMode) error {
	err := withFile(d.fs, d.join(reserveName), mode, func(f netio.File) error {
		if _, err := f.WriteAt(reserveMagic.Header(), 0); err != nil {
			return err
		}
		return f.Allocate(0, max(d.reserve.bytes, format.HeaderSize))
	})
	d.reserve.held.Store(err == nil)
	return err
}

// releaseReserve syncs the directory because ext4 reuses blocks only once their
// release is committed.
func (d *Dir) releaseReserve() error {
	d.reserve.held.Store(false)
	return errors.Join(netio.RemoveFile(d.fs, d.join(reserveName)), d.fs.SyncDir(d.path))
}

// withRoom runs write, and once more with the reserve's space if the disk is full.
func (d *Dir) withRoom(write func() error) error {
	if err := write(); !isFull(err) {
		return err
	}
	if err := d.releaseReserve(); err != nil {
		return err
	}
	return write()
}
