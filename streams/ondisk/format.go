package ondisk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"millrace/streams/internal/state"
)

// An instance has one database, whose keys are
//
//	| name length: uvarint | store name | partition: uint32 | 0 |        the checkpoint
//	| name length: uvarint | store name | partition: uint32 | 1 | key |  an entry
//
// and a checkpoint's value, big-endian as well, is
//
//	| topic id: 16 bytes | offset: int64 | seconds since 1970: int64 | nanoseconds: uint32 |
//
// The version is in a file of its own, so that it is known before Pebble changes anything.
const (
	formatVersion = 1
	formatFile    = "FORMAT"
	formatLine    = "millrace streams state %d\n"

	checkpointSize = 16 + 8 + 8 + 4
)

// A keyspace is the keys of one partition of a store. The three are in ascending order.
type keyspace struct {
	checkpoint []byte
	prefix     []byte // Of every entry.
	end        []byte
}

func newKeyspace(store string, partition int32) keyspace {
	name := binary.AppendUvarint(nil, uint64(len(store)))
	name = binary.BigEndian.AppendUint32(append(name, store...), uint32(partition))
	tagged := func(tag byte) []byte { return slices.Concat(name, []byte{tag}) }
	return keyspace{checkpoint: tagged(0), prefix: tagged(1), end: tagged(2)}
}

func (k keyspace) appendKey(dst, key []byte) []byte {
	return append(append(slices.Grow(dst, len(k.prefix)+len(key)), k.prefix...), key...)
}

func encodeCheckpoint(c state.Checkpoint) []byte {
	b := append(make([]byte, 0, checkpointSize), c.TopicID[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(c.Offset))
	b = binary.BigEndian.AppendUint64(b, uint64(c.Time.Unix()))
	return binary.BigEndian.AppendUint32(b, uint32(c.Time.Nanosecond()))
}

func decodeCheckpoint(b []byte) (state.Checkpoint, error) {
	if len(b) != checkpointSize {
		return state.Checkpoint{}, fmt.Errorf("its checkpoint has %d bytes instead of %d", len(b), checkpointSize)
	}
	return state.Checkpoint{
		TopicID: [16]byte(b),
		Offset:  int64(binary.BigEndian.Uint64(b[16:])),
		Time:    time.Unix(int64(binary.BigEndian.Uint64(b[24:])), int64(binary.BigEndian.Uint32(b[32:]))).UTC(),
	}, nil
}

// settleFormat checks a directory's version, or marks a new one.
func settleFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	line, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeFormat(path)
	} else if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(line), formatLine, &version); err != nil || version < 1 {
		return fmt.Errorf("the file %s names no format; %s", formatFile, remedy)
	}
	if version > formatVersion {
		return fmt.Errorf("it has format %d, and this program reads up to %d; run the newer program, or %s", version, formatVersion, remedy)
	}
	return nil
}

// writeFormat leaves the whole file or none. Pebble syncs the directory as it opens.
func writeFormat(path string) error {
	f, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, formatLine, formatVersion)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
