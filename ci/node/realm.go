package node

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"millrace/netio/secure/testca"
)

// A Realm is what secured nodes and their clients share. A node in a realm has a listener
// of each scheme, TLS on its peer and HTTP ports, enforced ACLs and an audit log.
type Realm struct {
	// Authority issues the first certificates. Clients also trust its Successor.
	Authority, Successor *testca.Authority
	// Admin is the superuser, and the Login of each node.
	Admin Login

	t      *testing.T
	roots  *x509.CertPool
	caFile string
}

// NewRealm makes the authorities and the superuser's password.
func NewRealm(t *testing.T) *Realm {
	r := &Realm{Authority: testca.New(), Successor: testca.New(), t: t, roots: x509.NewCertPool()}
	trusted := slices.Concat(r.Authority.PEM(), r.Successor.PEM())
	r.roots.AppendCertsFromPEM(trusted)
	r.caFile = SecretFile(t, string(trusted))
	r.Admin = r.ByPassword("admin", SCRAM512)
	return r
}

// ByPassword is a login over TLS, with a random password that no node knows yet.
func (r *Realm) ByPassword(user string, m Mechanism) Login {
	return Login{Scheme: SASLSSL, User: user, Mechanism: m, Password: rand.Text(), TLS: r.trust(), CAFile: r.caFile}
}

// ByCertificate is a login whose user is the subject of a new certificate.
func (r *Realm) ByCertificate(commonName string) Login {
	pair, cfg := r.Authority.Issue(testca.Subject{CommonName: commonName}), r.trust()
	cfg.Certificates = []tls.Certificate{pair.TLS()}
	return Login{
		Scheme: SSL, User: "CN=" + commonName, TLS: cfg,
		CAFile: r.caFile, CertFile: SecretFile(r.t, string(pair.CertPEM)), KeyFile: SecretFile(r.t, string(pair.KeyPEM)),
	}
}

func (r *Realm) trust() *tls.Config { return &tls.Config{RootCAs: r.roots} }

// schemes is the order of a secured node's listeners.
var schemes = []Scheme{SASLSSL, SSL, SASLPlaintext, Plaintext}

// A site is a secured node's addresses and files, which outlast its processes.
type site struct {
	listeners  map[Scheme]string // As clients know them.
	relay      *relay            // Nil unless Relayed.
	peer, http string
	dir        string
}

// settle gives a node of a realm its site, at its Host or on a loopback address of its own.
func (cfg *Config) settle(t *testing.T) {
	if cfg.Realm == nil || cfg.site != nil {
		return
	}
	addrs := cfg.addrs(t, 3+len(schemes))
	s := &site{listeners: map[Scheme]string{}, peer: addrs[0], http: addrs[1], dir: t.TempDir()}
	for i, scheme := range schemes {
		s.listeners[scheme] = addrs[3+i]
	}
	if cfg.Relayed {
		s.relay = startRelay(t, addrs[2], s.listeners[SASLSSL])
		s.listeners[SASLSSL] = s.relay.addr
	}
	s.trust(t, cfg.Realm.Authority)
	s.certify(t, cfg.Realm.Authority)
	cfg.site, cfg.listen = s, s.listeners[cfg.Realm.Admin.Scheme]
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) flags(admin Login) (flags []string) {
	for _, scheme := range schemes {
		addr := s.listeners[scheme]
		if s.relay != nil && addr == s.relay.addr {
			addr = s.relay.target
			flags = append(flags, "--advertise", addr+"="+s.relay.addr)
		}
		flags = append(flags, "--listen", string(scheme)+"://"+addr)
	}
	return append(flags, "--http", "https://"+s.http, "--superuser", admin.User, "--audit-log", s.path("audit.log"),
		"--tls-cert", s.path("cert.pem"), "--tls-key", s.path("key.pem"), "--tls-client-ca", s.path("ca.pem"))
}

func (s *site) trust(t *testing.T, authorities ...*testca.Authority) {
	var bundle []byte
	for _, a := range authorities {
		bundle = append(bundle, a.PEM()...)
	}
	s.replace(t, "ca.pem", bundle)
}

func (s *site) certify(t *testing.T, issuer *testca.Authority) testca.Pair {
	host, _, err := net.SplitHostPort(s.peer)
	Check(t, err)
	pair := issuer.Issue(testca.Subject{CommonName: "node at " + host, Hosts: []string{host}})
	s.replace(t, "key.pem", pair.KeyPEM)
	s.replace(t, "cert.pem", pair.CertPEM)
	return pair
}

func (s *site) replace(t *testing.T, name string, content []byte) {
	Check(t, os.WriteFile(s.path("new"), content, 0o600))
	Check(t, os.Rename(s.path("new"), s.path(name)))
}

// Trust replaces the file of the authorities whose certificates a secured node accepts.
func (n *Node) Trust(authorities ...*testca.Authority) { n.cfg.site.trust(n.t, authorities...) }

// Certify replaces a secured node's key, and then its certificate.
func (n *Node) Certify(issuer *testca.Authority) testca.Pair { return n.cfg.site.certify(n.t, issuer) }

// TLSAddrs lists a secured node's ports that speak TLS.
func (n *Node) TLSAddrs() []string {
	s := n.cfg.site
	return []string{s.listeners[SASLSSL], s.listeners[SSL], s.peer, s.http}
}

// Audit is all that a secured node has written to its audit log, through every start.
func (n *Node) Audit() string {
	n.t.Helper()
	lines, err := os.ReadFile(n.cfg.site.path("audit.log"))
	Check(n.t, err)
	return string(lines)
}
