package secure

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"syscall"

	"millrace/netio"
)

// maxHandshake bounds what a stranger can make a handshake hold. It is many times a
// long chain of certificates.
const maxHandshake = 64 << 10

// A handshake goes round three steps, one at a time: a job resumes crypto/tls until it
// wants bytes, what it wrote is sent, and more is received.
type handshake struct {
	stream *Stream
	done   func(error)
	op     netio.Op
	job    netio.Job

	received int
	failure  error       // Of the socket, or Abort's. Only the loop sees it.
	failed   atomic.Bool // Spares a job that is still queued its arithmetic.

	// These are the job's while it runs.
	resume   func() (struct{}, bool)
	stop     func()
	finished bool
	verdict  error
}

// Handshake starts the session. done never runs before Handshake has returned. The owner
// bounds the wait by calling Abort, and calls Close whatever the outcome. A caller that
// leaves without a byte, as a probe of the port does, gives io.EOF.
func (s *Stream) Handshake(done func(error)) {
	h := &handshake{stream: s, done: done}
	s.shake = h
	h.op = netio.Op{Sock: s.cfg.Sock, Done: h.transferred}
	h.job = netio.Job{Class: netio.Greet, Work: h.work, Done: h.next}
	if s.wire.dialed {
		h.job.Class = netio.Dial
		s.cfg.Loop.Go(&h.job)
		return
	}
	s.wire.in, h.received = s.cfg.Head, len(s.cfg.Head)
	h.next()
}

// Abort has a handshake in flight end soon, with netio.ErrCanceled.
func (s *Stream) Abort() {
	if h := s.shake; h != nil {
		h.fail(netio.ErrCanceled)
		s.cfg.Loop.Cancel(&h.op)
	}
}

func (h *handshake) fail(err error) {
	h.failure = cmp.Or(h.failure, err)
	h.failed.Store(true)
}

// work also starts and stops the coroutine: the runtime lets no goroutine that is locked
// to a thread, as a loop's is, switch to it.
func (h *handshake) work() {
	if h.failed.Load() {
		if h.finished = true; h.stop != nil {
			h.stop()
		}
		return
	}
	if h.resume == nil {
		h.resume, h.stop = iter.Pull(h.run)
	}
	_, waiting := h.resume()
	h.finished = !waiting
}

func (h *handshake) run(yield func(struct{}) bool) {
	s := h.stream
	s.wire.await = func() error {
		if len(s.wire.in) == 0 && !yield(struct{}{}) {
			return netio.ErrCanceled
		}
		return nil
	}
	h.verdict = s.conn.Handshake()
	s.wire.await = nil
}

func (h *handshake) next() {
	s := h.stream
	switch {
	case h.failure != nil && !h.finished && h.stop != nil:
		s.cfg.Loop.Go(&h.job)
	case h.failure != nil || h.finished && len(s.wire.out) == 0:
		h.end()
	case len(s.wire.out) > 0:
		h.op.Kind, h.op.Bufs = netio.Send, [][]byte{s.wire.take()}
		s.cfg.Loop.Submit(&h.op)
	default:
		h.op.Kind = netio.Recv
		s.cfg.Loop.Submit(&h.op)
	}
}

func (h *handshake) transferred(n int, err error) {
	if err == nil && h.op.Kind == netio.Recv {
		err = h.admit(h.op.Lent[:n])
	}
	switch {
	case gone(err) && h.received == 0 && !h.stream.wire.dialed:
		h.fail(io.EOF)
	case gone(err):
		h.fail(ErrHungUp)
	case err != nil:
		h.fail(err)
	case h.op.Kind == netio.Recv && h.failure == nil:
		h.stream.cfg.Loop.Go(&h.job)
		return
	}
	h.next()
}

func gone(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (h *handshake) admit(p []byte) error {
	if h.received == 0 && p[0] != handshakeRecord && p[0] != alertRecord {
		return ErrPlaintext
	}
	if h.received += len(p); h.received > maxHandshake {
		return errLongHandshake
	}
	w := &h.stream.wire
	w.in = slices.Concat(w.in, p)
	return nil
}

func (h *handshake) end() {
	s, err := h.stream, h.failure
	if h.verdict != nil && !errors.Is(h.verdict, netio.ErrCanceled) { // It says more than a failure to send its alert.
		err = h.verdict
	}
	s.shake, s.established = nil, err == nil
	s.wire.out, s.wire.pool = nil, s.cfg.Pool
	h.done(s.explain(err))
}
