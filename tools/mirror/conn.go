package mirror

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	dialTimeout = 10 * time.Second
	// silenceLimit is how long a broker may take or give no byte while it owes an answer.
	silenceLimit = 45 * time.Second
	maxResponse  = 256 << 20
	ioStep       = 1 << 20 // A deadline covers this much, so that a slow link is not taken for a dead one.
)

// A conn is a connection to one broker, for what franz-go cannot do: our own request,
// and fetches into our own buffers. One goroutine may send while another receives.
type conn struct {
	socket         net.Conn
	reader         *bufio.Reader
	formatter      *kmsg.RequestFormatter
	newest         map[int16]int16 // The broker's newest version of each request.
	sent, received int32
	out            []byte
	loginEnds      time.Time // Zero if the login lasts.
	idleSince      time.Time
}

func (e *Endpoint) dial(ctx context.Context, address string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	connect := new(net.Dialer).DialContext
	if e.TLS != nil {
		connect = (&tls.Dialer{Config: e.TLS}).DialContext
	}
	socket, err := connect(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, reader: bufio.NewReader(socket), formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(e.ClientID))}
	keep := context.AfterFunc(ctx, c.close)
	if err = c.learnVersions(); err == nil && e.SASL != nil {
		err = c.login(ctx, e.SASL, address)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return c, nil
}

// close may be called by any goroutine, and does not wait for the broker.
func (c *conn) close() {
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	socket.Close()
}

func (c *conn) learnVersions() error {
	var resp kmsg.ApiVersionsResponse
	if _, err := c.ask(&kmsg.ApiVersionsRequest{}, &resp, nil); err != nil {
		return err
	}
	c.newest = make(map[int16]int16, len(resp.ApiKeys))
	for _, key := range resp.ApiKeys {
		c.newest[key.ApiKey] = key.MaxVersion
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (c *conn) login(ctx context.Context, mechanism sasl.Mechanism, address string) error {
	began := time.Now()
	var offer kmsg.SASLHandshakeResponse
	if _, err := c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}, &offer, nil); err != nil {
		return err
	}
	if offer.ErrorCode != 0 {
		return kerr.ErrorForCode(offer.ErrorCode)
	}
	session, token, err := mechanism.Authenticate(ctx, address)
	for done := false; err == nil && (!done || len(token) > 0); {
		var resp kmsg.SASLAuthenticateResponse
		if _, err = c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}, &resp, nil); err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if resp.SessionLifetimeMillis > 0 {
			c.loginEnds = began.Add(time.Duration(min(resp.SessionLifetimeMillis, 1<<40)) * time.Millisecond / 4 * 3)
		}
		if err != nil || done {
			break
		}
		done, token, err = session.Challenge(resp.SASLAuthBytes)
	}
	return err
}

// expiring reports whether it is time to log in again, which is done on a new connection.
func (c *conn) expiring() bool { return !c.loginEnds.IsZero() && time.Now().After(c.loginEnds) }

// ask sends a request and reads its answer into buf, which it returns, and to which resp points.
func (c *conn) ask(req kmsg.Request, resp kmsg.Response, buf []byte) ([]byte, error) {
	c.sent++
	c.out = c.formatter.AppendRequest(c.out[:0], req, c.sent)
	if err := c.write(c.out); err != nil {
		return buf, err
	}
	buf, err := c.receive(buf)
	if err != nil {
		return buf, err
	}
	resp.SetVersion(req.GetVersion())
	r := kbin.Reader{Src: buf}
	if resp.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	return buf, resp.ReadFrom(r.Src)
}

// write sends the pieces without joining them.
func (c *conn) write(pieces ...[]byte) error {
	for rest := net.Buffers(pieces); ; {
		_ = c.socket.SetWriteDeadline(time.Now().Add(silenceLimit)) // On a closed socket the write fails too.
		n, err := rest.WriteTo(c.socket)
		if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() || n == 0 {
			return err
		}
	}
}

// receive reads what follows the next answer's correlation id into buf, which grows as bytes arrive.
func (c *conn) receive(buf []byte) ([]byte, error) {
	var head [8]byte
	if err := c.read(head[:]); err != nil {
		return buf, err
	}
	c.received++
	size, id := int(binary.BigEndian.Uint32(head[:]))-4, int32(binary.BigEndian.Uint32(head[4:]))
	if size < 0 || size > maxResponse || id != c.received {
		return buf, fmt.Errorf("the broker sent %d bytes for request %d, when %d was due", size, id, c.received)
	}
	for buf = buf[:0]; len(buf) < size; {
		had, step := len(buf), min(size-len(buf), ioStep)
		if had+step > cap(buf) {
			buf = slices.Grow(buf, min(size-had, max(16*ioStep, had)))
		}
		buf = buf[:had+step]
		if err := c.read(buf[had:]); err != nil {
			return buf, err
		}
	}
	return buf, nil
}

func (c *conn) read(into []byte) error {
	_ = c.socket.SetReadDeadline(time.Now().Add(silenceLimit)) // On a closed socket the read fails too.
	_, err := io.ReadFull(c.reader, into)
	return err
}
