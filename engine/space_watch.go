package engine

import (
	"errors"
	"slices"
	"time"

	"millrace/netio"
)

// spacePoll is how often a store that is refusing batches looks for room.
const spacePoll = time.Second

// A spaceWatch notices when a full disk has room again, although no producer has tried it since.
type spaceWatch struct {
	store  *Store
	active bool
	timer  netio.Timer
}

// Full reports whether the disk refused the log's last batch, and has no room for it yet.
func (l *Log) Full() bool { return l.preparer.lacked > 0 && l.Err() == nil }

// Full reports whether any of the store's logs is.
func (s *Store) Full() bool { return s.space.active && slices.ContainsFunc(s.logs, (*Log).Full) }

func (l *Log) internal() bool { return l.store.cfg.Internal != nil && l.store.cfg.Internal(l.topic) }

func (w *spaceWatch) init(s *Store) { w.store, w.timer.Fire = s, w.look }

func (w *spaceWatch) begin() {
	if !w.active && !w.store.closing() {
		w.active = true
		w.store.loop.After(&w.timer, spacePoll)
	}
}

func (w *spaceWatch) look() {
	var spare int64
	var err error
	d := w.store.dir
	w.store.background(netio.Reclaim, func() { spare, err = d.probe() }, func() {
		w.active = false
		for _, l := range w.store.logs {
			if err == nil && l.Full() && l.preparer.lacked <= spare+d.reserve.allowance(l.internal()) {
				l.preparer.lacked, l.preparer.refusal = 0, nil
				l.changed()
			}
		}
		if slices.ContainsFunc(w.store.logs, (*Log).Full) {
			w.begin()
		} else if err == nil && spare >= int64(minStep) {
			d.noteFull(nil)
		}
	})
}

// probe is spare, but fails if no file can be made. It belongs in a job.
func (d *Dir) probe() (int64, error) {
	spare, err := d.spare()
	if err != nil || d.reserve.short.Load() {
		return spare, err
	}
	path := d.join(sparesName, "probe")
	return spare, errors.Join(d.touch(path), netio.RemoveFile(d.fs, path))
}
