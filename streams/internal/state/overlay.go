package state

import (
	"encoding/binary"
	"unsafe"
)

const (
	minChunk = 512
	maxChunk = 32 << 10
	// changeOverhead is about what a dirty key costs in changes and positions.
	changeOverhead = 96
)

// An overlay is the writes of one transaction, one Change for each key.
type overlay struct {
	changes   []Change       // In the order of their first writes.
	positions map[string]int // In changes. The strings are the changes' own keys.
	bytes     int

	// Keys and values are cut from chunks. A chunk is never reused, since a
	// producer may still hold the records of an aborted transaction.
	chunk []byte

	// Only scans need order, so they make it: sorted has the positions of changes[:ordered].
	sorted  *tree
	ordered int
}

func (o *overlay) find(key []byte) *Change {
	if i, ok := o.positions[string(key)]; ok {
		return &o.changes[i]
	}
	return nil
}

// touch returns the key's change, adding a deletion if it has none.
func (o *overlay) touch(key []byte) *Change {
	if c := o.find(key); c != nil {
		return c
	}
	if o.positions == nil {
		o.positions = map[string]int{}
	}
	key = append(o.alloc(len(key)), key...)
	o.positions[unsafe.String(unsafe.SliceData(key), len(key))] = len(o.changes)
	o.changes = append(o.changes, Change{Key: key})
	o.bytes += changeOverhead
	return &o.changes[len(o.changes)-1]
}

func (o *overlay) put(key, value []byte) {
	c := o.touch(key)
	if c.Value == nil || cap(c.Value) < len(value) {
		// Doubling keeps what a growing value leaves behind smaller than the value.
		c.Value = o.alloc(max(len(value), 2*cap(c.Value)))
	}
	c.Value = append(c.Value[:0], value...)
}

// alloc returns an empty slice, never nil, with room for n bytes.
func (o *overlay) alloc(n int) []byte {
	o.bytes += n
	if n > maxChunk/8 {
		return make([]byte, 0, n)
	}
	if len(o.chunk) <= n {
		o.chunk = make([]byte, min(max(o.bytes, minChunk), maxChunk))
	}
	b := o.chunk[:0:n]
	o.chunk = o.chunk[n:]
	return b
}

// sort brings sorted up to date, which spoils its cursors.
func (o *overlay) sort() {
	if o.sorted == nil {
		o.sorted = newTree()
	}
	var position [4]byte
	for ; o.ordered < len(o.changes); o.ordered++ {
		key := o.changes[o.ordered].Key
		binary.LittleEndian.PutUint32(position[:], uint32(o.ordered))
		o.sorted.put(key, position[:])
		o.bytes += entrySize(key, position[:])
	}
}

// at returns the change at a valid cursor of sorted.
func (o *overlay) at(c cursor) Change {
	_, position := c.entry()
	return o.changes[binary.LittleEndian.Uint32(position)]
}

// reset empties the overlay. It keeps its tables for the next transaction, unless this one left them mostly unused.
func (o *overlay) reset() {
	if len(o.changes) < cap(o.changes)/8 {
		*o = overlay{}
		return
	}
	clear(o.changes)
	clear(o.positions)
	*o = overlay{changes: o.changes[:0], positions: o.positions, chunk: o.chunk}
}
