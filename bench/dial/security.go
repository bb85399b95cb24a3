package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// Security is what a listener asks of a client. The zero value is plaintext without a login.
type Security struct {
	TLS  *tls.Config // Without a ServerName, the certificate must name the host that is dialled.
	SASL sasl.Mechanism
}

// Options returns more, and what makes a franz-go client connect in this way.
func (s Security) Options(more ...kgo.Opt) []kgo.Opt {
	if s.TLS != nil {
		more = append(more, kgo.DialTLSConfig(s.TLS))
	}
	if s.SASL != nil {
		more = append(more, kgo.SASL(s.SASL))
	}
	return more
}

// Dial connects and logs in, unless ctx ends first. The connection outlives ctx, and
// never logs in again.
func (s Security) Dial(ctx context.Context, addr string) (*Conn, error) {
	connect := new(net.Dialer).DialContext
	if s.TLS != nil {
		connect = (&tls.Dialer{Config: s.TLS}).DialContext
	}
	socket, err := connect(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := newConn(socket)
	if s.SASL == nil {
		return c, nil
	}
	keep := context.AfterFunc(ctx, c.Abort)
	err = c.login(ctx, s.SASL, addr)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		c.Abort()
		return nil, fmt.Errorf("logging in to %s with %s: %w", addr, s.SASL.Name(), err)
	}
	return c, nil
}

func (c *Conn) login(ctx context.Context, mechanism sasl.Mechanism, addr string) error {
	var offer kmsg.SASLHandshakeResponse
	if err := c.Ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}, &offer); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(offer.ErrorCode); err != nil {
		return fmt.Errorf("%w (the broker offers %q)", err, offer.SupportedMechanisms)
	}
	session, token, err := mechanism.Authenticate(ctx, addr)
	for done := false; err == nil && (!done || len(token) > 0); {
		var challenge []byte
		if challenge, err = c.authenticate(token); err != nil || done {
			break
		}
		done, token, err = session.Challenge(challenge)
	}
	return err
}

func (c *Conn) authenticate(token []byte) (challenge []byte, err error) {
	var resp kmsg.SASLAuthenticateResponse
	if err := c.Ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}, &resp); err != nil {
		return nil, err
	}
	return resp.SASLAuthBytes, kerr.ErrorForCode(resp.ErrorCode)
}
