package compat

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha512"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/ci/node"
	"millrace/ci/traffic"
	"millrace/netio/secure/testca"
)

func TestSecuredClusterOutlivesALeaderAndItsCertificates(t *testing.T) {
	t.Parallel()
	realm := node.NewRealm(t)
	c := realm.StartCluster("--set", "offsets.topic.num.partitions=3")
	alice := realm.ByPassword("alice", node.SCRAM512)
	secrets := append(enrolEverywhere(t, c, alice), realm.Admin.Password)

	producers := []traffic.Client{traffic.FranzGo}
	if *full {
		producers = append(producers, traffic.Java)
	}
	orders := traffic.Topic{Name: "orders", Partitions: 3, Replicas: 3}
	clients := traffic.Start(t, c.As(alice), traffic.Config{Topics: []traffic.Topic{orders}, Producers: producers, Interval: 20 * time.Millisecond})
	killLeader := func() {
		c.Member(c.Partitions(orders.Name)[0].Leader).Kill()
		clients.AwaitProgress()
		c.Start()
		clients.AwaitProgress()
	}
	killLeader()

	// Every node trusts the new authority before any uses it, and the old one until none does.
	for _, m := range c.Members {
		m.Trust(realm.Authority, realm.Successor)
	}
	for _, m := range c.Members {
		awaitCertificate(t, m.Node, m.Certify(realm.Successor))
		clients.AwaitProgress()
	}
	retired := realm.ByCertificate("retired")
	for _, m := range c.Members {
		check(t, ping(t, m.As(retired)))
		m.Trust(realm.Successor)
	}
	for _, m := range c.Members {
		node.Await(t, "the old authority to be refused", func() bool { return ping(t, m.As(retired)) != nil })
	}
	// Its new links can rest only on the new certificates.
	killLeader()
	t.Log(clients.Finish(1))

	for _, m := range c.Members {
		mustHide(t, "the command line", readFile(t, fmt.Sprintf("/proc/%d/cmdline", m.Process().Pid)), realm.Admin.User, secrets)
	}
	c.Stop()
	for _, m := range c.Members {
		mustHide(t, "the output", m.Log(), "is ready", secrets)
		mustHide(t, "the audit log", m.Audit(), alice.User, secrets)
		mustHideInFiles(t, m.Config.DataDir, alice.User, secrets)
	}
}

// enrolEverywhere lets a user run the traffic, and tries each node with the right password and a
// wrong one, also by PLAIN, which shows them to the node. It returns all that would let a thief log in.
func enrolEverywhere(t *testing.T, c *node.Cluster, l node.Login) (secrets []string) {
	const salt, iterations = "a salt is no secret", 4096
	salted, err := pbkdf2.Key(sha512.New, l.Password, []byte(salt), iterations, sha512.Size)
	check(t, err)
	a := newAdmin(t, c.Members[0].Node)
	a.addRules(allowing(l, kadm.OpWrite, kadm.OpRead).Topics("orders"),
		allowing(l, kadm.OpRead).Groups("traffic", "bookmark-").ResourcePatternType(kadm.ACLPatternPrefixed))
	a.store(kadm.UpsertSCRAM{User: l.User, Mechanism: kadm.ScramSha512, Iterations: iterations, Salt: []byte(salt), SaltedPassword: salted})

	for _, m := range c.Members {
		node.Await(t, "a node to learn of the user", func() bool { return ping(t, m.As(l)) == nil })
		plain := l
		plain.Mechanism = node.Plain
		check(t, ping(t, m.As(plain)))
		plain.Password += "?"
		mustFailWith(t, ping(t, m.As(plain)), kerr.SaslAuthenticationFailed.Message)
	}
	return []string{l.Password, string(salted)}
}

// awaitCertificate waits until each of the node's TLS ports presents a certificate.
func awaitCertificate(t *testing.T, n *node.Node, pair testca.Pair) {
	cfg, want := n.Login.TLS.Clone(), pair.TLS()
	cfg.Certificates = []tls.Certificate{want}
	for _, addr := range n.TLSAddrs() {
		node.Await(t, "a new certificate at "+addr, func() bool {
			conn, err := tls.Dial("tcp", addr, cfg)
			check(t, err)
			defer func() { _ = conn.Close() }()
			return bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, want.Certificate[0])
		})
	}
}

// mustHide looks for the secrets as they are and as programs print bytes. A known
// word must be there, which shows that this is the right text.
func mustHide(t *testing.T, where, text, known string, secrets []string) {
	t.Helper()
	if !strings.Contains(text, known) {
		t.Errorf("%s lacks %q", where, known)
	}
	for _, secret := range secrets {
		raw := []byte(secret)
		forms := []string{secret, hex.EncodeToString(raw), strings.Trim(fmt.Sprintf("%d", raw), "[]")}
		// Inside a longer message, base64 has three alignments.
		for skip := range 3 {
			rest := raw[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString(rest[:len(rest)/3*3]))
		}
		for _, form := range forms {
			if strings.Contains(text, form) {
				t.Errorf("%s shows a secret, as %q", where, form)
			}
		}
	}
}

func mustHideInFiles(t *testing.T, dir, known string, secrets []string) {
	t.Helper()
	var all strings.Builder
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.WriteString(path + readFile(t, dir+"/"+path))
		}
		return err
	}))
	mustHide(t, "the data directory", all.String(), known, secrets)
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}
