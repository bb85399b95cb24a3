package window

import (
	"bytes"
	"encoding/binary"

	"millrace/streams/internal/state"
)

// A timeline takes the rows of a table as time passes them. Their keys begin alike:
//
//	| table | time | ...
//
// It knows where the next row is, so it scans only when that row is due, and never over rows already taken.
type timeline struct {
	next  []byte // No row that is still to be taken has a lower key.
	spare []byte
}

// headSize is the length of a timeline's table and time.
const headSize = 1 + 8

func newTimeline(table byte) timeline { return timeline{next: appendTime([]byte{table}, 0)} }

func timeOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[1:]) }

// note must be told of each row that is added.
func (l *timeline) note(key []byte) {
	if l.passed(key) {
		l.next = append(l.next[:0], key...)
	}
}

func (l *timeline) passed(key []byte) bool { return bytes.Compare(key, l.next) < 0 }

// due reports whether a row may be earlier than before.
func (l *timeline) due(before int64) bool { return before > 0 && timeOf(l.next) < uint64(before) }

// take fills p with the next rows that are earlier than before.
func (l *timeline) take(store *state.Store, before int64, p *page) error {
	p.reset()
	table, damaged := l.next[0], false
	next := appendTime(append(l.spare[:0], table), -1) // As unsigned, later than any row.
	err := store.Scan(l.next, []byte{table + 1}, func(key, value []byte) bool {
		if damaged = len(key) < headSize; damaged {
			return false
		}
		if p.full() || timeOf(key) >= uint64(before) {
			next = append(next[:0], key...)
			return false
		}
		p.add(key, value)
		return true
	})
	if damaged {
		return errDamaged
	}
	l.next, l.spare = next, l.next
	return err
}
