package engine

import (
	"errors"

	"millrace/engine/batch"
	"millrace/netio"
)

// A history is consecutive segments, for a job that must work out their transactions afresh.
type history []scanner

// history is the written part of the segments that hold offsets in [from, below).
func (l *Log) history(from, below Offset) (h history) {
	for _, s := range l.segmentsFrom(from) {
		if s.base >= below {
			break
		}
		h = append(h, s.writtenScanner(l.dir))
	}
	return h
}

// replay visits each control batch whole, and the header of every other, until visit returns false.
func (h history) replay(fsys netio.FS, visit func(batch.Batch) bool) error {
	for _, scan := range h {
		err := withFile(fsys, scan.path, 0, func(f netio.File) error {
			for scan.file = f; scan.pos < scan.size; scan.skip() {
				b, err := scan.header()
				if err == nil && b.Control() {
					b, err = scan.whole()
				}
				if err != nil {
					return err
				}
				if !visit(b) {
					return errEnough
				}
			}
			return nil
		})
		switch {
		case errors.Is(err, errEnough):
			return nil
		case err != nil:
			return confine(err)
		}
	}
	return nil
}
