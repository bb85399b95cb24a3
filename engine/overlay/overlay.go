// Package overlay lets code that repairs files run over files that must not change. Writes
// stay in memory, and only those that differ from what is on disk take up any.
package overlay

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"
	"syscall"

	"millrace/netio"
)

// A Source is the files underneath, which are only ever read.
type Source interface {
	Open(path string, mode netio.OpenMode) (netio.File, error)
	List(dir string) ([]string, error)
}

// An FS is a Source with changes on top. Its lists of names are the source's, and it
// refuses to change them. One goroutine at a time may use it.
type FS struct {
	// Unreadable hears of each block that the disk fails to read. Those read as zeros, which
	// no checksum accepts, so one bad sector does not hide the rest of its file.
	Unreadable func(path string, pos int64)

	source  Source
	changes map[string]*changes
}

type changes struct {
	hidden  bool    // The source's file does not count.
	patches []patch // In order, and apart.
}

type patch struct {
	pos  int64
	data []byte
}

func (p patch) end() int64 { return p.pos + int64(len(p.data)) }

// New returns an FS with no changes yet.
func New(source Source) *FS {
	return &FS{Unreadable: func(string, int64) {}, source: source, changes: map[string]*changes{}}
}

// Hide makes a file empty.
func (o *FS) Hide(path string) { o.changes[path] = &changes{hidden: true} }

// Open implements [netio.FS].
func (o *FS) Open(path string, mode netio.OpenMode) (_ netio.File, err error) {
	f := &file{fs: o, path: path}
	if c := o.changes[path]; c != nil && c.hidden {
		return f, nil
	}
	f.under, err = o.source.Open(path, 0)
	if errors.Is(err, fs.ErrNotExist) && mode&netio.Create != 0 {
		o.Hide(path)
		return &file{fs: o, path: path}, nil
	}
	if err != nil {
		return nil, err
	}
	if f.underSize, err = f.under.Size(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// List implements [netio.FS].
func (o *FS) List(dir string) ([]string, error) { return o.source.List(dir) }

func (*FS) Mkdir(string) error                 { return syscall.EROFS }
func (*FS) Rename(_, _ string) error           { return syscall.EROFS }
func (*FS) Remove(string) error                { return syscall.EROFS }
func (*FS) SyncDir(string) error               { return nil }
func (*FS) Space(string) (_, _ int64, _ error) { return 0, 0, errors.ErrUnsupported }

type file struct {
	fs        *FS
	path      string
	under     netio.File // Nil if it is hidden.
	underSize int64
}

func (f *file) patches() []patch {
	if c := f.fs.changes[f.path]; c != nil {
		return c.patches
	}
	return nil
}

// touching returns the bounds of the patches that overlap [pos, end).
func touching(patches []patch, pos, end int64) (from, to int) {
	return sort.Search(len(patches), func(i int) bool { return patches[i].end() > pos }),
		sort.Search(len(patches), func(i int) bool { return patches[i].pos >= end })
}

func (f *file) size() int64 {
	if patches := f.patches(); len(patches) > 0 {
		return max(f.underSize, patches[len(patches)-1].end())
	}
	return f.underSize
}

func (f *file) ReadAt(p []byte, pos int64) (int, error) {
	held := p[:max(0, min(int64(len(p)), f.size()-pos))]
	clear(held)
	if err := f.readUnder(held[:max(0, min(int64(len(held)), f.underSize-pos))], pos); err != nil {
		return 0, err
	}
	if patches := f.patches(); len(held) > 0 {
		from, to := touching(patches, pos, pos+int64(len(held)))
		for _, x := range patches[from:to] {
			copy(held[max(0, x.pos-pos):], x.data[max(0, pos-x.pos):])
		}
	}
	if len(held) < len(p) {
		return len(held), io.EOF
	}
	return len(p), nil
}

func (f *file) readUnder(p []byte, pos int64) error {
	if len(p) == 0 {
		return nil
	}
	_, err := f.under.ReadAt(p, pos)
	if errors.Is(err, io.EOF) { // A running node has cut the file.
		return nil
	}
	if !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.EBADMSG) {
		return err
	}
	if first := netio.BlockSize - pos%netio.BlockSize; first < int64(len(p)) {
		for block := p[:first]; len(block) > 0; block = p[:min(len(p), netio.BlockSize)] {
			if err := f.readUnder(block, pos); err != nil {
				return err
			}
			p, pos = p[len(block):], pos+int64(len(block))
		}
		return nil
	}
	clear(p)
	f.fs.Unreadable(f.path, pos-pos%netio.BlockSize)
	return nil
}

func (f *file) WriteAt(p []byte, pos int64) (int, error) {
	if pos < 0 {
		return 0, syscall.EINVAL
	}
	own := make([]byte, len(p))
	if _, err := f.ReadAt(own, pos); err == nil && bytes.Equal(own, p) {
		return len(p), nil
	}
	copy(own, p)
	if f.fs.changes[f.path] == nil {
		f.fs.changes[f.path] = &changes{}
	}
	f.fs.changes[f.path].add(patch{pos, own})
	return len(p), nil
}

func (c *changes) add(x patch) {
	from, to := touching(c.patches, x.pos, x.end())
	replacement := []patch{x}
	if from < to {
		if first := c.patches[from]; first.pos < x.pos {
			replacement = []patch{{first.pos, first.data[:x.pos-first.pos]}, x}
		}
		if last := c.patches[to-1]; last.end() > x.end() {
			replacement = append(replacement, patch{x.end(), last.data[x.end()-last.pos:]})
		}
	}
	c.patches = slices.Replace(c.patches, from, to, replacement...)
}

func (f *file) Size() (int64, error)    { return f.size(), nil }
func (*file) Truncate(int64) error      { return syscall.EROFS }
func (*file) Allocate(_, _ int64) error { return nil }
func (*file) Sync() error               { return nil }
func (*file) Lock() error               { return syscall.EROFS }

func (f *file) Close() error {
	if f.under == nil {
		return nil
	}
	return f.under.Close()
}
