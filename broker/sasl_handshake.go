package broker

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/auth"
	"millrace/coordinator/access"
)

var (
	errSecondHandshake = errors.New("it sent SaslHandshake in the middle of a login")
	errNoSuchMechanism = errors.New("the mechanism is not among sasl.enabled.mechanisms")
)

func handleSASLHandshake(c *call, req *kmsg.SASLHandshakeRequest) {
	conn, l, enabled := c.conn, &c.conn.login, c.node.limits.Logins.Mechanisms
	resp := kmsg.NewPtrSASLHandshakeResponse()
	switch {
	// As in Kafka, only a session that expires can be renewed. A listener without SASL has none.
	case l.stage == admitted && l.session.expires == 0:
		resp.ErrorCode = kerr.IllegalSaslState.Code
		c.respond(resp)
	case l.stage == exchanging:
		resp.ErrorCode = kerr.IllegalSaslState.Code
		c.respond(resp)
		conn.refuse(errSecondHandshake)
	case !slices.Contains(enabled, req.Mechanism):
		conn.shard.audit.LoginFailed(access.Client{Host: conn.who.Host}, req.Mechanism, errNoSuchMechanism)
		resp.ErrorCode, resp.SupportedMechanisms = kerr.UnsupportedSaslMechanism.Code, enabled
		c.respond(resp)
		conn.finish()
	default:
		l.begin(auth.Mechanism(req.Mechanism), req.Version == 0)
		resp.SupportedMechanisms = enabled
		c.respond(resp)
	}
}
