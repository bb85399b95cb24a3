package secure

import (
	"cmp"

	"millrace/netio"
)

// maxHeld is how much of a Send with netio.More may wait for the bytes that follow it.
const maxHeld = 8 << 10

// A sealer carries out the owner's Send or SendFile. One attempt seals a buffer's worth
// and sends it, and the loop asks again for the rest.
type sealer struct {
	stream *Stream
	op     *netio.Op // The owner's.
	read   netio.Op
	send   netio.Op
	bufs   [1][]byte
	large  netio.Task
	ending netio.Task

	plain  []byte // From the pool: what a SendFile has read.
	sealed []byte // From the pool: what send is sending.
	taken  int    // The owner's bytes in this attempt.
	result error  // Of an attempt that ends without the socket.
	err    error  // The session can send no more.
}

func (o *sealer) init(s *Stream) {
	o.stream = s
	o.read = netio.Op{Kind: netio.Read, Done: o.loaded}
	o.send = netio.Op{Kind: netio.Send, Sock: s.cfg.Sock, Done: o.sent}
	o.large.Run, o.ending.Run = o.startPaced, func() { o.complete(o.result) }
}

func (o *sealer) submit(op *netio.Op) {
	if o.op, o.taken = op, o.portion(op); o.taken > recordSize {
		o.stream.cfg.Loop.Pace(&o.large)
	} else {
		o.start()
	}
}

// portion is the bytes of op's next attempt. They leave a record's room in the buffer
// for what sealing adds, and for what is held.
func (o *sealer) portion(op *netio.Op) (n int) {
	limit := o.stream.bulk() - recordSize
	if op.Kind == netio.SendFile {
		return int(min(max(op.Len, 0), int64(limit)))
	}
	for _, buf := range op.Bufs {
		if n += len(buf); n >= limit {
			return limit
		}
	}
	return n
}

// startPaced counts a SendFile's bytes as it reads them. They are sealed as the read
// ends, so that no queue holds buffers.
func (o *sealer) startPaced() {
	o.stream.cfg.Loop.Spend(o.taken)
	o.start()
}

func (o *sealer) start() {
	s, op := o.stream, o.op
	switch {
	case o.err != nil:
		o.end(o.err)
	case op.Canceled():
		o.end(netio.ErrCanceled)
	case op.Kind == netio.SendFile && o.taken > 0:
		o.plain = s.wire.get(o.taken)
		o.read.File, o.read.Pos, o.read.Buf = op.File, op.Pos, o.plain
		s.cfg.Loop.Submit(&o.read)
	default:
		o.seal(op.Bufs)
		o.flush()
	}
}

func (o *sealer) loaded(_ int, err error) {
	if o.op.Canceled() {
		err = cmp.Or(err, netio.ErrCanceled)
	}
	if o.bufs[0] = o.plain; err == nil {
		o.seal(o.bufs[:])
	}
	o.stream.wire.put(o.plain)
	o.plain, o.read.File = nil, nil
	if err != nil {
		o.complete(err)
		return
	}
	o.flush()
}

// seal turns the first o.taken bytes of bufs into records.
func (o *sealer) seal(bufs [][]byte) {
	s, rest := o.stream, o.taken
	if rest > 0 {
		s.wire.reserve(rest + (rest/recordSize+1)*recordOverhead)
	}
	for i := 0; rest > 0 && o.err == nil; i++ {
		n, err := s.conn.Write(bufs[i][:min(len(bufs[i]), rest)])
		rest, o.err = rest-n, err
	}
}

func (o *sealer) flush() {
	s := o.stream
	more := o.op.Flags & netio.More
	if size := len(s.wire.out); o.err != nil || size == 0 || more != 0 && size <= maxHeld {
		o.end(o.err)
		return
	}
	o.sealed = s.wire.take()
	o.bufs[0] = o.sealed
	o.send.Bufs, o.send.Flags = o.bufs[:], more
	s.cfg.Loop.Submit(&o.send)
}

func (o *sealer) sent(_ int, err error) {
	o.stream.wire.put(o.sealed)
	o.sealed, o.err = nil, err
	o.complete(err)
}

// end is complete for callers that may be inside Submit.
func (o *sealer) end(err error) {
	o.result = err
	o.stream.cfg.Loop.Defer(&o.ending)
}

func (o *sealer) complete(err error) {
	op := o.op
	o.op = nil
	o.stream.cfg.Loop.Complete(op, o.taken, err)
}
