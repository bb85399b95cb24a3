package ondisk

import (
	"bytes"
	"errors"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"millrace/streams/internal/state"
)

// The disk fills at each write in turn: of the log, a table, the manifest and the rest.
func TestAFullDiskIsAnErrorAndSpoilsNothing(t *testing.T) {
	for room, filled := int64(0), true; filled; room++ {
		files := vfs.NewMem()
		var writes atomic.Int64
		err := useDatabase(t, errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && writes.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		})), files, func(db *database) error { return writeAndCompact(t, db) })
		filled = writes.Load() > room
		if err != nil && !errors.Is(err, syscall.ENOSPC) || room == 0 && err == nil || !filled && err != nil {
			t.Fatalf("with room for %d of %d writes: %v", room, writes.Load(), err)
		}
		must(t, useDatabase(t, files, files, func(db *database) error {
			b := store(t, db, "stock")
			at := b.Checkpoint().Offset
			value, _, err := b.Get(nil, []byte("key"))
			if !bytes.Equal(value, filling(at)) || !filled && at != fillings {
				t.Errorf("with room for %d writes, %d bytes are left at offset %d", room, len(value), at)
			}
			return err
		}))
	}
}

const fillings = 3

func filling(offset int64) []byte { return bytes.Repeat([]byte{byte(offset)}, int(offset)*40<<10) }

func useDatabase(t *testing.T, files, locks vfs.FS, use func(*database) error) error {
	lock, err := pebble.LockDirectory("", locks)
	must(t, err)
	db, err := openDatabase(files, "", lock)
	if err != nil {
		must(t, lock.Close())
		return err
	}
	return errors.Join(use(db), db.Close())
}

func writeAndCompact(t *testing.T, db *database) error {
	b := store(t, db, "stock")
	for offset := int64(1); offset <= fillings; offset++ {
		if err := b.Apply([]state.Change{{Key: []byte("key"), Value: filling(offset)}}, state.Checkpoint{Offset: offset}); err != nil {
			return err
		}
		must(t, db.pebble.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
		if value, _, err := b.Get(nil, []byte("key")); !bytes.Equal(value, filling(offset)) {
			t.Fatalf("at offset %d a query got %d bytes, %v", offset, len(value), err)
		}
	}
	return nil
}
