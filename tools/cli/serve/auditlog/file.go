package auditlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// parts is the file itself, and the older ones that end in .1, .2 and .3.
const parts = 4

// A File appends whole lines to a path, and rotates it. A device or a pipe is only written.
// It stays open as long as the process lives.
type File struct {
	path     string
	partSize int64

	file *os.File
	info fs.FileInfo
}

// Open appends to path. All of its parts together stay within limit bytes.
func Open(path string, limit int64) (*File, error) {
	f := &File{path: path, partSize: limit / parts}
	return f, f.open()
}

func (f *File) open() error {
	// O_NONBLOCK refuses a pipe that nobody reads, which would hang the start.
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	info, err := os.Lstat(f.path) // So that /dev/stdout is no regular file, wherever it leads.
	if err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		err = file.Chmod(0o600)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if f.file != nil {
		_ = f.file.Close() // Every write was synced.
	}
	f.file, f.info = file, info
	return nil
}

// Write makes lines durable. After a failure the file ends with a whole line.
func (f *File) Write(lines []byte) (written int, err error) {
	if !f.info.Mode().IsRegular() {
		return f.file.Write(lines)
	}
	for written < len(lines) && err == nil {
		var n int
		n, err = f.writeSome(lines[written:])
		written += n
	}
	return written, err
}

// writeSome writes the lines that fit the current part, or else starts another.
func (f *File) writeSome(lines []byte) (int, error) {
	info, err := os.Lstat(f.path)
	if err != nil || !os.SameFile(info, f.info) { // Another program has moved it.
		return 0, f.open()
	}
	room := min(max(f.partSize-info.Size(), 0), int64(len(lines)))
	if fit := bytes.LastIndexByte(lines[:room], '\n') + 1; fit > 0 {
		lines = lines[:fit]
	} else if info.Size() > 0 {
		return 0, f.rotate()
	}
	if _, err := f.file.Write(lines); err != nil {
		return 0, errors.Join(err, f.file.Truncate(info.Size()))
	}
	return len(lines), f.file.Sync()
}

func (f *File) rotate() error {
	for i := parts - 1; i > 0; i-- {
		if err := os.Rename(f.part(i-1), f.part(i)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return f.open()
}

func (f *File) part(i int) string {
	if i == 0 {
		return f.path
	}
	return fmt.Sprintf("%s.%d", f.path, i)
}
