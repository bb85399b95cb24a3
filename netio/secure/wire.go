package secure

import (
	"net"
	"time"

	"millrace/netio"
)

// A wire is the connection in memory that crypto/tls reads records from and writes them
// to. While a handshake's job runs, it is that job's.
type wire struct {
	net.Conn // Nil: what crypto/tls calls is below.

	dialed bool
	in     []byte // Received, and not yet read.
	out    []byte // Written, and not yet sent.
	// pool is nil during the handshake, whose jobs must not touch it. Buffers then come
	// from the heap.
	pool *netio.Pool
	// await suspends the handshake until in has bytes.
	await   func() error
	records recordCounter // Of those that were read.
}

// drained is a temporary net.Error, after which crypto/tls takes up a record where it
// left off.
type drained struct{}

func (drained) Error() string   { return "no bytes have arrived" }
func (drained) Timeout() bool   { return true }
func (drained) Temporary() bool { return true }

// Read also runs dry after recordsPerFeed records, until their count is taken.
func (w *wire) Read(p []byte) (int, error) {
	if w.await != nil {
		w.records.take() // A handshake has a bound of its own.
		if err := w.await(); err != nil {
			return 0, err
		}
	}
	n := w.records.scan(w.in[:min(len(p), len(w.in))])
	if n == 0 {
		return 0, drained{}
	}
	w.in = w.in[copy(p, w.in[:n]):]
	return n, nil
}

// Write never fails, since a failure would end the session.
func (w *wire) Write(p []byte) (int, error) {
	w.reserve(len(p))
	w.out = append(w.out, p...)
	return len(p), nil
}

func (*wire) SetWriteDeadline(time.Time) error { return nil }

// RemoteAddr is asked only for a key to cache sessions under.
func (*wire) RemoteAddr() net.Addr { return &net.TCPAddr{} }

// reserve makes room to write n bytes.
func (w *wire) reserve(n int) {
	if old := w.out; cap(old)-len(old) < n {
		w.out = w.get(len(old) + n)
		w.out = w.out[:copy(w.out, old)]
		w.put(old)
	}
}

// take returns what was written, which is the caller's to put back.
func (w *wire) take() (out []byte) {
	out, w.out = w.out, nil
	return out
}

func (w *wire) get(n int) []byte {
	if w.pool == nil {
		return make([]byte, n)
	}
	return w.pool.Get(n)
}

func (w *wire) put(buf []byte) {
	if w.pool != nil {
		w.pool.Put(buf)
	}
}
