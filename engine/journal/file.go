package journal

import (
	"errors"
	"fmt"

	"millrace/engine/format"
	"millrace/netio"
)

const magic format.Magic = "MILLJRNL"

// Create writes a whole journal file and syncs it, but not its name. Real zeros
// are written: a commit into space that was merely allocated would have to wait
// for the filesystem's own journal.
func Create(fsys netio.FS, path string, size int64) (err error) {
	f, err := fsys.Open(path+".tmp", netio.Create|netio.Direct)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := f.Allocate(0, size); err != nil {
		return err
	}
	chunk := make([]byte, Cursor{Size: size}.MaxCommit())
	copy(chunk, magic.Header())
	for pos := int64(0); pos < size; pos += int64(len(chunk)) {
		if _, err := f.WriteAt(chunk[:min(int64(len(chunk)), size-pos)], pos); err != nil {
			return err
		}
		clear(chunk[:format.HeaderSize])
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return fsys.Rename(path+".tmp", path)
}

// Open opens a journal file of the given size for direct IO.
func Open(fsys netio.FS, path string, size int64) (netio.File, error) {
	f, err := fsys.Open(path, netio.Direct)
	if err != nil {
		return nil, err
	}
	if err := check(f, size); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is %w", path, err), f.Close())
	}
	return f, nil
}

func check(f netio.File, want int64) error {
	size, err := f.Size()
	if err != nil {
		return fmt.Errorf("unreadable: %w", err)
	}
	if size != want {
		return fmt.Errorf("%w: it has %d bytes of %d", format.ErrDamaged, size, want)
	}
	block := make([]byte, MinSize)[:netio.BlockSize]
	if _, err := f.ReadAt(block, 0); err != nil {
		return fmt.Errorf("unreadable: %w", err)
	}
	return magic.Check(block)
}
