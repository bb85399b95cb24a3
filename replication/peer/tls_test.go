package peer_test

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/secure"
	"millrace/netio/secure/testca"
	"millrace/replication/peer"
)

var (
	authority = testca.New()
	anyNode   = testca.Subject{CommonName: "node", Hosts: []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}}
	trusted   = showing(authority, anyNode)
)

// showing trusts the cluster's authority, whichever has signed its own certificate.
func showing(signer *testca.Authority, subject testca.Subject) peer.TLS {
	cfg := &tls.Config{Certificates: []tls.Certificate{signer.Issue(subject).TLS()}, RootCAs: authority.Pool()}
	return peer.TLS{Config: func() *tls.Config { return cfg }}
}

func lenient(t peer.TLS) peer.TLS {
	t.AllowPlaintext = true
	return t
}

func (r *rig) wantRefusal(err error, cause, logged string) {
	r.t.Helper()
	if !errors.As(err, new(peer.Refusal)) || !strings.Contains(err.Error(), cause) {
		r.t.Errorf("got %v, want a refusal with %q", err, cause)
	}
	if !strings.Contains(r.log.String(), logged) {
		r.t.Errorf("the listener logged %q, want %q", r.log.String(), logged)
	}
	if len(r.accepted) > 0 || r.server.sys.OpenSockets() != 1 || r.client.sys.OpenSockets() != 0 {
		r.t.Errorf("%s: a connection was accepted or left open", cause)
	}
}

func TestNodesOneStepApartInTheChangeToTLSCanTalk(t *testing.T) {
	steps := []peer.TLS{{}, lenient(trusted), trusted}
	for from := range steps {
		for to := max(from-1, 0); to <= min(from+1, len(steps)-1); to++ {
			r := newRig(t, 1)
			r.calling.TLS, r.self.TLS = steps[from], steps[to]
			sock, _, err := r.dial(r.calling, 1)
			if want := from > 0 && to > 0; err != nil || sock.Encrypted() != want || r.accepted[0].Encrypted() != want {
				t.Errorf("from step %d to step %d: encrypted is %t, with %v", from, to, sock.Encrypted(), err)
			}
		}
	}
}

func TestBothSidesLearnWhyTLSFailed(t *testing.T) {
	foreign := showing(testca.New(), anyNode)
	expired := showing(authority, testca.Subject{CommonName: "node", Hosts: anyNode.Hosts, NotAfter: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)})
	for _, c := range []struct {
		caller, listener peer.TLS
		cause, logged    string
	}{
		{peer.TLS{}, trusted, "takes only TLS", "takes only TLS"},
		{trusted, peer.TLS{}, "does not use TLS", "the caller uses TLS"},
		{foreign, trusted, "refused this node's certificate", "unknown authority"},
		{trusted, foreign, "unknown authority", "refused this node's certificate"},
		{expired, trusted, "expired at 2020", "expired at 2020"},
		{trusted, expired, "expired at 2020", "expired at 2020"},
		{trusted, showing(authority, testca.Subject{Hosts: []string{"10.0.0.9"}}), "not 10.0.0.1", "refused this node's certificate"},
		// A bad certificate is no reason to go without.
		{lenient(foreign), lenient(trusted), "refused this node's certificate", "unknown authority"},
		{lenient(trusted), lenient(foreign), "unknown authority", "refused this node's certificate"},
	} {
		r := newRig(t, 1)
		r.calling.TLS, r.self.TLS = c.caller, c.listener
		_, _, err := r.dial(r.calling, 1)
		r.wantRefusal(err, c.cause, c.logged)
	}
}

func TestACertificateIsNoSubstituteForTheSecret(t *testing.T) {
	r := newRig(t, 1)
	r.calling.TLS, r.self.TLS, r.calling.Secret = trusted, trusted, []byte("another secret")
	_, _, err := r.dial(r.calling, 1)
	r.wantRefusal(err, "secrets differ", "secrets differ")
}

// relay stands at a third address with a good certificate. It ends the caller's session,
// and passes the bytes on through one of its own. It counts them in passed.
func (r *rig) relay(passed *int) netip.AddrPort {
	h, target := r.boot("10.0.0.3"), r.addr
	listener, addr, err := h.sys.Listen(netip.AddrPortFrom(h.machine.Addr(), 9093))
	if err != nil {
		r.t.Fatal(err)
	}
	cfg := trusted.Config().Clone()
	cfg.ServerName = target.Addr().String()
	pass := func(from, to *secure.Stream) {
		recv, send := &netio.Op{Kind: netio.Recv, Layer: from, Buf: make([]byte, 2048)}, &netio.Op{Kind: netio.Send, Layer: to}
		send.Done = func(int, error) { h.loop.Submit(recv) }
		recv.Done = func(n int, err error) {
			if err == nil {
				*passed, send.Bufs = *passed+n, [][]byte{recv.Buf[:n]}
				h.loop.Submit(send)
			}
		}
		h.loop.Submit(recv)
	}
	var streams []*secure.Stream
	shake := func(side func(secure.Config) *secure.Stream) func(int, error) {
		return func(sock int, _ error) {
			stream := side(secure.Config{Loop: h.loop, Sock: netio.Socket(sock), TLS: cfg})
			stream.Handshake(func(error) {
				if streams = append(streams, stream); len(streams) == 2 {
					pass(streams[0], streams[1])
					pass(streams[1], streams[0])
				}
			})
		}
	}
	r.on(h, func() {
		h.loop.Submit(&netio.Op{Kind: netio.Accept, Sock: listener, Done: shake(secure.Server)})
		h.loop.Submit(&netio.Op{Kind: netio.Connect, Addr: target, Done: shake(secure.Client)})
	})
	return addr
}

func TestAProofOfTheSecretIsGoodInItsOwnSessionOnly(t *testing.T) {
	r, passed := newRig(t, 1), 0
	r.calling.TLS, r.self.TLS = trusted, trusted
	r.addr = r.relay(&passed)
	_, _, err := r.dial(r.calling, 1)
	r.wantRefusal(err, "secrets differ", "secrets differ")
	if passed == 0 {
		t.Error("the relay passed nothing on")
	}
}

func TestHalfDoneTLSHandshakesDoNotLockPeersOut(t *testing.T) {
	r := newRig(t, 1)
	r.calling.TLS, r.self.TLS = trusted, trusted
	for range 3 * peer.MaxHandshakes {
		r.sendRaw([]byte("\x16\x03\x01\x02\x00\x01"))
		if n := r.server.sys.OpenSockets() - 1; n > peer.MaxHandshakes*3/2 {
			t.Fatalf("strangers hold %d sockets", n)
		}
	}
	r.world.RunFor(100 * time.Millisecond)
	if _, _, err := r.dial(r.calling, 1); err != nil {
		t.Fatal(err)
	}
	r.world.RunFor(2 * time.Second)
	if n := r.server.sys.OpenSockets(); n != 2 {
		t.Fatalf("%d sockets are open besides the listener and the peer's", n-2)
	}
}
