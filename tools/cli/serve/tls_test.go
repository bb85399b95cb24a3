package serve

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/access"
	"millrace/netio/secure/testca"
	"millrace/tools/web"
)

const (
	ownPair = " --tls-cert node.pem --tls-key node.key"
	onePeer = " --peer-listen ssl://127.0.0.1:1 --cluster-secret-file secret"
)

func save(t *testing.T, name string, text []byte) {
	t.Helper()
	if err := os.WriteFile(name, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func savePair(t *testing.T, name string, signer *testca.Authority) {
	pair := signer.Issue(testca.Subject{CommonName: name, Hosts: []string{"127.0.0.1", "n1"}})
	save(t, name+".pem", pair.CertPEM)
	save(t, name+".key", pair.KeyPEM)
}

// amongCertificates moves to a folder with ca.pem, a pair "node" that it has signed, and a pair "other".
func amongCertificates(t *testing.T) *testca.Authority {
	t.Chdir(t.TempDir())
	authority := testca.New()
	save(t, "ca.pem", authority.PEM())
	save(t, "secret", []byte("sixteen bytes or more"))
	savePair(t, "node", authority)
	savePair(t, "other", testca.New())
	return authority
}

func TestSchemesDecideWhatAListenerAsksFor(t *testing.T) {
	amongCertificates(t)
	const all = "--listen :1 --listen SSL://:2 --listen sasl_plaintext://:3 --listen SASL-SSL://:4" + ownPair
	for flags, want := range map[string][2]tls.ClientAuthType{
		"":                        {tls.NoClientCert, tls.NoClientCert},
		" --tls-client-ca ca.pem": {tls.RequireAndVerifyClientCert, tls.NoClientCert},
		" --tls-client-ca ca.pem --tls-client-auth required":  {tls.RequireAndVerifyClientCert, tls.RequireAndVerifyClientCert},
		" --tls-client-ca ca.pem --tls-client-auth requested": {tls.VerifyClientCertIfGiven, tls.VerifyClientCertIfGiven},
		" --tls-client-ca ca.pem --tls-client-auth none":      {tls.NoClientCert, tls.NoClientCert},
	} {
		listeners := sources{flags: all + flags}.mustPlan(t, eightCPUs).node.Listeners
		for i, l := range listeners {
			if int(l.Protocol()) != i {
				t.Fatalf("listener %d speaks %v", i, l.Protocol())
			}
		}
		if got := [2]tls.ClientAuthType{listeners[1].TLS().ClientAuth, listeners[3].TLS().ClientAuth}; got != want {
			t.Errorf("%s: got %v, want %v", flags, got, want)
		}
	}
}

func TestMistakesInSecurityOptionsAreRefusedWithoutQuotingSecrets(t *testing.T) {
	key := string(amongCertificates(t).Issue(testca.Subject{}).KeyPEM)
	encoded := base64.StdEncoding.EncodeToString([]byte(key))
	const ssl = "--listen ssl://:1"
	for want, s := range map[string]sources{
		`--listen: the scheme "tls" is not one of`:       {flags: "--listen tls://:1"},
		`"ssl://:1" needs a certificate`:                 {flags: ssl},
		`--http: "https://:1" needs a certificate`:       {flags: "--http https://:1"},
		`--tls-cert: a certificate needs its key`:        {flags: ssl + " --tls-cert node.pem"},
		`--peer-key: a key needs its certificate`:        {flags: "--peer-key node.key"},
		`other.key" does not match the certificate`:      {flags: ssl + " --tls-cert node.pem --tls-key other.key"},
		`missing.pem: no such file`:                      {flags: ssl + ownPair + " --tls-client-ca missing.pem"},
		`--tls-client-ca: the path is empty`:             {flags: ssl + ownPair + " --tls-client-ca="},
		`--tls-cert: no port would use it`:               {flags: ownPair},
		`--peer-ca: no port would use it`:                {flags: "--peer-listen 127.0.0.1:1 --peer-ca ca.pem"},
		`give --tls-client-ca FILE`:                      {flags: ssl + ownPair + " --tls-client-auth required"},
		`give --peer-ca FILE`:                            {flags: onePeer + ownPair},
		`MILLRACE_TLS_KEY: give the path of a PEM file`:  {flags: ssl + " --tls-cert node.pem", env: map[string]string{"MILLRACE_TLS_KEY": key}},
		`MILLRACE_PEER_KEY: give the path of a PEM file`: {flags: "--peer-cert node.pem", env: map[string]string{"MILLRACE_PEER_KEY": encoded}},
		`--superuser: give only the name`:                {flags: "--superuser admin:hunter2"},
		`--superuser: "*" has a meaning of its own`:      {flags: "--superuser *"},
		`"ANONYMOUS" has a meaning of its own`:           {flags: "--superuser User:ANONYMOUS"},
		`the audit log needs at least 64 KiB`:            {flags: "--audit-log-size 1KiB"},
	} {
		_, err := s.plan(t, eightCPUs)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, key[30:50]) || strings.Contains(got, encoded[30:50]) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatIsLeftOpenIsWarnedOf(t *testing.T) {
	amongCertificates(t)
	const (
		open   = "://0.0.0.0:2 --advertise n1:2"
		logins = "--listen sasl_ssl" + open + ownPair
		mutual = "--listen ssl" + open + ownPair + " --tls-client-ca ca.pem"
	)
	for _, c := range []struct {
		flags string
		mode  access.Mode
		want  string
	}{
		{"", access.Off, ""},
		{logins, access.Enforce, ""},
		{mutual, access.Enforce, ""},
		{logins + onePeer + " --tls-client-ca ca.pem", access.Enforce, ""},
		{"--listen plaintext" + open, access.Off, "can use it without a login"},
		{"--listen ssl" + open + ownPair, access.Off, "can use it without a login"},
		{mutual + " --tls-client-auth requested", access.Off, "can use it without a login"},
		{"--listen sasl_plaintext" + open, access.Enforce, "passwords and records cross the network unencrypted"},
		{"--listen ssl://127.0.0.1:2 --advertise n2:2" + ownPair, access.Off, "does not name the advertised host"},
		{logins + " --tls-client-ca ca.pem", access.Enforce, "no port asks clients for a certificate"},
		{logins + " --peer-listen 10.0.0.1:1 --cluster-secret-file secret", access.Enforce, "unencrypted between nodes"},
		{onePeer + ownPair + " --peer-ca ca.pem --peer-allow-plaintext", access.Off, "may still connect in plaintext"},
		{onePeer + " --peer-ca ca.pem --peer-cert other.pem --peer-key other.key", access.Off, "other nodes will refuse"},
		{"--peer-listen ssl://127.0.0.1:1 --peer-ca ca.pem" + ownPair, access.Off, "give --cluster-secret-file"},
		{logins, access.Off, "whoever logs in may do anything"},
		{"", access.Enforce, "no listener requires a login"},
	} {
		var log strings.Builder
		p := sources{flags: c.flags}.mustPlan(t, eightCPUs)
		p.node.Logger = slog.New(p.logFormat(&log))
		p.warnOfExposure()
		p.warnOfMode(c.mode)
		if got := log.String(); !strings.Contains(got, c.want) || strings.Count(got, "level=WARN") != min(len(c.want), 1) {
			t.Errorf("%s: got %q, want %q", c.flags, got, c.want)
		}
	}
}

func TestTheBannerNamesSchemesAndAWayIn(t *testing.T) {
	amongCertificates(t)
	p := sources{flags: "--listen ssl://127.0.0.1:2 --listen sasl_ssl://127.0.0.1:3 --http https://127.0.0.1:4 --tls-client-ca ca.pem --superuser User:admin" + ownPair + onePeer}.mustPlan(t, eightCPUs)
	bound := []netip.AddrPort{p.node.Listeners[0].Addr, p.node.Listeners[1].Addr}
	got := strings.Join(strings.Fields(p.banner(bound, p.node.Peers.Listen, net.TCPAddrFromAddrPort(p.http), "uring", access.Enforce)), " ")
	for _, want := range []string{
		"kafka: ssl://127.0.0.1:2 kafka: sasl_ssl://127.0.0.1:3 peer: ssl://127.0.0.1:1 http: https://127.0.0.1:4 acl.mode: enforce",
		"password in the file admin.password", "produce greetings --brokers sasl_ssl://127.0.0.1:3 --tls-ca ", "--user admin --password-file admin.password",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestTheBannerTrustsWhatSignedEveryNode(t *testing.T) {
	amongCertificates(t)
	for flags, want := range map[string]string{
		"":                                  "node.pem",
		onePeer + " --peer-ca ca.pem":       "ca.pem",
		onePeer + " --tls-client-ca ca.pem": "ca.pem",
		onePeer + " --peer-ca other.pem --tls-client-ca ca.pem": "ca.pem",
		onePeer + " --peer-ca other.pem":                        "CA.pem",
		"--peer-listen 127.0.0.1:1":                             "CA.pem",
	} {
		p := sources{flags: "--listen ssl://127.0.0.1:2" + ownPair + " " + flags}.mustPlan(t, eightCPUs)
		words := p.clientFlags(p.node.Listeners[0], p.node.Listeners[0].Addr)
		if words[2] != "--tls-ca" || filepath.Base(words[3]) != want {
			t.Errorf("%s: got %q, want %s", flags, words, want)
		}
	}
}

func TestEveryPortTakesNewCertificatesAndAuthoritiesAsItRuns(t *testing.T) {
	before, after := amongCertificates(t), testca.New()
	p := sources{flags: "--listen ssl://:2 --http https://127.0.0.1:0 --http-client-auth required --tls-client-ca ca.pem" + ownPair + onePeer}.mustPlan(t, eightCPUs)
	listener, err := web.Listen(p.http, p.https)
	if err != nil {
		t.Fatal(err)
	}
	quiet := slog.New(slog.DiscardHandler)
	server := web.Serve(listener, web.Handler(p.site(nil)), httpConnections(0), quiet)
	t.Cleanup(func() { _ = server.Close() })
	ask := func(trusted, signer *testca.Authority) error {
		cfg := &tls.Config{RootCAs: trusted.Pool(), Certificates: []tls.Certificate{signer.Issue(testca.Subject{CommonName: "probe"}).TLS()}}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: cfg, DisableKeepAlives: true}, Timeout: time.Minute}
		resp, err := client.Get(p.httpURL(listener.Addr()) + "/healthz")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if body, _ := io.ReadAll(resp.Body); string(body) != "ok\n" {
			t.Fatalf("got %q", body)
		}
		return nil
	}
	if own, other := ask(before, before), ask(before, after); own != nil || other == nil {
		t.Fatalf("a client of the authority got %v, and another %v", own, other)
	}

	savePair(t, "node", after)
	save(t, "ca.pem", after.PEM())
	p.keys.poll(quiet)
	p.keys.poll(quiet)
	if own, other := ask(after, after), ask(after, before); own != nil || other == nil {
		t.Errorf("a client of the new authority got %v, and one of the old %v", own, other)
	}
	clients, peers := p.node.Listeners[0].TLS(), p.node.Peers.TLS.Config()
	if renewed := p.https().Certificates[0].Leaf; !clients.Certificates[0].Leaf.Equal(renewed) || !peers.Certificates[0].Leaf.Equal(renewed) {
		t.Error("clients or peers are shown the old certificate")
	}
	if !clients.ClientCAs.Equal(after.Pool()) || !peers.RootCAs.Equal(after.Pool()) {
		t.Error("clients or peers are judged by the old authority")
	}
}
