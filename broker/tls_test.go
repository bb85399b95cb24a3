package broker_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/access"
	"millrace/netio/secure/testca"
	"millrace/replication/peer"
)

var (
	tlsAuthority = testca.New()
	nodeSubject  = testca.Subject{CommonName: "node", Hosts: []string{"127.0.0.1"}}
)

// tlsAs serves for either end. It trusts tlsAuthority, and shows certs.
func tlsAs(certs ...tls.Certificate) *tls.Config {
	return &tls.Config{Certificates: certs, RootCAs: tlsAuthority.Pool(), ClientCAs: tlsAuthority.Pool(), ServerName: "127.0.0.1"}
}

func certificateOf(name string) tls.Certificate {
	return tlsAuthority.Issue(testca.Subject{CommonName: name}).TLS()
}

func tlsListener(subject testca.Subject, auth tls.ClientAuthType) broker.Listener {
	cfg := tlsAs(tlsAuthority.Issue(subject).TLS())
	cfg.ClientAuth = auth
	return broker.Listener{Addr: netip.MustParseAddrPort("127.0.0.1:0"), TLS: func() *tls.Config { return cfg }}
}

// startSecuredTLS has a third listener, which takes a certificate if there is one.
func startSecuredTLS(t *testing.T, overrides map[string]string) (s *securedNode, addr string) {
	s = startSecured(t, overrides, func(cfg *broker.Config) {
		cfg.Listeners = append(cfg.Listeners, tlsListener(nodeSubject, tls.VerifyClientCertIfGiven))
	})
	return s, s.node.Addrs()[2].String()
}

func TestACertificateNamesThePrincipal(t *testing.T) {
	for rules, user := range map[string]string{"DEFAULT": "CN=Ann", "RULE:^CN=(.*)$/$1/L": "ann"} {
		s, addr := startSecuredTLS(t, map[string]string{"ssl.principal.mapping.rules": rules})
		s.addRules(allowing(user, kmsg.ACLOperationCreate, access.Topic("hers")))
		create := func(certs ...tls.Certificate) error {
			a := &adminConn{T: t, conn: tls.Client(dial(t, addr), tlsAs(certs...))}
			req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "hers", NumPartitions: 1, ReplicationFactor: 1}}, TimeoutMillis: 60_000}
			return kerr.ErrorForCode(askAdmin[*kmsg.CreateTopicsResponse](a, 5, req).Topics[0].ErrorCode)
		}
		if other, none := create(certificateOf("Bob")), create(); !errors.Is(other, kerr.TopicAuthorizationFailed) || !errors.Is(none, kerr.TopicAuthorizationFailed) {
			t.Errorf("another's certificate got %v, and none got %v", other, none)
		}
		s.root.must(create(certificateOf("Ann")))
		s.wantAudit(auditLine{"audit": "login", "principal": "User:" + user, "method": "certificate"})
		s.wantAudit(auditLine{"audit": "denied", "principal": access.Anonymous})
	}
}

func TestLargeRecordsCrossAClusterByTLS(t *testing.T) {
	own := tlsAs(tlsAuthority.Issue(nodeSubject).TLS())
	c := startCluster(t, func(cfg *broker.Config) {
		cfg.Listeners = append(cfg.Listeners, tlsListener(nodeSubject, tls.RequireAndVerifyClientCert))
		cfg.Peers.TLS = peer.TLS{Config: func() *tls.Config { return own }}
	})
	c.create("large", 1, 2, 3)
	c.awaitInSync("large")
	client := newClient(t, c.members[2].Addrs()[1].String(), kgo.DialTLSConfig(tlsAs(certificateOf("ann"))),
		kgo.DefaultProduceTopic("large"), kgo.ConsumeTopics("large"), kgo.ProducerBatchCompression(kgo.NoCompression()))

	var sent []*kgo.Record
	random := rand.NewChaCha8([32]byte{})
	for i := range 24 {
		value := make([]byte, 900_000>>(i%3*7))
		_, _ = random.Read(value)
		sent = append(sent, kgo.SliceRecord(value))
	}
	if err := client.ProduceSync(patiently(t), sent...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	for read := 0; read < len(sent); {
		fetches := client.PollFetches(patiently(t))
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for _, r := range fetches.Records() {
			if !bytes.Equal(r.Value, sent[read].Value) {
				t.Fatalf("record %d differs", read)
			}
			read++
		}
	}
}

func TestAFailedHandshakeIsLoggedWithItsCause(t *testing.T) {
	const mutual, expired, plain = 0, 1, 2
	past, log, cfg := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), &auditLog{}, nodeConfig(t, nil)
	cfg.Logger = slog.New(slog.NewJSONHandler(log, nil))
	cfg.Listeners = append([]broker.Listener{
		tlsListener(nodeSubject, tls.RequireAndVerifyClientCert),
		tlsListener(testca.Subject{CommonName: "node", Hosts: nodeSubject.Hosts, NotAfter: past}, tls.NoClientCert),
	}, cfg.Listeners...)
	node, _ := launchNode(t, newSystem(t), cfg)
	awaitStart(t, node)

	stolen := certificateOf("ann")
	stolen.PrivateKey = certificateOf("bob").PrivateKey
	for cause, c := range map[string]struct {
		listener int
		client   *tls.Config
	}{
		`it sent plaintext where TLS is expected`:                      {mutual, nil},
		`it began a TLS handshake, and this listener has no TLS`:       {plain, tlsAs()},
		`it sent no certificate`:                                       {mutual, tlsAs()},
		`its certificate "CN=ann" expired at 2020-01-02`:               {mutual, tlsAs(tlsAuthority.Issue(testca.Subject{CommonName: "ann", NotAfter: past}).TLS())},
		`its key does not match its certificate`:                       {mutual, tlsAs(stolen)},
		`this node, whose certificate "CN=node" expired at 2020-01-02`: {expired, tlsAs()},
	} {
		conn := dial(t, node.Addrs()[c.listener].String())
		if c.client != nil {
			conn = tls.Client(conn, c.client)
		}
		_, _ = conn.Write(new(kmsg.RequestFormatter).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)) // It fails if the handshake does.
		if answer, _ := io.ReadAll(conn); len(answer) > 0 {
			t.Errorf("%s: the node answered %q", cause, answer)
		}
		about := auditLine{"client": conn.LocalAddr().String()}
		eventually(t, "a log line", func() bool { return len(log.find(about)) > 0 })
		if got := log.find(about)[0]["cause"]; !strings.Contains(got, cause) {
			t.Errorf("got %q, want %q", got, cause)
		}
	}
}

func TestAHandshakeMustEndWithinTheLoginTimeout(t *testing.T) {
	log, cfg := &auditLog{}, nodeConfig(t, map[string]string{"login.timeout.ms": "50"})
	cfg.Logger = slog.New(slog.NewJSONHandler(log, nil))
	cfg.Listeners = []broker.Listener{tlsListener(nodeSubject, tls.NoClientCert)}
	node, _ := launchNode(t, newSystem(t), cfg)
	awaitStart(t, node)

	conn := dial(t, node.Addrs()[0].String())
	_, _ = conn.Write([]byte("\x16\x03\x01\x02\x00\x01")) // It may have been closed already.
	about := auditLine{"client": conn.LocalAddr().String()}
	eventually(t, "a log line", func() bool { return len(log.find(about)) > 0 })
	if got := log.find(about)[0]["cause"]; !strings.Contains(got, "TLS handshake within login.timeout.ms") {
		t.Errorf("the cause is %q", got)
	}
}

func TestUnfinishedHandshakesMakeRoomForAClient(t *testing.T) {
	_, addr := startSecuredTLS(t, map[string]string{"max.connections.before.login": "8"})
	var oldest io.Reader
	for range 32 {
		conn := dial(t, addr)
		_, _ = conn.Write([]byte("\x16\x03\x01\x02\x00\x01")) // It may have been turned out already.
		if oldest == nil {
			oldest = conn
		}
	}
	a := &adminConn{T: t, conn: tls.Client(dial(t, addr), tlsAs())}
	a.must(kerr.ErrorForCode(askAdmin[*kmsg.ApiVersionsResponse](a, 0, &kmsg.ApiVersionsRequest{}).ErrorCode))
	if _, err := oldest.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("reading the oldest connection gave %v", err)
	}
}
