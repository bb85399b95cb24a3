package dial

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ClientID is that of every load generator.
const ClientID = "millrace-bench"

const (
	maxResponse     = 64 << 20
	correlationIDAt = 8 // After the size, the key and the version.
)

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(ClientID))

// A Conn is a connection to one broker. One goroutine may send while another receives.
// Whoever frames requests in another way may use the socket while nothing is unanswered.
type Conn struct {
	net.Conn
	reader         *bufio.Reader
	in, out        []byte
	sent, received int32
}

func newConn(socket net.Conn) *Conn { return &Conn{Conn: socket, reader: bufio.NewReader(socket)} }

// A Frame is an encoded request, which may be sent many times.
type Frame []byte

// Encode frames a request in the version that it names.
func Encode(req kmsg.Request) Frame { return formatter.AppendRequest(nil, req, 0) }

// Ask sends a request and waits for its answer.
func (c *Conn) Ask(req kmsg.Request, resp kmsg.Response) error {
	c.out = formatter.AppendRequest(c.out[:0], req, 0)
	err := c.Send(c.out)
	if err == nil {
		resp.SetVersion(req.GetVersion())
		err = c.Receive(resp)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return nil
}

// Send numbers a frame in place, and writes it.
func (c *Conn) Send(f Frame) error {
	c.sent++
	binary.BigEndian.PutUint32(f[correlationIDAt:], uint32(c.sent))
	_, err := c.Write(f)
	return err
}

// Sent counts the requests so far. It is for the goroutine that sends.
func (c *Conn) Sent() int32 { return c.sent }

// Receive reads the next answer into resp, which has the request's version. Its byte
// fields are valid until the next one.
func (c *Conn) Receive(resp kmsg.Response) error {
	c.in = slices.Grow(c.in[:0], 4)[:4]
	if _, err := io.ReadFull(c.reader, c.in); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(c.in))
	if size > maxResponse {
		return fmt.Errorf("the answer claims %d bytes", size)
	}
	c.in = slices.Grow(c.in[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, c.in); err != nil {
		return err
	}
	c.received++
	r := kbin.Reader{Src: c.in}
	if id := r.Int32(); id != c.received {
		return fmt.Errorf("the answer is to request %d, not %d", id, c.received)
	}
	if resp.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	return resp.ReadFrom(r.Src)
}

// Abort closes the connection without waiting for the broker to read, and drops what
// the kernel has yet to deliver. Any goroutine may call it.
func (c *Conn) Abort() {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only if the socket is closed already.
	}
	socket.Close()
}
