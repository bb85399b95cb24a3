package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
)

var be = binary.BigEndian

// maxField bounds what a length in a response can make us allocate.
const maxField = 2 * maxBytes

var errMalformed = errors.New("malformed response")

// A leanConn is a connection to one broker. One goroutine may write requests
// while another reads responses.
//
// Responses are parsed as they arrive, in a buffer that stays in cache however
// long they are. After an error the readers return zeros, and err says why.
type leanConn struct {
	net.Conn
	clock func() time.Duration

	out      []byte
	requests int32

	in        []byte
	from, to  int           // The unread part of in.
	left      int           // Unread bytes of the current response.
	arrived   time.Duration // When the socket last gave bytes.
	responses int32
	err       error
}

// dialLean returns a connection that closes with ctx.
func dialLean(ctx context.Context, r *run, addr string, bufferSize int) (*leanConn, error) {
	dialing, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	conn, err := r.cfg.Security.Dial(dialing, addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &leanConn{Conn: conn.Conn, clock: r.elapsed, in: make([]byte, bufferSize)}, nil
}

// beginRequest adds a header to out, and returns its position for endLength.
func (c *leanConn) beginRequest(key kmsg.Key, version int16) int {
	at := c.beginLength()
	c.out = kbin.AppendInt16(c.out, key.Int16())
	c.out = kbin.AppendInt16(c.out, version)
	c.out = kbin.AppendInt32(c.out, c.requests)
	c.out = kbin.AppendString(c.out, dial.ClientID)
	c.requests++
	return at
}

func (c *leanConn) beginLength() int {
	c.out = append(c.out, 0, 0, 0, 0)
	return len(c.out) - 4
}

func (c *leanConn) endLength(at int) { be.PutUint32(c.out[at:], uint32(len(c.out)-at-4)) }

func (c *leanConn) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.Write(c.out)
	c.out = c.out[:0]
	return err
}

// send writes a request, whose version must be one without tagged fields.
func (c *leanConn) send(req kmsg.Request) error {
	at := c.beginRequest(kmsg.Key(req.Key()), req.GetVersion())
	c.out = req.AppendTo(c.out)
	c.endLength(at)
	return c.flush()
}

func (c *leanConn) beginResponse() {
	c.left = 4
	c.left = int(c.int32())
	if id := c.int32(); c.err == nil && id != c.responses {
		c.err = fmt.Errorf("%w: it answers request %d, not %d", errMalformed, id, c.responses)
	}
	c.responses++
}

func (c *leanConn) endResponse() error {
	if c.err == nil && c.left != 0 {
		c.err = fmt.Errorf("%w: %d bytes too long", errMalformed, c.left)
	}
	return c.err
}

// bytes returns the response's next n bytes, valid until the next read, or nil.
func (c *leanConn) bytes(n int) []byte {
	if c.err == nil && (n < 0 || n > min(c.left, maxField)) {
		c.err = fmt.Errorf("%w: a field of %d bytes where %d remain", errMalformed, n, c.left)
	}
	if c.err == nil && c.to-c.from < n {
		c.fill(n)
	}
	if c.err != nil {
		return nil
	}
	c.from, c.left = c.from+n, c.left-n
	return c.in[c.from-n : c.from]
}

// fill reads until n bytes are buffered.
func (c *leanConn) fill(n int) {
	unread := c.in[c.from:c.to]
	if n > len(c.in) {
		c.in = make([]byte, n+n/8)
	}
	c.from, c.to = 0, copy(c.in, unread)
	// Reading far past a large field would leave much of the next one to be moved.
	limit := min(len(c.in), fetchBufferSize)
	if n > fetchBufferSize/8 {
		limit = min(len(c.in), n+batchHeaderSize)
	}
	for c.to < n {
		got, err := c.Read(c.in[c.to:limit])
		if c.to += got; err != nil && c.to < n { // TLS may return its last bytes with the error.
			c.err = fmt.Errorf("reading from the broker at %v: %w", c.RemoteAddr(), err)
			return
		}
	}
	c.arrived = c.clock()
}

func (c *leanConn) int16() int16 {
	if b := c.bytes(2); b != nil {
		return int16(be.Uint16(b))
	}
	return 0
}

func (c *leanConn) int32() int32 {
	if b := c.bytes(4); b != nil {
		return int32(be.Uint32(b))
	}
	return 0
}

// eachPartition walks a response's topics, of which a run has one, and calls
// read for the rest of each partition's entry.
func (c *leanConn) eachPartition(read func(partition int32) error) error {
	for topics := c.int32(); topics > 0 && c.err == nil; topics-- {
		c.bytes(int(c.int16()))
		for partitions := c.int32(); partitions > 0 && c.err == nil; partitions-- {
			if err := read(c.int32()); err != nil && c.err == nil {
				return err
			}
		}
	}
	return c.err
}
