package broker

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/netio/secure"
)

const (
	// minFrame is the size of the shortest request header.
	minFrame = 10
	// minToken is the size of the shortest bare SASL token, which just fills the prefix.
	minToken = prefixSize - 4
)

var errHello = errors.New("it began a TLS handshake, and this listener has no TLS")

// begin reports whether a request may begin to arrive.
func (in *inbound) begin() bool {
	in.progressed, in.progressLen = in.conn.shard.loop.Elapsed(), 0
	return in.conn.admits()
}

func (in *inbound) key() kmsg.Key { return kmsg.Key(binary.BigEndian.Uint16(in.prefix[4:])) }

// checkPrefix judges as much of the prefix as has come.
func (in *inbound) checkPrefix() {
	if in.prefixLen < 4 {
		return
	}
	in.size = int(int32(binary.BigEndian.Uint32(in.prefix[:])))
	if in.conn.login.wantsToken() {
		in.checkToken()
	} else if err := in.checkRequest(); err != nil {
		in.conn.refuse(err)
	}
}

func (in *inbound) checkRequest() error {
	limits, key := &in.conn.shard.node.limits, in.key()
	switch {
	case in.size < minFrame:
		return fmt.Errorf("a request cannot have %d bytes", in.size)
	case in.size > limits.MaxRequestBytes && secure.LooksLikeHello(in.prefix[:in.prefixLen]):
		return errHello
	case in.size > limits.MaxRequestBytes:
		return fmt.Errorf("a request of %d bytes exceeds socket.request.max.bytes (%d); is the client using HTTP?", in.size, limits.MaxRequestBytes)
	case in.prefixLen < prefixSize:
		return nil
	case !carriesBatches(key) && in.size > limits.MaxAdminRequestBytes:
		return fmt.Errorf("a %s request of %d bytes exceeds admin.request.max.bytes (%d)", mirrorwire.KeyName(key), in.size, limits.MaxAdminRequestBytes)
	}
	if err := checkServed(key, int16(binary.BigEndian.Uint16(in.prefix[6:]))); err != nil {
		return err
	}
	return in.conn.login.screen(key, in.size)
}

// checkToken is for a frame without a header. Its prefix holds part of a secret, and no error quotes that.
func (in *inbound) checkToken() {
	c := in.conn
	if in.size < minToken {
		c.refuse(fmt.Errorf("a SASL token cannot have %d bytes", in.size))
		return
	}
	if in.prefixLen < prefixSize {
		return
	}
	if err := c.login.screen(kmsg.SASLAuthenticate, in.size); err != nil {
		c.refuse(err)
		return
	}
	in.openFrame(0)
	in.arrived()
}

// admit opens the frame of a request whose turn has come. Until then the request stays in
// the socket, so a client that is over its quota holds no memory that others could use.
func (in *inbound) admit(atHand []byte) bool {
	switch wait, err := in.conn.meter.admit(in.key(), in.size, atHand); {
	case err != nil:
		in.conn.refuse(err)
	case wait > 0:
		in.pause(wait)
	default:
		in.openFrame(len(atHand))
		return true
	}
	return false
}

// openFrame gives the frame a first buffer, with room for the bytes that are at hand.
func (in *inbound) openFrame(atHand int) {
	in.grow(in.firstCapacity(prefixSize - 4 + atHand))
	in.frame.buf = append(in.frame.buf, in.prefix[4:]...)
}
