// Package format holds what the engine's files have in common: a magic and a
// version at the front, big-endian fields, and CRC-32C checksums.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the format that this program writes, and the newest that it reads.
const Version = 1

// HeaderSize is the length of a magic and a version.
const HeaderSize = 12

// A Magic is the eight bytes that say what kind of file follows.
type Magic string

// ErrDamaged marks bytes that are not what was written.
var ErrDamaged = errors.New("damaged")

// ErrNewer marks a file of a format version that this program does not know.
var ErrNewer = errors.New("run a newer Millrace")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues the CRC-32C seed over p.
func Checksum(seed uint32, p []byte) uint32 { return crc32.Update(seed, castagnoli, p) }

// Header returns the first bytes of a file of this kind.
func (m Magic) Header() []byte { return binary.BigEndian.AppendUint32([]byte(m), Version) }

// Check reports whether file starts with a header that this program can read.
func (m Magic) Check(file []byte) error {
	if len(file) < HeaderSize || Magic(file[:len(m)]) != m {
		return fmt.Errorf("%w: it does not start with %q", ErrDamaged, m)
	}
	if v := binary.BigEndian.Uint32(file[len(m):]); v != Version {
		return fmt.Errorf("in format version %d, and this program reads version %d: %w", v, Version, ErrNewer)
	}
	return nil
}

// Seal ends a file that is written whole with the checksum of all before it.
func Seal(file []byte) []byte { return binary.BigEndian.AppendUint32(file, Checksum(0, file)) }

// Unseal checks a file made by Header and Seal, and returns what lies between.
func (m Magic) Unseal(file []byte) (*Reader, error) {
	end := len(file) - 4
	if end < HeaderSize || Checksum(0, file[:end]) != binary.BigEndian.Uint32(file[end:]) {
		return nil, fmt.Errorf("%w: bad checksum", ErrDamaged)
	}
	if err := m.Check(file); err != nil {
		return nil, err
	}
	return NewReader(file[HeaderSize:end]), nil
}
