package netio_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"runtime"
	"slices"
	"time"

	"millrace/netio"
	"millrace/netio/secure"
	"millrace/netio/secure/testca"
)

var (
	authority  = testca.New()
	serverCert = authority.Issue(testca.Subject{CommonName: "server", Hosts: []string{"server"}}).TLS()
)

func serverConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{serverCert}, SessionTicketsDisabled: true}
}

func clientConfig() *tls.Config {
	return &tls.Config{RootCAs: authority.Pool(), ServerName: "server"}
}

// A session is one end of a TLS connection, with a pool of its own.
type session struct {
	*secure.Stream
	r      *rig
	sock   netio.Socket
	pool   *netio.Pool
	shaken chan error
	scarce bool
}

// shake starts a handshake on sock.
func (r *rig) shake(side func(secure.Config) *secure.Stream, sock netio.Socket, cfg *tls.Config) *session {
	s := &session{r: r, sock: sock, pool: netio.NewPool(1 << 20), shaken: make(chan error, 1)}
	r.do(func() {
		s.Stream = side(secure.Config{Loop: r.loop, Sock: sock, Pool: s.pool, TLS: cfg, Scarce: func() bool { return s.scarce }})
		s.Handshake(func(err error) { s.shaken <- err })
	})
	return s
}

func (r *rig) sessions() (client, server *session) {
	r.Helper()
	dialed, accepted := r.pair()
	client, server = r.shake(secure.Client, dialed, clientConfig()), r.shake(secure.Server, accepted, serverConfig())
	r.must(await(r, client.shaken))
	r.must(await(r, server.shaken))
	return client, server
}

func (s *session) start(op netio.Op) *call {
	op.Sock, op.Layer = s.sock, s.Stream
	return s.r.start(op)
}

func (s *session) send(bufs ...[]byte) *call { return s.start(netio.Op{Kind: netio.Send, Bufs: bufs}) }

func (s *session) recv(buf []byte) *call { return s.start(netio.Op{Kind: netio.Recv, Buf: buf}) }

// expect receives want into buffers of the given sizes in turn. Zero borrows one.
func (s *session) expect(want []byte, sizes ...int) {
	s.r.Helper()
	got := make([]byte, 0, len(want))
	for i := 0; len(got) < len(want); i++ {
		if size := min(sizes[i%len(sizes)], len(want)-len(got)); size == 0 {
			got = append(got, s.r.want(s.recv(nil), nil).lent...)
		} else {
			got = got[:len(got)+s.r.want(s.recv(got[len(got):][:size]), nil).n]
		}
	}
	s.r.equal(got, want)
}

func (s *session) held() (n int) {
	s.r.do(func() { n = s.pool.InUse() })
	return n
}

// close also checks that the session leaves nothing behind.
func (s *session) close() {
	s.r.Helper()
	closed := make(chan bool, 1)
	s.r.do(func() { s.Close(func() { closed <- true }) })
	await(s.r, closed)
	s.r.sys.CloseSocket(s.sock)
	if n := s.held(); n != 0 {
		s.r.Errorf("a closed session holds %d bytes", n)
	}
}

func (r *rig) wantNoHandshakes() {
	r.Helper()
	stacks := make([]byte, 1<<20)
	if n := bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("secure.(*handshake).run(")); n > 0 {
		r.Errorf("%d handshakes keep a goroutine", n)
	}
}

// A rigConn lets crypto/tls itself be the other end. It writes in pieces.
type rigConn struct {
	net.Conn
	r     *rig
	sock  netio.Socket
	piece int
}

func (c *rigConn) Read(p []byte) (int, error) {
	got := await(c.r, c.r.start(netio.Op{Kind: netio.Recv, Sock: c.sock, Buf: p}).results)
	return max(got.n, 0), got.err
}

func (c *rigConn) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, c.piece) {
		if err := await(c.r, c.r.start(sendOp(c.sock, piece)).results).err; err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (*rigConn) SetWriteDeadline(time.Time) error { return nil }

// visit returns a client that has yet to shake hands, and a server that waits for it.
func (r *rig) visit(client, server *tls.Config) (*tls.Conn, *rigConn, *session) {
	dialed, accepted := r.pair()
	raw := &rigConn{r: r, sock: dialed, piece: 1 << 20}
	return tls.Client(raw, client), raw, r.shake(secure.Server, accepted, server)
}
