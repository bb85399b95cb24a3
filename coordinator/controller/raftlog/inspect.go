package raftlog

import (
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3"

	"millrace/coordinator/metadata"
)

// unmarkedBytes is how far past its durable end Inspect reads a file. Only the last write can
// be there, so the rest of a longer file is garbage.
const unmarkedBytes = 64 << 20

// An Inspected is as much of a log as can be read.
type Inspected struct {
	Identity
	Storage *raft.MemoryStorage
	// Sound is the file up to the end of its last good frame, and Torn the length of an
	// unfinished write after it.
	Sound []byte
	Torn  int64
	// Damage is why a start would refuse the file, or nil.
	Damage error
}

// Inspect reads a log as a start would, but keeps what comes before any damage.
func Inspect(file io.ReaderAt, size int64) (*Inspected, error) {
	c := &contents{Storage: raft.NewMemoryStorage(), end: firstFrame}
	data, err := readFirst(file, min(size, firstFrame))
	if err != nil {
		return nil, err
	}
	damage := c.parseHeader(data)
	if damage == nil {
		marks := c.parseMarks(data)
		if data, err = readFirst(file, min(size, c.marked+unmarkedBytes)); err != nil {
			return nil, err
		}
		damage = errors.Join(marks, c.parseFrames(data))
	}
	if errors.Is(damage, metadata.ErrNewer) {
		return nil, Unreadable(damage)
	}
	in := &Inspected{Identity: c.Identity, Storage: c.Storage, Damage: damage}
	if damage == nil {
		in.Sound, in.Torn = data[:c.end], size-c.end
	}
	return in, nil
}

func readFirst(file io.ReaderAt, n int64) ([]byte, error) {
	data := make([]byte, n)
	if got, err := file.ReadAt(data, 0); got < len(data) {
		return nil, fmt.Errorf("cannot read the metadata log: %w", err)
	}
	return data, nil
}

// Restore writes a log that was found sound, and leaves it closed.
func (f *File) Restore(sound []byte) error { return f.write(sound) }
