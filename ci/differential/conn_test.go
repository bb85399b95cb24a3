package differential

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// What can become of a request, besides an answer that decodes.
var (
	errClosed     = errors.New("closed the connection")
	errUnanswered = errors.New("has not answered")
)

// A conn sends requests exactly as given, which a client library would not.
type conn struct {
	tcp            *net.TCPConn
	sent, received int32
	closed         bool
}

func (c *conn) write(clientID string, req kmsg.Request) {
	c.sent++
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, c.sent)
	_, _ = c.tcp.Write(frame) // The next read reports a closed connection.
}

// read waits for the answer to req.
func (c *conn) read(req kmsg.Request) (kmsg.Response, error) {
	frame, err := c.readFrame()
	if err != nil {
		return nil, c.lost(err)
	}
	headerSize := 4
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		headerSize++ // No tagged fields.
	}
	if c.received++; len(frame) < headerSize || int32(binary.BigEndian.Uint32(frame)) != c.received {
		return nil, fmt.Errorf("sent a wrong header: %.16x", frame)
	}
	return decodeResponse(req, frame[headerSize:])
}

// lost closes the connection after a read has failed, and says what became of the request.
func (c *conn) lost(err error) error {
	c.close()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errUnanswered
	}
	return errClosed
}

func (c *conn) readFrame() ([]byte, error) {
	if err := c.tcp.SetReadDeadline(time.Now().Add(node.Patience / 4)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c.tcp, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.tcp, frame)
	return frame, err
}

func decodeResponse(req kmsg.Request, body []byte) (kmsg.Response, error) {
	resp := req.ResponseKind()
	if req.Key() == kmsg.ApiVersions.Int16() && len(body) >= 2 && int16(binary.BigEndian.Uint16(body)) == kerr.UnsupportedVersion.Code {
		resp.SetVersion(0)
	}
	if err := resp.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("sent an answer that does not decode: %w", err)
	}
	if extra := len(body) - len(resp.AppendTo(nil)); extra > 0 {
		return nil, fmt.Errorf("sent %d bytes more than its answer holds", extra)
	}
	return resp, nil
}

func (c *conn) roundTrip(clientID string, req kmsg.Request) (kmsg.Response, error) {
	c.write(clientID, req)
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		return c.read(req)
	}
	// Nothing answers acks=0, so more requests show whether the connection lives. The
	// first may have been read along with it, and be answered before the close.
	c.received++
	for range 2 {
		if _, err := c.roundTrip(clientID, kmsg.NewPtrApiVersionsRequest()); err != nil {
			return nil, err
		}
	}
	return nil, errUnanswered
}

// swap sends a SASL token without a header, as after SASLHandshake 0, and dresses the reply as a later version's.
func (c *conn) swap(token []byte) (kmsg.Response, error) {
	_, _ = c.tcp.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)) // The read reports a closed connection.
	reply, err := c.readFrame()
	if err != nil {
		return nil, c.lost(err)
	}
	return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: reply}, nil
}

// readable reports, without waiting, whether a read would find something.
func (c *conn) readable() bool {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return true
	}
	var peeked error
	err = raw.Control(func(fd uintptr) {
		_, _, peeked = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	})
	return err != nil || !errors.Is(peeked, unix.EAGAIN)
}

func (c *conn) close() {
	c.closed = true
	_ = c.tcp.Close() // Nothing is left to send.
}
