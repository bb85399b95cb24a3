package auditlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// parts is the file itself, and the older ones that end in .1, .2 and .3.
const parts = 4

// A File appends whole lines to a path, and rotates it. A device, a pipe, or where the
// process's own output goes, is only written. It stays open as long as the process lives.
type File struct {
	path     string
	partSize int64
	stream   bool

	file *os.File
	info fs.FileInfo
}

// Open appends to path, or to where that link leads. All of its parts together stay
// within limit bytes.
func Open(path string, limit int64) (f *File, err error) {
	f = &File{path: path, partSize: limit / parts}
	if err = f.open(); err == nil && !f.stream {
		f.path, err = filepath.EvalSymlinks(path)
	}
	return f, err
}

func (f *File) open() error {
	// O_NONBLOCK refuses a pipe that nobody reads, which would hang the start.
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	stream := err == nil && isStream(info)
	if err == nil && !stream && info.Mode().Perm() != 0o600 {
		err = file.Chmod(0o600)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if f.file != nil {
		_ = f.file.Close() // Every write was synced.
	}
	f.file, f.info, f.stream = file, info, stream
	return nil
}

func isStream(info fs.FileInfo) bool {
	return !info.Mode().IsRegular() || slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(output *os.File) bool {
		other, err := output.Stat()
		return err == nil && os.SameFile(info, other)
	})
}

// Write makes lines durable. After a failure the file ends with a whole line.
func (f *File) Write(lines []byte) (written int, err error) {
	for written < len(lines) && err == nil {
		var n int
		n, err = f.writeSome(lines[written:])
		written += n
	}
	return written, err
}

// writeSome writes the lines that fit the current part, or else starts another.
func (f *File) writeSome(lines []byte) (int, error) {
	if f.stream {
		return f.file.Write(lines)
	}
	info, err := os.Stat(f.path)
	if err != nil || !os.SameFile(info, f.info) { // Another program has moved it.
		return 0, f.open()
	}
	room := min(max(f.partSize-info.Size(), 0), int64(len(lines)))
	if fit := bytes.LastIndexByte(lines[:room], '\n') + 1; fit > 0 {
		lines = lines[:fit]
	} else if info.Size() > 0 {
		return 0, f.rotate()
	} else if first := bytes.IndexByte(lines, '\n') + 1; first > 0 { // It is longer than a part.
		lines = lines[:first]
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
