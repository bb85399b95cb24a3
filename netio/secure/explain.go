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
	errNoCertificate = errors.New("it sent no certificate, and this listener requires one; clients also withhold one that another authority has signed")
	// In TLS 1.3, OpenSSL refuses a certificate in plaintext, where crypto/tls expects a sealed record.
	errUnreadableAlert = errors.New("it broke off the TLS handshake, most likely because it does not know the authority or host names of this node's certificate")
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

// maxCause bounds an error's text, which may quote what the other end chose.
const maxCause = 512

// explain puts an error of crypto/tls in an operator's words. "It" is the other end.
func (s *Stream) explain(err error) error {
	if err == nil {
		return nil
	}
	if err = s.reword(err); len(err.Error()) > maxCause {
		return errors.New(strings.ToValidUTF8(err.Error()[:maxCause], "") + "...")
	}
	return err
}

func (s *Stream) reword(err error) error {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainTheirs(bad, s.cfg.Loop.Now())
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch text, alert := err.Error(), op != nil && op.Op == "remote error"; {
	case strings.Contains(text, "unsupported versions"), strings.Contains(text, "protocol version"):
		return fmt.Errorf("the two ends have no TLS version in common: %w", err)
	case strings.Contains(text, "didn't provide a certificate"):
		return errNoCertificate
	case strings.Contains(text, "invalid signature by the"):
		return fmt.Errorf("its key does not match its certificate: %w", err)
	case alert && strings.Contains(text, "certificate"):
		return s.blameOurs(fmt.Errorf("it refused this node's certificate, whose authority or host names it may not know: %w", op.Err))
	case alert:
		return fmt.Errorf("it ended the TLS session: %w", op.Err)
	case !s.established && strings.Contains(text, "bad record MAC"):
		return s.blameOurs(errUnreadableAlert)
	case errors.Is(err, ErrHungUp) && !s.wire.dialed:
		return s.blameOurs(err)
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

// blameOurs prefers a fault in our own dates to a guess, since many libraries have one
// alert for every fault of a certificate, and some send none.
func (s *Stream) blameOurs(guess error) error {
	if ours := s.cfg.TLS.Certificates; len(ours) > 0 && ours[0].Leaf != nil {
		if err := CheckDates(ours[0].Leaf, s.cfg.Loop.Now()); err != nil {
			return fmt.Errorf("it refused this node, whose %w", err)
		}
	}
	return guess
}
