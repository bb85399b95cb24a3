package netio_test

import (
	"errors"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

func sendFileOp(sock netio.Socket, f netio.File, pos, length int) netio.Op {
	return netio.Op{Kind: netio.SendFile, Sock: sock, File: f, Pos: int64(pos), Len: int64(length)}
}

// evictSegment drops the file "segment", once synced, from a real page cache.
func (r *rig) evictSegment() {
	if r.world != nil {
		return
	}
	f, err := os.Open(r.path("segment"))
	r.must(err)
	r.must(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
	r.must(f.Close())
}

func TestWriteStoresEveryBuffer(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		data := noise(1, 300_000)
		for name, flags := range map[string]netio.Flags{"cached": 0, "durable": netio.Durable} {
			f := r.file(name, 0, data[:7])
			if n := r.run(netio.Op{Kind: netio.Write, Flags: flags, File: f, Pos: 7, Bufs: shred(data[7:])}); n != len(data)-7 {
				r.Fatalf("wrote %d bytes", n)
			}
			r.run(netio.Op{Kind: netio.Write, Flags: flags, File: f})
			r.run(netio.Op{Kind: netio.Flush, File: f, Pos: 7, Len: int64(len(data))})
			r.run(netio.Op{Kind: netio.Sync, File: f})
			r.equal(r.contents(name), data)
		}
	})
}

func TestDirectFileTakesPoolBuffers(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		want := make([]byte, 4*netio.BlockSize)
		f := r.file("journal", netio.Direct, want)
		pool := netio.NewPool(0)
		out, in := pool.Get(2*netio.BlockSize), pool.Get(len(want))
		copy(out, noise(1, len(out)))
		copy(want[netio.BlockSize:], out)

		r.run(netio.Op{Kind: netio.Write, Flags: netio.Durable, File: f, Pos: netio.BlockSize, Bufs: [][]byte{out}})
		r.run(netio.Op{Kind: netio.Read, File: f, Buf: in})
		r.equal(in, want)
		r.equal(r.contents("journal"), want)
		pool.Put(out)
		pool.Put(in)
	})
}

func TestReadFillsItsBufferOrFails(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		data := noise(1, 3<<20)
		f := r.file("segment", 0, data)
		for _, prepare := range []func(){func() {}, func() { r.evictSegment() }} {
			prepare()
			buf := make([]byte, 2<<20)
			r.run(netio.Op{Kind: netio.Read, File: f, Pos: 4097, Buf: buf})
			r.equal(buf, data[4097:][:len(buf)])

			prepare()
			short := r.start(netio.Op{Kind: netio.Read, File: f, Pos: int64(len(data) - 10), Buf: buf})
			r.equal(buf[:r.want(short, io.ErrUnexpectedEOF).n], data[len(data)-10:])
		}
	})
}

func TestSendFileSendsItsRangeCachedOrNot(t *testing.T) {
	data := noise(1, overflow)
	onEveryBackend(t, func(r *rig) {
		f := r.file("segment", 0, data)
		client, server := r.pair()
		for _, flags := range []netio.Flags{netio.Recent, 0} {
			header := sendOp(server, []byte("header"))
			header.Flags = netio.More
			r.run(header)
			op := sendFileOp(server, f, 4097, len(data)-5000)
			op.Flags = flags
			send := r.start(op)
			r.expect(client, []byte("header"))
			r.expect(client, data[4097:][:op.Len])
			if n := r.want(send, nil).n; n != int(op.Len) {
				r.Fatalf("sent %d bytes of %d", n, op.Len)
			}
			r.evictSegment()
		}
	})
}

func TestSendFilePastTheEndFails(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		data := noise(1, 5000)
		f := r.file("segment", 0, data)
		client, server := r.pair()
		if n := r.want(r.start(sendFileOp(server, f, 1000, 100_000)), io.ErrUnexpectedEOF).n; n != 4000 {
			r.Fatalf("sent %d bytes", n)
		}
		r.expect(client, data[1000:])
	})
}

func TestFileErrorsNameTheFile(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		f := r.file("closed", 0, nil)
		r.must(f.Close())
		for _, kind := range []netio.Kind{netio.Read, netio.Write, netio.Flush, netio.Sync} {
			op := netio.Op{Kind: kind, File: f, Len: 1, Buf: []byte{0}, Bufs: [][]byte{{0}}}
			err := r.want(r.start(op), unix.EBADF).err
			if pathErr, ok := errors.AsType[*os.PathError](err); !ok || pathErr.Path != r.path("closed") {
				r.Errorf("kind %d failed with %v", kind, err)
			}
		}
	})
}
