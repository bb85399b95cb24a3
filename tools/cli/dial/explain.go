package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// explain puts into words an error that says by itself that a retry is no use. It returns nil for any other.
func (s *Security) explain(address string, err error) error {
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return s.explainCertificate(address, invalid.Err)
	}
	if alert := remoteAlert(err); alert != nil {
		return s.explainAlert(address, alert)
	}
	switch {
	case s.SASL == nil:
		return nil
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("%s refused the login of %q: the password %s is wrong, or there is no such user for %s", address, s.User, s.passwordSource, s.SASL.Name())
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("%s does not offer %s; choose another --mechanism", address, s.SASL.Name())
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("%s takes no login; leave out --user and MILLRACE_USER, or name a sasl_ssl or sasl_plaintext listener", address)
	}
	return nil
}

func (s *Security) explainCertificate(address string, err error) error {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		if s.ca != "" {
			return fmt.Errorf("the certificate of %s is signed by an unknown authority, not by one in %s; name the right one with --tls-ca", address, s.ca)
		}
		if s.config != "" {
			return fmt.Errorf("the certificate of %s is signed by an unknown authority; name the right one with ssl.truststore.location in %s, or with --tls-ca", address, s.config)
		}
		return fmt.Errorf("the certificate of %s is signed by an unknown authority; name that authority's certificate with --tls-ca", address)
	}
	if _, other := errors.AsType[x509.HostnameError](err); other {
		return fmt.Errorf("the certificate of %s is for another name (%w); connect by that name, or give it with --tls-server-name", address, err)
	}
	return fmt.Errorf("the certificate of %s is not valid: %w", address, err)
}

func (s *Security) explainAlert(address string, alert error) error {
	switch text := alert.Error(); {
	case strings.Contains(text, "internal error"):
		return nil // The broker may get over it.
	case !strings.Contains(text, "certificate"):
		return fmt.Errorf("%s refused the TLS handshake (%w)", address, alert)
	case s.TLS.GetClientCertificate == nil:
		return fmt.Errorf("%s requires a client certificate; add --tls-client-cert and --tls-client-key", address)
	default:
		return fmt.Errorf("%s refused the certificate in %s (%w)", address, s.certificateSource, alert)
	}
}

// remoteAlert returns the TLS alert that the other side sent, if err is one. Its type is not exported.
func remoteAlert(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
}
