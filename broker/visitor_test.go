package broker_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/netio/portable"
	"millrace/replication/peer"
)

// visitorHost is only ever claimed: nothing connects from it or to it.
var visitorHost = netip.MustParseAddr("192.0.2.7")

var localVisitor = netip.MustParseAddr("127.0.0.1")

func logInVisitor(t *testing.T, node *broker.Node, user string) broker.Visitor {
	t.Helper()
	v, err := node.LogIn(patiently(t), user, passwordOf(user), visitorHost)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func visit(t *testing.T, v broker.Visitor, node int32) *adminConn {
	t.Helper()
	conn, err := v.Dial(patiently(t), node)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &adminConn{T: t, conn: conn}
}

func visitorClient(t *testing.T, v broker.Visitor, opts ...kgo.Opt) *kgo.Client {
	return newClient(t, broker.VisitorSeed, append(opts, kgo.Dialer(v.DialAddress))...)
}

// startTenants has ann own the topic ann-a on node 3, and bob own bob-b on node 2. Its
// securedNode is node 1.
func startTenants(t *testing.T) (*cluster, *securedNode) {
	c := startCluster(t, func(cfg *broker.Config) {
		cfg.Listeners = append(cfg.Listeners, broker.Listener{Addr: cfg.Listeners[0].Addr, SASL: true})
	})
	s := &securedNode{T: t, node: c.members[1].Node, saslAddr: c.members[1].Addrs()[1].String()}
	s.root = c.dial(1)
	s.addUser(superuser)
	s.root.must(kerr.ErrorForCode(s.root.alter(brokerOwner(""), setTo("super.users", access.UserPrefix+superuser))))
	s.root = s.dialAs(superuser)
	s.setMode(access.Audit)
	for topic, leader := range map[string]int32{"ann-a": 3, "bob-b": 2} {
		c.create(topic, leader)
		c.dial(leader).mustProduce(topic)
		s.addUser(topic[:3])
		s.addRules(owning(topic[:3], topic[:4])...)
	}
	s.setMode(access.Enforce)
	c.await("the rules", func(image *metadata.Image) bool { return image.Policy().Mode() == access.Enforce })
	return c, s
}

func TestVisitorsOfACluster(t *testing.T) {
	c, s := startTenants(t)
	ann := logInVisitor(t, s.node, "ann")

	t.Run("read their own topics on other nodes", func(t *testing.T) {
		client := visitorClient(t, ann, kgo.ConsumeTopics("ann-a"))
		if fetches := client.PollFetches(patiently(t)); fetches.Err() != nil || string(fetches.Records()[0].Value) != "value" {
			t.Errorf("got %v", fetches)
		}
		if topics, err := kadm.NewClient(client).ListTopics(patiently(t)); err != nil || len(topics) != 1 || !topics.Has("ann-a") {
			t.Errorf("she lists %v, %v", topics.Names(), err)
		}
	})
	t.Run("cannot read those of others, though the node can", func(t *testing.T) {
		a, fetch := visit(t, ann, 2), fetchOf(12, "bob-b", [16]byte{}, 0)
		a.wantCode("ann", a.fetch(fetch).ErrorCode, kerr.TopicAuthorizationFailed)
		a.wantCode("the node", visit(t, s.node.Self(), 2).fetch(fetch).ErrorCode, nil)
		if read := kmsg.ACLOperationRead; ann.May(read, access.Topic("bob-b")) || !ann.May(read, access.Topic("ann-a")) {
			t.Error("May differs from the rules")
		}
	})
	t.Run("are judged by their address everywhere", func(t *testing.T) {
		rule := allowing("ann", kmsg.ACLOperationDescribe, access.Topic("bob-b"))
		rule.Host = visitorHost.String()
		s.addRules(rule)
		a, moved := visit(t, ann, 2), visit(t, ann.From(visitorHost.Next()), 2)
		eventually(t, "the rule", func() bool { return a.lookUp("bob-b").ErrorCode == 0 })
		a.wantCode("from elsewhere", moved.lookUp("bob-b").ErrorCode, kerr.TopicAuthorizationFailed)
	})
	t.Run("change nothing, even as superusers", func(t *testing.T) {
		root := logInVisitor(t, s.node, superuser)
		for _, node := range []int32{1, 2} {
			wantReadOnly(t, root, node, s.root.advertised())
			wantNothingCreated(visit(t, root, node), c.members[node].Node)
		}
	})
	t.Run("are under their quotas", func(t *testing.T) {
		s.setQuota("ann", access.FetchBytes, 1)
		c.await("the quota", func(image *metadata.Image) bool { return !image.Quotas().Empty() })
		if resp := askAdmin[*kmsg.FetchResponse](visit(t, ann, 3), 12, fetchOf(12, "ann-a", [16]byte{}, 0)); resp.ThrottleMillis == 0 {
			t.Error("she was not throttled")
		}
	})
	t.Run("reach nothing but nodes", func(t *testing.T) {
		if conn, err := ann.DialAddress(patiently(t), "tcp", c.members[2].PeerAddr().String()); err == nil {
			t.Errorf("dialed %v", conn)
		}
		if conn, err := ann.Dial(patiently(t), 4); err == nil {
			t.Errorf("dialed %v", conn)
		}
	})
	t.Run("end with their password or their user", func(t *testing.T) {
		renewal := credentialRequest(s.root, "other")
		renewal.Upsertions[0].Name = "ann"
		for user, change := range map[string]*kmsg.AlterUserSCRAMCredentialsRequest{
			"ann": renewal,
			"bob": {Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "bob", Mechanism: int8(access.SHA256)}}},
		} {
			v := logInVisitor(t, s.node, user)
			a := visit(t, v, 2)
			a.send(kmsg.NewPtrApiVersionsRequest())
			a.wantCode(user, askAdmin[*kmsg.AlterUserSCRAMCredentialsResponse](s.root, 0, change).Results[0].ErrorCode, nil)
			_, read := a.conn.Read(make([]byte, 1))
			_, write := a.conn.Write([]byte{0})
			_, dial := v.Dial(patiently(t), 1)
			for _, err := range []error{v.Err(), read, write, dial} {
				if !errors.Is(err, broker.ErrRevoked) {
					t.Errorf("%s got %v", user, err)
				}
			}
		}
	})
	t.Run("hold up no node's stop", func(t *testing.T) {
		self := c.members[2].Self()
		for _, step := range []struct{ visited, stopped int32 }{{3, 3}, {1, 2}} { // A tunnel's far end, and then its near one.
			a, stopped := visit(t, self, step.visited), step.stopped
			a.advertised()
			c.stop(stopped)
			if _, err := a.conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("after node %d stopped, a read gave %v", stopped, err)
			}
		}
		if _, err := self.Dial(patiently(t), 2); !errors.Is(err, broker.ErrNotServing) {
			t.Errorf("a stopped node gave %v", err)
		}
	})
}

// wantReadOnly sends each request that clients are offered. Its name says whether it only reads.
func wantReadOnly(t *testing.T, v broker.Visitor, node int32, served versionRanges) {
	offered := visit(t, v, node).advertised()
	for key, versions := range served {
		name := key.Name()
		reads := strings.Contains(name, "Describe") || strings.HasPrefix(name, "List") || strings.HasSuffix(name, "Fetch") ||
			key == kmsg.ApiVersions || key == kmsg.Metadata || key == kmsg.FindCoordinator || key == kmsg.OffsetForLeaderEpoch
		a, req := visit(t, v, node), mirrorwire.NewRequest(key)
		req.SetVersion(versions.MaxVersion)
		a.send(req)
		_, err := a.conn.Read(make([]byte, 1))
		if _, listed := offered[key]; listed != reads || reads && err != nil || !reads && !errors.Is(err, io.EOF) {
			t.Errorf("%s on node %d: advertised is %t, and a read gave %v", name, node, listed, err)
		}
		a.conn.Close()
	}
}

func wantNothingCreated(a *adminConn, node *broker.Node) {
	req := metadataFor("new")
	req.AllowAutoTopicCreation = true
	for _, version := range []int16{1, 12} {
		a.wantCode("Metadata", askAdmin[*kmsg.MetadataResponse](a, version, req).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	}
	for kind := range int8(2) {
		resp := askAdmin[*kmsg.FindCoordinatorResponse](a, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "key", CoordinatorType: kind})
		a.wantCode("FindCoordinator", resp.ErrorCode, kerr.CoordinatorNotAvailable)
	}
	for t := range node.Image().Topics() {
		if t.Name != "ann-a" && t.Name != "bob-b" {
			a.Errorf("%s was created", t.Name)
		}
	}
}

func TestAVisitorReadsLargeRecordsOverEncryptedPeerLinks(t *testing.T) {
	own := tlsAs(tlsAuthority.Issue(nodeSubject).TLS())
	c := startCluster(t, func(cfg *broker.Config) { cfg.Peers.TLS = peer.TLS{Config: func() *tls.Config { return own }} })
	c.create("large", 2)
	wantLargeRecordRead(t, c.members[1].Node)
}

func wantLargeRecordRead(t *testing.T, node *broker.Node) {
	value := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	producer := newClient(t, node.Addrs()[0].String(), kgo.AllowAutoTopicCreation())
	if err := producer.ProduceSync(patiently(t), &kgo.Record{Topic: "large", Value: value}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	v, err := node.Anonymous(localVisitor)
	if err != nil {
		t.Fatal(err)
	}
	fetches := visitorClient(t, v, kgo.ConsumeTopics("large")).PollFetches(patiently(t))
	if fetches.Err() != nil || !bytes.Equal(fetches.Records()[0].Value, value) {
		t.Errorf("the record differs: %v", fetches.Err())
	}
}

func TestEitherBackendServesVisitors(t *testing.T) {
	for _, sys := range []netio.System{newSystem(t), portable.New()} {
		node, _ := launchNode(t, sys, nodeConfig(t, nil))
		awaitStart(t, node)
		wantLargeRecordRead(t, node)
	}
}

func TestVisitorsNeedNoLoginOnlyWhereClientsNeedNone(t *testing.T) {
	s := startSecured(t, nil)
	for _, mode := range []access.Mode{access.Audit, access.Enforce} {
		s.setMode(access.Off)
		v, err := s.node.Anonymous(localVisitor)
		s.root.must(err)
		s.setMode(mode)
		if _, err := s.node.Anonymous(localVisitor); !errors.Is(err, broker.ErrLoginNeeded) || v.Err() == nil {
			t.Errorf("in mode %v a newcomer got %v, and an earlier visitor %v", mode, err, v.Err())
		}
	}
	closed := startSecured(t, nil, func(cfg *broker.Config) { cfg.Listeners[1] = tlsListener(nodeSubject, tls.RequireAndVerifyClientCert) })
	if closed.setMode(access.Off); !closed.node.LoginNeeded(localVisitor) {
		t.Error("every listener needs a login, and a visitor needs none")
	}
}

func TestAListenerOnLoopbackVouchesForNoStranger(t *testing.T) {
	s := startSecured(t, nil)
	s.setMode(access.Off)
	if _, err := s.node.Anonymous(visitorHost); !errors.Is(err, broker.ErrLoginNeeded) {
		t.Errorf("a visitor from another machine got %v", err)
	}
	for _, host := range []string{"127.0.0.2", "::1", "::ffff:127.0.0.1"} {
		v, err := s.node.Anonymous(netip.MustParseAddr(host))
		if err != nil || v.Err() != nil || v.From(visitorHost).Err() == nil {
			t.Errorf("a visitor from %s got %v, and from elsewhere %v", host, err, v.From(visitorHost).Err())
		}
	}
	visit(t, logInVisitor(t, s.node, superuser), 1).advertised()
}

func TestAVisitorsFailedLoginsLookAlikeAndAreAudited(t *testing.T) {
	s := startSecured(t, map[string]string{"connection.failed.authentication.delay.ms": "1"})
	for _, given := range [][2]string{{superuser, "wrong"}, {"nobody", "wrong"}, {"", ""}, {superuser + "\x00" + superuser, passwordOf(superuser)}} {
		if _, err := s.node.LogIn(patiently(t), given[0], given[1], visitorHost); !errors.Is(err, broker.ErrLoginFailed) {
			t.Errorf("%q got %v", given, err)
		}
	}
	logInVisitor(t, s.node, superuser)
	s.wantAudit(auditLine{"audit": "login_failed", "principal": "User:root", "method": "HTTP", "reason": "wrong password"})
	s.wantAudit(auditLine{"audit": "login", "principal": "User:root", "method": "HTTP"})
	if strings.Contains(s.audit.String(), "nobody") {
		t.Error("the log has a name that may be a password")
	}
}

func TestOneVisitorCannotTakeEveryDescriptor(t *testing.T) {
	s := startSecured(t, nil, func(cfg *broker.Config) { cfg.VisitorFiles = 8 })
	root := logInVisitor(t, s.node, superuser)
	first := visit(t, root, 1)
	visit(t, root, 1)
	if _, err := root.Dial(patiently(t), 1); !errors.Is(err, broker.ErrBusy) {
		t.Fatalf("a third connection got %v", err)
	}
	visit(t, s.node.Self(), 1).advertised()

	first.conn.Close()
	var conn net.Conn
	eventually(t, "room", func() bool {
		conn, _ = root.Dial(patiently(t), 1)
		return conn != nil
	})
	conn.Close()
}
