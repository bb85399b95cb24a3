package journal

import (
	"errors"
	"fmt"

	"millrace/engine/format"
	"millrace/netio"
)

const magic format.Magic = "MILLJRNL"

// FirstWritten is how much of a journal Create writes. The rest is only allocated.
func FirstWritten(size int64) int64 { return int64(Cursor{Size: size}.MaxCommit()) }

// Create makes a journal file and syncs it, but not its name.
func Create(fsys netio.FS, path string, size int64) (err error) {
	f, err := fsys.Open(path+".tmp", netio.Create|netio.Direct)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := f.Truncate(size); err != nil {
		return err
	}
	if err := f.Allocate(0, size); err != nil {
		return err
	}
	first := make([]byte, FirstWritten(size))
	copy(first, magic.Header())
	if _, err := f.WriteAt(first, 0); err != nil {
		return err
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
	return checkHeader(f)
}

// CheckHeader reports whether a file, of any size, starts as a journal that this program can read.
func CheckHeader(fsys netio.FS, path string) error {
	f, err := fsys.Open(path, netio.Direct)
	if err != nil {
		return err
	}
	return errors.Join(checkHeader(f), f.Close())
}

func checkHeader(f netio.File) error {
	block := make([]byte, MinSize)[:netio.BlockSize]
	if _, err := f.ReadAt(block, 0); err != nil {
		return fmt.Errorf("unreadable: %w", err)
	}
	return magic.Check(block)
}
