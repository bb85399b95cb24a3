package peer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"millrace/netio"
	"millrace/netio/secure"
)

const (
	// handshakeTimeout covers a whole handshake, from the lookup of the name.
	handshakeTimeout = 2 * time.Second
	// maxMessage leaves a visit's greeting room for a principal of 1 KiB.
	maxMessage = 2048
	lengthSize = 4
)

var errTimeout = errors.New("no answer in time")

// An exchange passes the messages of a handshake, each behind its length, with one
// operation in flight. What it reads past a message stays in the TLS session, so the
// socket can change hands.
type exchange struct {
	sys  netio.System
	loop *netio.Loop
	// failed is called at most once, after the socket is closed.
	failed func(error)

	op       netio.Op
	open     bool
	stream   *secure.Stream // Nil in plaintext.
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
	if x.loop.Cancel(&x.op); x.stream != nil {
		x.stream.Abort()
	}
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
	x.proceed(err, x.then)
}

func (x *exchange) proceed(err error, then func()) {
	if err != nil && x.stream != nil {
		err = judgeTLS(err)
	}
	if err = cmp.Or(x.err, err); err != nil {
		x.fail(err)
		return
	}
	then()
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
	x.receiveLength(func() { x.receiveBody(then) })
}

func (x *exchange) receiveLength(then func()) {
	x.received = make([]byte, 0, lengthSize+maxMessage)
	x.fill(lengthSize, then)
}

func (x *exchange) receiveBody(then func(message []byte)) {
	size := binary.BigEndian.Uint32(x.received)
	if size > maxMessage {
		x.fail(errStranger)
		return
	}
	x.fill(lengthSize+int(size), func() { then(x.received[lengthSize:]) })
}

func (x *exchange) fill(size int, then func()) {
	if len(x.received) == size {
		then()
		return
	}
	x.op.Buf = x.received[len(x.received):size]
	x.submit(netio.Recv, func() { x.fill(size, then) })
}

// fail needs no operation to be in flight.
func (x *exchange) fail(err error) {
	if x.open {
		x.finish().Close(x.sys)
	}
	x.loop.StopTimer(&x.deadline)
	x.failed(err)
}

// finish gives up the socket.
func (x *exchange) finish() Socket {
	x.loop.StopTimer(&x.deadline)
	sock := Socket{x.op.Sock, x.stream}
	x.open, x.stream, x.op.Layer = false, nil, nil
	return sock
}
