package state

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// pageSize is the most that a page holds, unless it has a single entry.
const pageSize = 4096

// A page is a run of neighbouring keys, packed so that an entry costs about six
// bytes beyond its own and the garbage collector has nothing to trace.
//
// An entry is written at the end of data, and stays until the page is repacked:
//
//	| key length: uvarint | value length: uvarint | key | value |
type page struct {
	low    []byte // No key here is below it, and every key of the page before is.
	slots  []slot // One for each live entry, in key order.
	data   []byte
	live   int // How much of data the slots refer to.
	next   *page
	shared int // How many bytes low and next.low, and so all keys between them, begin with alike.
}

// A slot's hint settles most steps of a search without the cache miss of reading the key.
type slot struct {
	start uint16 // In data.
	hint  uint16 // The key's two bytes after the shared ones, padded with zeros.
}

func (p *page) hint(key []byte) uint16 {
	var two [2]byte
	copy(two[:], key[p.shared:])
	return binary.BigEndian.Uint16(two[:])
}

// link makes next the following page. All of p's keys are below it.
func (p *page) link(next *page) {
	shared := 0
	for next != nil && shared < len(p.low) && p.low[shared] == next.low[shared] {
		shared++
	}
	p.next = next
	if shared == p.shared {
		return
	}
	p.shared = shared
	for i := range p.slots {
		key, _ := p.entry(i)
		p.slots[i].hint = p.hint(key)
	}
}

// uvarintLen is how many bytes binary.AppendUvarint takes for n.
func uvarintLen(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

func entrySize(key, value []byte) int {
	return uvarintLen(len(key)) + uvarintLen(len(value)) + len(key) + len(value)
}

func (p *page) entry(i int) (key, value []byte) {
	b := p.data[p.slots[i].start:]
	keyLen, valueLen, header := uint64(b[0]), uint64(b[1]), 2
	if keyLen|valueLen >= 0x80 {
		var n int
		keyLen, n = binary.Uvarint(b)
		valueLen, header = binary.Uvarint(b[n:])
		header += n
	}
	b = b[header:]
	return b[:keyLen:keyLen], b[keyLen:][:valueLen:valueLen]
}

// search returns the index of the first key that is not below key.
func (p *page) search(key []byte) (i int, found bool) {
	lo, hi, hint := 0, len(p.slots), p.hint(key)
	for lo < hi {
		mid := int(uint(lo+hi) >> 1)
		order := int(p.slots[mid].hint) - int(hint)
		if order == 0 {
			k, _ := p.entry(mid)
			order = bytes.Compare(k, key)
		}
		switch {
		case order == 0:
			return mid, true
		case order < 0:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return lo, false
}

// fits reports whether insert may add size bytes.
func (p *page) fits(size int) bool { return p.live == 0 || p.live+size <= pageSize }

func (p *page) insert(i int, key, value []byte) {
	size := entrySize(key, value)
	if len(p.data)+size > min(cap(p.data), pageSize) {
		p.repack(size)
	}
	p.slots = slices.Insert(p.slots, i, slot{uint16(len(p.data)), p.hint(key)})
	p.data = binary.AppendUvarint(p.data, uint64(len(key)))
	p.data = binary.AppendUvarint(p.data, uint64(len(value)))
	p.data = append(append(p.data, key...), value...)
	p.live += size
}

func (p *page) remove(i int) {
	p.live -= entrySize(p.entry(i))
	p.slots = slices.Delete(p.slots, i, i+1)
}

// repack leaves dead entries behind, and makes room for at least extra bytes.
func (p *page) repack(extra int) {
	need := p.live + extra
	data := slices.Grow([]byte(nil), max(need, min(need+need/2, pageSize)))
	for i, s := range p.slots {
		size := entrySize(p.entry(i))
		p.slots[i].start = uint16(len(data))
		data = append(data, p.data[s.start:][:size]...)
	}
	p.data = data
}

// moveTo moves the entries from first on to the end of dst, which must fit them.
func (p *page) moveTo(dst *page, first int) {
	size := 0
	for i := first; i < len(p.slots); i++ {
		size += entrySize(p.entry(i))
	}
	dst.repack(size)
	dst.slots = slices.Grow(dst.slots, len(p.slots)-first)
	for i := first; i < len(p.slots); i++ {
		key, value := p.entry(i)
		dst.insert(len(dst.slots), key, value)
	}
	p.slots, p.live = p.slots[:first], p.live-size
}
