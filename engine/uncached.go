package engine

import (
	"cmp"
	"io"

	"millrace/netio"
)

// An uncachedFS opens files whose reads go to the device. They neither believe the page
// cache nor push anything out of it. One file is read at a time.
type uncachedFS struct {
	netio.FS
	buf []byte // From a Pool, and so aligned.
}

type uncachedFile struct {
	netio.File
	buf []byte
}

func (u uncachedFS) Open(path string, mode netio.OpenMode) (netio.File, error) {
	f, err := u.FS.Open(path, mode|netio.Direct)
	if err != nil {
		return nil, err
	}
	return uncachedFile{f, u.buf}, nil
}

// view returns as much of [pos, end) as one read brings. It is valid until the next.
func (f uncachedFile) view(pos, end int64) ([]byte, error) {
	const mask = netio.BlockSize - 1
	first := pos &^ mask
	end = min(end, first+int64(len(f.buf)))
	if n, err := f.File.ReadAt(f.buf[:(end-first+mask)&^mask], first); first+int64(n) < end {
		return nil, cmp.Or(err, io.EOF)
	}
	return f.buf[pos-first : end-first], nil
}

func (f uncachedFile) ReadAt(p []byte, pos int64) (n int, err error) {
	for n < len(p) && err == nil {
		var part []byte
		part, err = f.view(pos+int64(n), pos+int64(len(p)))
		n += copy(p[n:], part)
	}
	return n, err
}
