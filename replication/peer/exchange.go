package peer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"millrace/netio"
)

const (
	// handshakeTimeout covers a whole handshake, from the lookup of the name.
	handshakeTimeout = 2 * time.Second
	maxMessage       = 1024
	lengthSize       = 4
)

var errTimeout = errors.New("no answer in time")

// An exchange passes the messages of a handshake, each behind its length, with one
// operation in flight. It never reads past a message, so the socket can change hands.
type exchange struct {
	sys  netio.System
	loop *netio.Loop
	// failed is called at most once, after the socket is closed.
	failed func(error)

	op       netio.Op
	open     bool
	deadline netio.Timer
	err      error

	transcript []byte // Every message so far.
	received   []byte
	then       func()
}

func (x *exchange) begin(sys netio.System, loop *netio.Loop, failed func(error)) {
	*x = exchange{sys: sys, loop: loop, failed: failed}
	x.op.Done, x.deadline.Fire = x.completed, func() { x.abort(errTimeout) }
	loop.After(&x.deadline, handshakeTimeout)
}

// abort makes the step in flight fail.
func (x *exchange) abort(err error) {
	x.err = cmp.Or(x.err, err)
	x.loop.Cancel(&x.op)
}

func (x *exchange) submit(kind netio.Kind, then func()) {
	x.op.Kind, x.then = kind, then
	x.loop.Submit(&x.op)
}

func (x *exchange) completed(n int, err error) {
	switch {
	case err != nil:
	case x.op.Kind == netio.Connect:
		x.adopt(netio.Socket(n))
	case x.op.Kind == netio.Recv:
		x.received = x.received[:len(x.received)+n]
	}
	if err = cmp.Or(x.err, err); err != nil {
		x.fail(err)
		return
	}
	x.then()
}

func (x *exchange) adopt(sock netio.Socket) { x.op.Sock, x.open = sock, true }

func (x *exchange) send(message []byte, then func()) {
	x.transcript = append(x.transcript, message...)
	x.op.Bufs = [][]byte{append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)}
	x.submit(netio.Send, then)
}

// ask sends a message and receives one.
func (x *exchange) ask(message []byte, then func(answer []byte)) {
	x.send(message, func() { x.receive(then) })
}

func (x *exchange) receive(then func(message []byte)) {
	x.received = make([]byte, 0, lengthSize+maxMessage)
	x.receiveRest(then)
}

func (x *exchange) receiveRest(then func(message []byte)) {
	size := lengthSize
	if len(x.received) >= lengthSize {
		size += int(binary.BigEndian.Uint32(x.received))
	}
	switch {
	case size > cap(x.received):
		x.fail(errStranger)
	case len(x.received) < size:
		x.op.Buf = x.received[len(x.received):size]
		x.submit(netio.Recv, func() { x.receiveRest(then) })
	default:
		then(x.received[lengthSize:])
	}
}

// fail needs no operation to be in flight.
func (x *exchange) fail(err error) {
	if x.open {
		x.sys.CloseSocket(x.finish())
	}
	x.loop.StopTimer(&x.deadline)
	x.failed(err)
}

// finish gives up the socket.
func (x *exchange) finish() netio.Socket {
	x.loop.StopTimer(&x.deadline)
	x.open = false
	return x.op.Sock
}
