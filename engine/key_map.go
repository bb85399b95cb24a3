package engine

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/dchest/siphash"
)

// An entry is a key's digest, and one more than the distance of its latest offset from
// the map's first. Zero there means that the entry is free. A slot is the memory
// for one entry, and a byte of the map's bits.
const (
	digestSize = 16
	entrySize  = digestSize + 4
	slotSize   = entrySize + 1
)

// A keyMap remembers the latest offset of as many keys as fit its memory, however
// long they are. Two keys with one digest would cost a record, so the digest is a
// cryptographic one, SipHash-128, keyed with a salt that no client knows.
//
// Nearly every visit to an entry misses the processor's caches, and that is most of what
// compaction costs. So puts wait in a queue, to take their misses together, and a record
// that was put is asked about by its offset alone.
type keyMap struct {
	entries []byte
	// superseded has a bit for each offset from first on, as far as it reaches.
	superseded []byte
	first      Offset
	salt       uint64
	room       int // For new keys, of which all in the queue may be.

	queue   [32]keyEntry
	queued  int
	fetched uint32 // Gives flush's early reads a use.
}

type keyEntry struct {
	digest   keyDigest
	distance uint32
}

type keyDigest struct{ low, high uint64 }

// keyMapSize is the memory for a map of so many keys, or as much as a budget allows.
func keyMapSize(keys int64, budget int) int {
	slots := min(int64(budget/slotSize), min(keys, math.MaxUint32)*4/3+2)
	return int(max(slots, 2)) * slotSize
}

// newKeyMap takes zeroed memory, for offsets from first on. It leaves a quarter of
// the entries free, so that probes stay short.
func newKeyMap(memory []byte, first Offset, salt int64) keyMap {
	slots := len(memory) / slotSize
	return keyMap{
		entries: memory[:slots*entrySize], superseded: memory[slots*entrySize:],
		first: first, salt: uint64(salt), room: slots * 3 / 4,
	}
}

// put notes a key's offset, which is higher than any before. It reports false if the
// map is full.
func (m *keyMap) put(key []byte, offset Offset) bool {
	if offset-m.first >= math.MaxUint32 {
		return false
	}
	if m.queued == min(len(m.queue), m.room) {
		m.flush()
	}
	e := keyEntry{m.digest(key), uint32(offset - m.first + 1)}
	if m.room == 0 {
		return m.store(e)
	}
	m.queue[m.queued] = e
	m.queued++
	return true
}

// flush stores the queue. No branch waits on its first reads, so they overlap.
func (m *keyMap) flush() {
	queue := m.queue[:m.queued]
	for _, e := range queue {
		at := m.home(e.digest)
		m.fetched += uint32(m.entries[at] + m.entries[min(at+cacheLine, len(m.entries)-1)])
	}
	for _, e := range queue {
		m.store(e)
	}
	m.queued = 0
}

const cacheLine = 64

// store reports whether there was room for e.
func (m *keyMap) store(e keyEntry) bool {
	entry := m.find(e.digest)
	switch earlier := distance(entry); {
	case earlier == 0 && m.room == 0:
		return false
	case earlier == 0:
		m.room--
		binary.LittleEndian.PutUint64(entry[:], e.digest.low)
		binary.LittleEndian.PutUint64(entry[8:], e.digest.high)
	case earlier < e.distance && m.hasBit(Offset(earlier-1)):
		m.superseded[(earlier-1)/8] |= 1 << ((earlier - 1) % 8)
	}
	binary.LittleEndian.PutUint32(entry[digestSize:], e.distance)
	return true
}

// hasLater reports whether a record's key was put with a higher offset. A record at or above
// first must have been put itself.
func (m *keyMap) hasLater(key []byte, offset Offset) bool {
	if m.queued > 0 {
		m.flush()
	}
	if i := offset - m.first; m.hasBit(i) {
		return m.superseded[i/8]>>(i%8)&1 != 0
	}
	latest := distance(m.find(m.digest(key)))
	return latest > 0 && m.first+Offset(latest)-1 > offset
}

func (m *keyMap) hasBit(i Offset) bool { return i >= 0 && i/8 < Offset(len(m.superseded)) }

func (m *keyMap) digest(key []byte) (d keyDigest) {
	d.low, d.high = siphash.Hash128(m.salt, 0, key)
	return d
}

// home is where the search for a digest starts.
func (m *keyMap) home(d keyDigest) int {
	i, _ := bits.Mul64(d.high, uint64(len(m.entries)/entrySize))
	return int(i) * entrySize
}

// find returns the digest's entry, or the free one that it would get.
func (m *keyMap) find(d keyDigest) *[entrySize]byte {
	for at := m.home(d); ; at += entrySize {
		if at == len(m.entries) {
			at = 0
		}
		entry := (*[entrySize]byte)(m.entries[at:])
		if distance(entry) == 0 || binary.LittleEndian.Uint64(entry[:]) == d.low && binary.LittleEndian.Uint64(entry[8:]) == d.high {
			return entry
		}
	}
}

func distance(entry *[entrySize]byte) uint32 { return binary.LittleEndian.Uint32(entry[digestSize:]) }
