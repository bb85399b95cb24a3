package node

import (
	"crypto/tls"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// A Scheme is a kind of listener, and a value of the clients' security.protocol.
type Scheme string

// The schemes.
const (
	Plaintext     Scheme = "plaintext"
	SSL           Scheme = "ssl"
	SASLPlaintext Scheme = "sasl_plaintext"
	SASLSSL       Scheme = "sasl_ssl"
)

// A Mechanism is a value of the clients' sasl.mechanism.
type Mechanism string

// The mechanisms.
const (
	Plain    Mechanism = "PLAIN"
	SCRAM256 Mechanism = "SCRAM-SHA-256"
	SCRAM512 Mechanism = "SCRAM-SHA-512"
)

// A Login is how a client reaches a node, and who it is there. The zero value suits a node without a Realm.
type Login struct {
	Scheme Scheme
	// User is a principal without its "User:".
	User string
	// Mechanism and Password are for SASL.
	Mechanism Mechanism
	Password  string
	// TLS is nil for plaintext. The PEM files say the same to other programs.
	TLS                       *tls.Config
	CAFile, CertFile, KeyFile string
}

// Principal is the user as rules name it.
func (l Login) Principal() string { return "User:" + l.User }

// Protocol is the scheme as Kafka spells it.
func (l Login) Protocol() string { return strings.ToUpper(string(l.Scheme)) }

// SASL is franz-go's side of the mechanism, or nil.
func (l Login) SASL() sasl.Mechanism {
	switch l.Mechanism {
	case Plain:
		return plain.Auth{User: l.User, Pass: l.Password}.AsMechanism()
	case SCRAM256:
		return scram.Auth{User: l.User, Pass: l.Password}.AsSha256Mechanism()
	case SCRAM512:
		return scram.Auth{User: l.User, Pass: l.Password}.AsSha512Mechanism()
	}
	return nil
}

func (l Login) options() (opts []kgo.Opt) {
	if l.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(l.TLS))
	}
	if mechanism := l.SASL(); mechanism != nil {
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts
}

// As is the same process as another user sees it, at the listener of the login's scheme.
func (n *Node) As(l Login) *Node {
	seen := *n
	seen.Login, seen.Addr = l, n.cfg.site.listeners[l.Scheme]
	return &seen
}

// As is the same cluster, whose Client and Seeds are for another user.
func (c *Cluster) As(l Login) *Cluster {
	seen := *c
	seen.Login, seen.seeds = l, nil
	for _, m := range c.Members {
		seen.seeds = append(seen.seeds, m.Config.site.listeners[l.Scheme])
	}
	return &seen
}

// Unrestricted is the same cluster for a user whom no rule binds.
func (c *Cluster) Unrestricted() *Cluster {
	if realm := c.Members[0].Config.Realm; realm != nil {
		return c.As(realm.Admin)
	}
	return c
}
