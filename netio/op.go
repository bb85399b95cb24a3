package netio

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
)

// Kind says what an Op does and which of its fields count.
type Kind uint8

const (
	// Accept takes connections from the listener Sock. Done runs for each, with
	// the new Socket as n, until it reports an error.
	Accept Kind = iota + 1
	// Connect dials Addr and reports the new Socket as n.
	Connect
	// Recv reads at least one byte from Sock, or fails with io.EOF. It reads into
	// Buf. If Buf is nil the bytes arrive in Lent, so that an idle connection
	// needs no buffer of its own.
	Recv
	// Send writes all of Bufs to Sock. A socket has one Send or SendFile in flight.
	Send
	// SendFile writes Len bytes of File, from Pos, to Sock without copying them.
	// Bytes that are not cached are brought in without stalling the loop. The
	// kernel may read them even after Done, so they must never change.
	SendFile
	// Read fills Buf from File at Pos, or fails with io.ErrUnexpectedEOF.
	Read
	// Write writes all of Bufs to File at Pos.
	Write
	// Flush writes the Len bytes of File at Pos to the device, and waits for that.
	// It promises no durability: it spreads the work of a later Sync. It may
	// consume a write error that Sync would have reported.
	Flush
	// Sync makes durable the writes to File that completed before its submission.
	Sync
)

// Flags refine an Op.
type Flags uint8

const (
	// Durable makes a Write complete only once its bytes are durable.
	Durable Flags = 1 << iota
	// More tells Send that more bytes follow at once.
	More
	// Recent tells SendFile that its range was just written. That stands in for
	// knowing what is cached, on a kernel that cannot say.
	Recent
)

// ErrCanceled ends an Op that Loop.Cancel reached in time.
var ErrCanceled = errors.New("operation canceled")

// A Layer stands between operations and the driver, as TLS does. It has a Driver's
// duties: Submit starts one attempt, whose outcome goes to Loop.Complete later.
type Layer interface {
	Submit(*Op)
	Cancel(*Op)
}

// An Op is one IO request. Embed it in its owner and reuse it.
//
// The loop holds the Op and its buffers from Submit until Done starts, and uses
// up Pos, Len, Buf and Bufs (the elements too) as it goes. Operations finish in
// any order.
type Op struct {
	Kind  Kind
	Flags Flags
	Sock  Socket
	File  File
	Pos   int64
	Len   int64
	Buf   []byte
	Bufs  [][]byte
	Addr  netip.AddrPort
	// Layer, if it is set, carries out the Op in the driver's place.
	Layer Layer
	// Lent holds what a Recv without Buf received. It belongs to the backend and
	// is valid only until Done returns.
	Lent []byte
	// Done gets the bytes moved. Bind it once, so that submitting allocates nothing.
	Done func(n int, err error)
	// Slot is the driver's, to find its own record of the attempt in flight.
	Slot uint32

	moved    int
	inFlight bool
	canceled bool
}

// InFlight reports whether the loop holds op.
func (op *Op) InFlight() bool { return op.inFlight }

// Canceled reports whether Cancel has been called since op was submitted.
func (op *Op) Canceled() bool { return op.canceled }

// Moved is the number of bytes that op has moved since it was submitted.
func (op *Op) Moved() int { return op.moved }

// Submit starts op. Done never runs before Submit returns.
func (l *Loop) Submit(op *Op) {
	if op.inFlight {
		panic(fmt.Sprintf("netio: operation of kind %d submitted twice", op.Kind))
	}
	op.inFlight, op.canceled, op.moved = true, false, 0
	l.attempt(op)
}

func (l *Loop) attempt(op *Op) {
	if op.Layer != nil {
		op.Layer.Submit(op)
		return
	}
	l.driver.Submit(op)
}

// Cancel asks a socket operation to end early. Done still runs, with ErrCanceled
// or with the result that beat it. An Op that is not in flight is left alone.
func (l *Loop) Cancel(op *Op) {
	if !op.inFlight || op.canceled {
		return
	}
	op.canceled = true
	if op.Layer != nil {
		op.Layer.Cancel(op)
		return
	}
	l.driver.Cancel(op)
}

// Complete is called by the driver with the outcome of one attempt. It resubmits
// the rest of a short transfer, so no other code has to. An Accept stays in
// flight, without being resubmitted, until it completes with an error.
func (l *Loop) Complete(op *Op, n int, err error) {
	switch op.Kind {
	case Accept:
		op.inFlight = err == nil
		op.Done(n, err)
		return
	case Send, SendFile, Read, Write:
		if err == nil && op.advance(n) {
			switch {
			case n == 0:
				err = io.ErrUnexpectedEOF
			case op.canceled:
				err = ErrCanceled
			default:
				l.attempt(op)
				return
			}
		}
		n = op.moved
	case Recv:
		if err == nil && n == 0 {
			err = io.EOF
		}
	case Connect, Flush, Sync:
	}
	op.inFlight = false
	op.Done(n, err)
}

// advance drops n moved bytes from the front of op and reports whether any remain.
func (op *Op) advance(n int) bool {
	op.moved += n
	op.Pos += int64(n)
	if op.Kind == SendFile {
		op.Len -= int64(n)
		return op.Len > 0
	}
	if op.Kind == Read {
		op.Buf = op.Buf[n:]
		return len(op.Buf) > 0
	}
	for len(op.Bufs) > 0 && n >= len(op.Bufs[0]) {
		n -= len(op.Bufs[0])
		op.Bufs = op.Bufs[1:]
	}
	if len(op.Bufs) > 0 {
		op.Bufs[0] = op.Bufs[0][n:]
	}
	return len(op.Bufs) > 0
}
