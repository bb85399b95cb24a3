package netio_test

import (
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/secure"
	"millrace/netio/secure/testca"
)

// hello returns the first bytes that a client sends.
func (r *rig) hello() []byte {
	dialed, accepted := r.pair()
	client := r.shake(secure.Client, dialed, clientConfig())
	var hello []byte
	for len(hello) < 5 || len(hello) < 5+int(hello[3])<<8+int(hello[4]) {
		hello = append(hello, r.want(r.start(netio.Op{Kind: netio.Recv, Sock: accepted}), nil).lent...)
	}
	r.sys.CloseSocket(accepted)
	if err := await(r, client.shaken); !errors.Is(err, secure.ErrHungUp) {
		r.Fatalf("a client whose server left got %v", err)
	}
	client.close()
	return hello
}

// greet sends p to a new server, and returns with the socket that did.
func (r *rig) greet(cfg *tls.Config, p []byte) (netio.Socket, *session) {
	dialed, accepted := r.pair()
	server := r.shake(secure.Server, accepted, cfg)
	if len(p) > 0 {
		r.run(sendOp(dialed, p))
	}
	return dialed, server
}

func TestTLSHandshakeEndsCleanlyAtAnyPoint(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		hello := r.hello()
		for _, sent := range []int{0, 1, 100, len(hello)} {
			for _, want := range []error{secure.ErrHungUp, netio.ErrCanceled} {
				dialed, server := r.greet(serverConfig(), hello[:sent])
				if sent == len(hello) { // The server is past its arithmetic.
					r.run(netio.Op{Kind: netio.Recv, Sock: dialed, Buf: make([]byte, 1)})
				}
				if errors.Is(want, netio.ErrCanceled) {
					r.do(server.Abort)
				} else if r.sys.CloseSocket(dialed); sent == 0 {
					want = io.EOF
				}
				if err := await(r, server.shaken); !errors.Is(err, want) {
					r.Errorf("after %d bytes: got %v, want %v", sent, err, want)
				}
				server.close()
			}
		}
		r.wantNoHandshakes()
	})
}

func (r *rig) wantCause(err error, cause string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > 600 {
		r.Errorf("got %v, want %q", err, cause)
	}
}

func TestTLSHandshakeNamesWhatIsNotOne(t *testing.T) {
	r := newSimRig(t)
	// A message may have 64 KiB, and this one comes a byte to a record.
	endless := "\x16\x03\x01\x00\x04\x01\x00\xff\xff" + strings.Repeat("\x16\x03\x01\x00\x01\x00", 11_000)
	for cause, text := range map[string]string{"plaintext where TLS is expected": "GET / HTTP/1.1\r\n", "exceeds 65536 bytes": endless} {
		_, server := r.greet(serverConfig(), []byte(text))
		r.wantCause(await(r, server.shaken), cause)
		server.close()
	}
	r.wantNoHandshakes()
}

func TestTLSHandshakeNamesWhatIsWrongWithACertificate(t *testing.T) {
	past, future := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), time.Now().AddDate(9, 0, 0)
	shows := func(a *testca.Authority, s testca.Subject) func(client, _ *tls.Config) {
		cert := a.Issue(s).TLS()
		return func(client, _ *tls.Config) {
			client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
		}
	}
	expired := authority.Issue(testca.Subject{CommonName: "server", Hosts: []string{"server"}, NotAfter: past}).TLS()
	for cause, spoil := range map[string]func(client, server *tls.Config){
		`it sent no certificate`:                                func(_, _ *tls.Config) {},
		`its certificate "CN=ann" expired at 2020-01-02T`:       shows(authority, testca.Subject{CommonName: "ann", NotAfter: past}),
		`its certificate "CN=ann" is not valid until`:           shows(authority, testca.Subject{CommonName: "ann", NotBefore: future}),
		`"CN=a\nb" is signed by an unknown authority, "CN=test`: shows(testca.New(), testca.Subject{CommonName: "a\nb"}),
		`its certificate "CN=longlong`:                          shows(testca.New(), testca.Subject{CommonName: strings.Repeat("long", 5000)}),
		`it refused this node's certificate`:                    func(client, _ *tls.Config) { client.ServerName = "another" },
		`this node, whose certificate "CN=server" expired at`:   func(_, server *tls.Config) { server.Certificates[0] = expired },
		`no TLS version in common`: func(client, server *tls.Config) {
			client.MaxVersion, server.MinVersion = tls.VersionTLS12, tls.VersionTLS13
		},
	} {
		r, clientCfg, serverCfg := newSimRig(t), clientConfig(), serverConfig()
		serverCfg.ClientAuth, serverCfg.ClientCAs = tls.RequireAndVerifyClientCert, authority.Pool()
		spoil(clientCfg, serverCfg)
		client, _, server := r.visit(clientCfg, serverCfg)
		err := client.Handshake()
		r.wantCause(await(r, server.shaken), cause)
		if err == nil { // In TLS 1.3 the verdict on a client follows its handshake.
			_, err = client.Read(make([]byte, 1))
			r.wantCause(err, "remote error")
		}
		server.close()
	}
}

func TestTLSHandshakeUnderstandsOpenSSLsRefusal(t *testing.T) {
	r := newSimRig(t)
	const unknownAuthority = "\x15\x03\x03\x00\x02\x02\x30"
	_, server := r.greet(serverConfig(), append(r.hello(), unknownAuthority...))
	r.wantCause(await(r, server.shaken), "does not know the authority")
	server.close()
}

func TestSlowHandshakesHoldUpNoSessionAndTakeOneWorker(t *testing.T) {
	onRealBackends(t, func(r *rig) {
		client, server := r.sessions()
		var computed atomic.Int32
		entered, release, slow := make(chan bool, 8), make(chan bool), serverConfig()
		slow.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			computed.Add(1)
			entered <- true
			<-release
			return nil, nil
		}
		hello, strangers := r.hello(), []*session(nil)
		for range cap(entered) {
			_, stranger := r.greet(slow, hello)
			strangers = append(strangers, stranger)
		}
		await(r, entered)

		r.want(client.send(noise(1, 100)), nil)
		server.expect(noise(1, 100), 0)
		r.hello() // Nor do the calls that this loop makes wait.

		for _, stranger := range strangers {
			r.do(stranger.Abort)
		}
		close(release)
		for _, stranger := range strangers {
			r.wantCause(await(r, stranger.shaken), netio.ErrCanceled.Error())
			stranger.close()
		}
		if n := computed.Load(); n != 1 {
			r.Errorf("%d handshakes were computed, though all but the first were given up as they waited", n)
		}
		r.wantNoHandshakes()
	})
}
