package peer

import (
	"crypto/tls"
	"errors"
	"io"
	"syscall"

	"millrace/netio"
	"millrace/netio/secure"
)

// TLS says how a node's links are encrypted. The zero value leaves them plain.
type TLS struct {
	// Config returns the newest certificate, and in RootCAs the authorities of the other
	// nodes' certificates. It is called on loops.
	Config func() *tls.Config
	// AllowPlaintext also lets the node talk with those that have no TLS yet, so that a
	// cluster can change over one node at a time.
	AllowPlaintext bool
}

// refusesPlaintext reports whether every link must be encrypted.
func (t TLS) refusesPlaintext() bool { return t.Config != nil && !t.AllowPlaintext }

// mutual has both ends show a certificate. A caller also checks the host that it dialed.
func (t TLS) mutual(host string) *tls.Config {
	given := t.Config()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		Certificates: given.Certificates, Time: given.Time,
		RootCAs: given.RootCAs, ServerName: host,
		ClientCAs: given.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert,
		// Left to choose, a caller withholds a certificate of the wrong authority, and
		// nobody learns that cause.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &given.Certificates[0], nil },
	}
}

// A Socket is a connection that has shaken hands, with its TLS session if it has one. It
// may go to any loop.
type Socket struct {
	raw    netio.Socket
	stream *secure.Stream
}

// Encrypted reports whether s has a TLS session.
func (s Socket) Encrypted() bool { return s.stream != nil }

// Unwrap gives s to the loop that calls, for an owner that needs no frames. The stream is
// nil in plaintext.
func (s Socket) Unwrap(loop *netio.Loop, pool *netio.Pool) (netio.Socket, *secure.Stream) {
	if s.stream != nil {
		s.stream.Move(loop, pool)
	}
	return s.raw, s.stream
}

// Close frees a Socket that no Conn has taken over.
func (s Socket) Close(sys netio.System) { sys.CloseSocket(s.raw) }

const (
	bindingLabel = "EXPERIMENTAL millrace peer"
	bindingSize  = 32
)

// encrypt shakes hands by TLS, and starts the transcript with a value that only this
// session's two ends know (RFC 5705). So a proof of the secret is good in no other
// session, and whoever stands between two nodes cannot pass it on.
func (x *exchange) encrypt(stream *secure.Stream, then func()) {
	x.stream, x.op.Layer = stream, stream
	stream.Handshake(func(err error) {
		if err == nil {
			state := stream.State()
			x.transcript, err = state.ExportKeyingMaterial(bindingLabel, nil, bindingSize)
		}
		x.proceed(err, then)
	})
}

var (
	errNoTLSHere  = Refusal{"the caller uses TLS, and this peer listener does not; a caller with --peer-allow-plaintext tries again without"}
	errNoTLSThere = Refusal{"the node at that address does not use TLS; give it --peer-listen ssl://HOST:PORT, or give this one --peer-allow-plaintext until it does"}
	errTLSOnly    = Refusal{"one node takes only TLS from its peers, and the other called in plaintext; give every node --peer-listen ssl://HOST:PORT"}
)

// judgeTLS makes a Refusal of a session's error, unless that is the connection's.
func judgeTLS(err error) error {
	switch {
	case errors.Is(err, secure.ErrPlaintext):
		return errNoTLSThere
	case hungUp(err), errors.Is(err, netio.ErrCanceled):
		return err
	}
	return Refusal{printable(err.Error())}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, secure.ErrHungUp) || errors.As(err, new(syscall.Errno))
}
