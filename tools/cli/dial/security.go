package dial

import (
	"cmp"
	"crypto/tls"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"millrace/coordinator/access"
)

// A Security is all that a client needs to be let in.
type Security struct {
	TLS  *tls.Config    // Nil for plaintext.
	SASL sasl.Mechanism // Nil for no login.
	User string

	ca, config, certificateSource, passwordSource string
}

// Principal is who the brokers take the client for. It is empty for a certificate
// without a login, whose subject they may map to any name.
func (s *Security) Principal() string {
	switch {
	case s.SASL != nil:
		return access.UserPrefix + s.User
	case s.TLS != nil && s.TLS.GetClientCertificate != nil:
		return ""
	default:
		return access.Anonymous
	}
}

// Scheme is the kind of listener that s is for.
func (s *Security) Scheme() string {
	scheme := "plaintext"
	if s.TLS != nil {
		scheme = "ssl"
	}
	if s.SASL != nil {
		return "sasl_" + scheme
	}
	return scheme
}

// Options configure a client.
func (s *Security) Options() (opts []kgo.Opt) {
	if s.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(s.TLS))
	}
	if s.SASL != nil {
		opts = append(opts, kgo.SASL(s.SASL))
	}
	return opts
}

// ExposesPassword reports whether the password would cross the network as it is.
func (s *Security) ExposesPassword() bool {
	return s.TLS == nil && s.SASL != nil && s.SASL.Name() == "PLAIN"
}

// TrustFlags are the flags with which another user would trust the same brokers.
func (s *Security) TrustFlags() (words []string) {
	switch {
	case s.TLS == nil:
		return nil
	case s.TLS.RootCAs == nil:
		words = []string{"--tls"}
	default:
		words = []string{"--tls-ca", cmp.Or(s.ca, "CA.pem")} // A store is no use to this flag.
	}
	if s.TLS.ServerName != "" {
		words = append(words, "--tls-server-name", s.TLS.ServerName)
	}
	return words
}
