package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/bits"
)

// A slot is a key's digest, and one more than the distance of its latest offset from
// the map's first. Zero there means that the slot is free.
const (
	digestSize = 16
	slotSize   = digestSize + 4
)

// A keyMap remembers the latest offset of as many keys as fit its memory, however
// long they are. Two keys with one digest would cost a record, so the digest is a
// cryptographic one, with a salt that no client knows.
type keyMap struct {
	slots []byte
	first Offset
	room  int    // For new keys.
	input []byte // The salt, and then the key in hand.
}

const saltSize = 8

// keyMapSize is the memory for a map of so many keys, or as much as a budget allows.
func keyMapSize(keys int64, budget int) int {
	slots := min(int64(budget/slotSize), min(keys, math.MaxUint32)*4/3+2)
	return int(max(slots, 2)) * slotSize
}

// newKeyMap takes zeroed memory, for offsets from first on. It leaves a quarter of
// the slots free, so that probes stay short.
func newKeyMap(memory []byte, first Offset, salt int64) keyMap {
	return keyMap{slots: memory, first: first, room: len(memory) / slotSize * 3 / 4, input: binary.BigEndian.AppendUint64(nil, uint64(salt))}
}

// put notes a key's offset, which is higher than any before. It reports false if the
// map is full.
func (m *keyMap) put(key []byte, offset Offset) bool {
	slot, digest := m.find(key)
	isNew := distance(slot) == 0
	if isNew && m.room == 0 || offset-m.first >= math.MaxUint32 {
		return false
	}
	if isNew {
		m.room--
		copy(slot, digest[:])
	}
	binary.LittleEndian.PutUint32(slot[digestSize:], uint32(offset-m.first+1))
	return true
}

// hasLater reports whether a key was put with an offset above the given one.
func (m *keyMap) hasLater(key []byte, offset Offset) bool {
	slot, _ := m.find(key)
	return distance(slot) > 0 && m.first+Offset(distance(slot))-1 > offset
}

// find returns the key's slot, or the free one that it would get.
func (m *keyMap) find(key []byte) (slot []byte, digest [digestSize]byte) {
	m.input = append(m.input[:saltSize], key...)
	sum := sha256.Sum256(m.input)
	digest = [digestSize]byte(sum[:])
	home, _ := bits.Mul64(binary.LittleEndian.Uint64(sum[digestSize:]), uint64(len(m.slots)/slotSize))
	for at := int(home) * slotSize; ; at += slotSize {
		if at == len(m.slots) {
			at = 0
		}
		if slot = m.slots[at:][:slotSize]; distance(slot) == 0 || [digestSize]byte(slot) == digest {
			return slot, digest
		}
	}
}

func distance(slot []byte) uint32 { return binary.LittleEndian.Uint32(slot[digestSize:]) }
