package overlay_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"millrace/engine/overlay"
	"millrace/netio"
)

// A disk is one file that can only be read, and whose block at bad cannot even be that.
type disk struct {
	netio.File
	data []byte
	bad  int64
}

func (d disk) Open(string, netio.OpenMode) (netio.File, error) { return d, nil }
func (d disk) List(string) ([]string, error)                   { return nil, nil }
func (d disk) Size() (int64, error)                            { return int64(len(d.data)), nil }

func (d disk) ReadAt(p []byte, pos int64) (int, error) {
	if pos < d.bad+netio.BlockSize && d.bad < pos+int64(len(p)) {
		return 0, syscall.EIO
	}
	return bytes.NewReader(d.data).ReadAt(p, pos)
}

func TestReadsSeeEveryWriteAndZerosForABadBlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := disk{data: bytes.Repeat([]byte("source"), 3000), bad: 2 * netio.BlockSize}
	want := slices.Clone(source.data)
	clear(want[source.bad:][:netio.BlockSize])

	o, unreadable := overlay.New(source), map[int64]bool{}
	o.Unreadable = func(_ string, pos int64) { unreadable[pos] = true }
	f, _ := o.Open("file", 0)
	for i := range 200 {
		from := random.IntN(len(want))
		got, err := io.ReadAll(io.NewSectionReader(f, int64(from), 1<<20))
		if err != nil || !bytes.Equal(got, want[from:]) {
			t.Fatalf("after %d writes, the file differs from byte %d on: %v", i, from, err)
		}
		pos, data := random.IntN(len(want)+100), bytes.Repeat([]byte{byte(i)}, 1+random.IntN(500))
		if _, err := f.WriteAt(data, int64(pos)); err != nil {
			t.Fatal(err)
		}
		want = append(want, make([]byte, max(0, pos+len(data)-len(want)))...)
		copy(want[pos:], data)
	}
	if len(unreadable) != 1 || !unreadable[source.bad] {
		t.Errorf("the unreadable blocks are said to be %v", unreadable)
	}
}
