package engine

import (
	"errors"

	"millrace/engine/batch"
	"millrace/netio"
)

// walkStep is about how much one step of a walk reads.
const walkStep = 256 << 10

// A walk reads the batches of some sealed segments, a step at a time, in jobs. It holds
// no file between steps, so it can be dropped at any of them. Of a segment it reads only
// the fields that sealing has fixed.
type walk struct {
	fs       netio.FS
	dir      string
	segments []*segment // Those that remain.
	tired    func() bool

	at   *segment
	scan scanner
}

func (w *walk) done() bool { return len(w.segments) == 0 }

// step visits the next batches, each checked against its CRC, and returns their size.
// If visit returns false, the walk is done.
func (w *walk) step(visit func(batch.Batch) bool) (read int, err error) {
	s, scan := w.segments[0], &w.scan
	if w.at != s {
		w.at, *scan = s, s.scanner(w.dir)
	}
	from := scan.pos
	err = withFile(w.fs, scan.path, 0, func(f netio.File) error {
		scan.file, scan.buf, scan.bufPos = f, scan.buf[:0], 0
		for ; scan.pos < min(scan.size, from+walkStep) && !w.tired(); scan.skip() {
			b, err := scan.checked()
			if err != nil {
				return err
			}
			if !visit(b) {
				return errEnough
			}
		}
		return nil
	})
	return int(scan.pos - from), w.endStep(err)
}

var errEnough = errors.New("the visitor has seen enough")

func (w *walk) endStep(err error) error {
	switch scan := &w.scan; {
	case errors.Is(err, errEnough):
		w.segments = nil
	case err != nil:
		return confine(err)
	case scan.pos < scan.size:
	case scan.next != scan.limit:
		return scan.damage("batch out of sequence")
	default:
		w.segments = w.segments[1:]
	}
	return nil
}
