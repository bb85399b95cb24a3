package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// The first byte of a record.
const alertRecord, handshakeRecord = 21, 22

// ErrPlaintext ends a handshake with an end that does not speak TLS.
var ErrPlaintext = errors.New("it sent plaintext where TLS is expected; set both ends to use TLS")

// ErrHungUp ends a handshake that the other end left without giving a cause.
var ErrHungUp = errors.New("it hung up during the TLS handshake; it may not use TLS, or not trust this certificate")

var (
	errLongHandshake = fmt.Errorf("its TLS handshake exceeds %d bytes", maxHandshake)
	errKeyUpdates    = errors.New("it asks for new TLS keys faster than it takes answers")
)

// LooksLikeHello reports whether the first bytes on a plaintext port, of which it needs
// three, start a TLS handshake.
func LooksLikeHello(first []byte) bool {
	return len(first) >= 3 && first[0] == handshakeRecord && first[1] == 3 && first[2] <= 4
}

// CheckDates returns an error that says so if cert has expired or is not valid yet.
func CheckDates(cert *x509.Certificate, now time.Time) error {
	switch {
	case now.After(cert.NotAfter):
		return fmt.Errorf("certificate %q expired at %s", cert.Subject, cert.NotAfter.UTC().Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("certificate %q is not valid until %s", cert.Subject, cert.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}

// explain puts an error of crypto/tls in an operator's words. "It" is the other end.
func (s *Stream) explain(err error) error {
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainTheirs(bad, s.cfg.Loop.Now())
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return s.explainAlert(alert.Err)
	}
	switch text := err.Error(); {
	case strings.Contains(text, "didn't provide a certificate"):
		return errors.New("it sent no certificate, and this listener requires one")
	case strings.Contains(text, "unsupported versions"), strings.Contains(text, "unsupported protocol version"):
		return fmt.Errorf("the two ends have no TLS version in common: %w", err)
	}
	return err
}

func explainTheirs(bad *tls.CertificateVerificationError, now time.Time) error {
	leaf := bad.UnverifiedCertificates[0]
	if err := CheckDates(leaf, now); err != nil {
		return fmt.Errorf("its %w", err)
	}
	if errors.As(bad, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("its certificate %q is signed by an unknown authority, %q", leaf.Subject, leaf.Issuer)
	}
	return fmt.Errorf("its certificate %q is refused: %w", leaf.Subject, bad.Err)
}

// explainAlert looks at our own dates, since many libraries have one alert for every
// fault of a certificate.
func (s *Stream) explainAlert(alert error) error {
	text := alert.Error()
	if strings.Contains(text, "protocol version") {
		return fmt.Errorf("the two ends have no TLS version in common: %w", alert)
	}
	if !strings.Contains(text, "certificate") {
		return fmt.Errorf("it ended the TLS session: %w", alert)
	}
	if ours := s.cfg.TLS.Certificates; len(ours) > 0 && ours[0].Leaf != nil {
		if err := CheckDates(ours[0].Leaf, s.cfg.Loop.Now()); err != nil {
			return fmt.Errorf("it refused this node, whose %w", err)
		}
	}
	return fmt.Errorf("it refused this node's certificate, whose authority or host names it may not know: %w", alert)
}
