package secure

import (
	"errors"

	"millrace/netio"
)

// maxOwed bounds the answers to KeyUpdate, which leave with the owner's next Send.
const maxOwed = 16 << 10

// An opener carries out the owner's Recv.
//
// One without a buffer waits with none either, and all that arrives is opened at once.
// One with a large buffer is in the middle of a large message, and receives in bulk.
type opener struct {
	stream *Stream
	op     *netio.Op // The owner's.
	recv   netio.Op
	small  netio.Task
	large  netio.Task

	buf []byte // Where wire.in lies, if that is in the pool.
	// dry says that crypto/tls has nothing to give until more bytes arrive.
	dry bool
	err error // It follows the bytes before it, and then stays.

	empty allowance
}

func (o *opener) init(s *Stream) {
	o.stream = s
	o.recv = netio.Op{Kind: netio.Recv, Sock: s.cfg.Sock, Done: o.received}
	o.small.Run, o.large.Run = o.deliver, o.deliverPaced
}

func (o *opener) submit(op *netio.Op) {
	if o.op = op; o.dry && o.err == nil {
		o.receive()
	} else {
		o.schedule()
	}
}

func (o *opener) schedule() {
	if s := o.stream; len(s.wire.in) > recordSize {
		s.cfg.Loop.Pace(&o.large)
	} else {
		s.cfg.Loop.Defer(&o.small)
	}
}

func (o *opener) receive() {
	s := o.stream
	if o.recv.Buf = nil; len(o.op.Buf) >= recordSize {
		o.buf = s.wire.get(min(netio.Capacity(len(o.op.Buf)), s.bulk()))
		o.recv.Buf = o.buf
	}
	s.cfg.Loop.Submit(&o.recv)
}

func (o *opener) received(n int, err error) {
	w := &o.stream.wire
	switch {
	case err != nil:
		o.release()
		o.complete(0, err)
	case o.buf != nil:
		w.in, o.dry = o.buf[:n], false
		o.schedule()
	case o.op.Buf == nil:
		w.in = o.recv.Lent
		o.deliver()
	default: // The owner may have no room for it all, and the loop wants its buffer back.
		o.buf = w.get(n)
		w.in = o.buf[:copy(o.buf, o.recv.Lent)]
		o.deliver()
	}
}

func (o *opener) deliverPaced() {
	o.stream.cfg.Loop.Spend(len(o.stream.wire.in))
	o.deliver()
}

func (o *opener) deliver() {
	op, w := o.op, &o.stream.wire
	if op.Buf != nil {
		o.conclude(o.open(op.Buf))
		return
	}
	// With room for a record whose start came earlier, this takes all of a lent buffer.
	pool, lent := w.pool, w.get(len(w.in)+2*recordSize)
	n := o.open(lent)
	if len(w.in) > 0 && o.buf == nil {
		o.buf = w.get(len(w.in))
		w.in = o.buf[:copy(o.buf, w.in)]
	}
	op.Lent = lent[:n:n]
	o.conclude(n)
	if pool != nil { // The owner may have moved a stream that had none.
		pool.Put(lent)
	}
}

// open fills p as far as the bytes at hand go.
func (o *opener) open(p []byte) (n int) {
	s := o.stream
	for o.dry = false; n < len(p) && !o.dry && o.err == nil; {
		more, err := s.conn.Read(p[n:])
		n += more
		switch o.empty.read(more); {
		case len(s.wire.out) > maxOwed+maxHeld:
			o.err = errKeyUpdates
		case errors.Is(err, drained{}):
			o.dry, o.err = len(s.wire.in) == 0, o.empty.check(s.wire.records.take(), s.cfg.Loop.Elapsed())
		case err != nil:
			o.err = s.explain(err)
		}
	}
	if len(s.wire.in) == 0 || o.err != nil {
		o.release()
	}
	return n
}

func (o *opener) conclude(n int) {
	switch {
	case n > 0:
		o.complete(n, nil)
	case o.err != nil:
		o.complete(0, o.err)
	case o.op.Canceled():
		o.complete(0, netio.ErrCanceled)
	default:
		o.receive()
	}
}

func (o *opener) complete(n int, err error) {
	op := o.op
	o.op = nil
	o.stream.cfg.Loop.Complete(op, n, err)
}

func (o *opener) release() {
	o.stream.wire.put(o.buf)
	o.buf, o.stream.wire.in = nil, nil
}
