package cli

import (
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A ledger ties offsets to places in the output, so that none is committed ahead
// of the bytes of the records before it.
type ledger struct {
	marks []mark // In the order of the output.
	// due holds the offsets that the output has reached, until they are committed.
	due map[int32]kgo.EpochOffset
}

// A mark says that a partition may resume at next once so many bytes are out.
type mark struct {
	bytes     int64
	partition int32
	next      kgo.EpochOffset
}

// reach makes due what the output's first bytes cover.
func (l *ledger) reach(bytes int64) {
	reached := 0
	for ; reached < len(l.marks) && l.marks[reached].bytes <= bytes; reached++ {
		l.due[l.marks[reached].partition] = l.marks[reached].next
	}
	l.marks = slices.Delete(l.marks, 0, reached)
}

// keep forgets the partitions that are not held.
func (l *ledger) keep(held map[int32]bool) {
	l.marks = slices.DeleteFunc(l.marks, func(m mark) bool { return !held[m.partition] })
	for partition := range l.due {
		if !held[partition] {
			delete(l.due, partition)
		}
	}
}

// A meter counts the bytes that were offered to a writer, and those that it took.
type meter struct {
	to             io.Writer
	offered, taken int64
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.to.Write(p)
	m.offered += int64(len(p))
	m.taken += int64(n)
	return n, err
}
