package members

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxResponse = 64 << 20

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("millrace-bench"))

// A conn carries one request at a time.
type conn struct {
	net.Conn
	reader   *bufio.Reader
	buf      []byte
	requests int32
}

// dial returns a connection that closes with ctx.
func dial(ctx context.Context, addr string) (*conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { c.Close() })
	return &conn{Conn: c, reader: bufio.NewReader(c)}, nil
}

// ask sends a request whose version has tagged fields. The byte fields of resp are
// valid until the next one.
func (c *conn) ask(req kmsg.Request, resp kmsg.Response) error {
	c.requests++
	c.buf = formatter.AppendRequest(c.buf[:0], req, c.requests)
	_, err := c.Write(c.buf)
	if err == nil {
		resp.SetVersion(req.GetVersion())
		err = c.receive(resp)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return nil
}

func (c *conn) receive(resp kmsg.Response) error {
	if _, err := io.ReadFull(c.reader, c.buf[:4]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(c.buf))
	if size > maxResponse {
		return fmt.Errorf("the answer claims %d bytes", size)
	}
	c.buf = slices.Grow(c.buf[:0], size)[:size]
	if _, err := io.ReadFull(c.reader, c.buf); err != nil {
		return err
	}
	r := kbin.Reader{Src: c.buf}
	if id := r.Int32(); id != c.requests {
		return fmt.Errorf("the answer is to request %d, not %d", id, c.requests)
	}
	kmsg.SkipTags(&r)
	return resp.ReadFrom(r.Src)
}

// refusal is the error for an answer's code, if it has one.
func refusal(req kmsg.Request, code int16) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), kerr.ErrorForCode(code))
}
