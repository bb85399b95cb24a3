package web_test

import (
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"millrace/netio/secure/testca"
	"millrace/tools/web"
)

func TestANodeThatWaitsIsHealthyButShowsNothing(t *testing.T) {
	silent, err := net.Listen("tcp", anyPort.String())
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	p := launch(t, lonely(silent.Addr().String())).serve(web.Config{Profiling: true}, nil)
	p.want(p.get("/healthz"), http.StatusOK, "ok\n")
	p.want(p.get("/debug/pprof/"), http.StatusOK, "goroutine")
	p.want(p.get("/readyz"), http.StatusServiceUnavailable, "")
	for _, r := range []*http.Request{p.get("/api/session"), p.get("/api/topics"), p.get("/metrics"), p.login("root", rootPassword)} {
		p.want(r, http.StatusServiceUnavailable, "starting")
	}
}

func TestIdleConnectionsGiveWayToAHealthCheck(t *testing.T) {
	p := start(t).serve(web.Config{}, nil)
	idle := make([]net.Conn, maxConnections)
	for i := range idle {
		conn, err := net.Dial("tcp", p.addr)
		p.must(err)
		t.Cleanup(func() { conn.Close() })
		idle[i] = conn
	}
	p.want(p.get("/healthz"), http.StatusOK, "ok\n")
	// The server closed the oldest before it answered, well ahead of its timeout.
	p.must(idle[0].SetReadDeadline(time.Now().Add(5 * time.Second)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading the oldest connection gave %v", err)
	}
}

func TestThePortAnswersOnlyToItsOwnNames(t *testing.T) {
	leaf := testca.New().Issue(testca.Subject{CommonName: "node", Hosts: []string{"*.kafka.example"}}).TLS().Leaf
	p := start(t).serve(web.Config{Hosts: []string{"", "Alias.example"}, Certificate: func() *x509.Certificate { return leaf }}, nil)
	ask := func(host string, status int, text string) {
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/", "/api/session"} {
			r := p.get(path)
			r.Host = host
			p.want(r, status, text)
		}
	}
	for _, host := range []string{"192.0.2.1:80", "[::1]:9640", "[::1]", "LOCALHOST", "localhost.:1", "alias.example:443", "n1.kafka.example"} {
		ask(host, http.StatusOK, "")
	}
	for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example:9640", "a.b.kafka.example"} {
		ask(host, http.StatusForbidden, "--http-host")
	}
}

func TestHostNamesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"Kafka.Example.": "kafka.example", "my_node:9640": "my_node", "[::1]:80": "::1",
		"": "", "*.example": "", "http://kafka": "", "a b": "", "a,b": "",
	} {
		if got, err := web.ParseHost(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestEveryAnswerConfinesTheBrowser(t *testing.T) {
	p := start(t).serve(web.Config{}, nil)
	refused := p.get("/")
	refused.Host = "other.example"
	for _, h := range []http.Header{p.want(p.get("/"), http.StatusOK, ""), p.want(refused, http.StatusForbidden, "")} {
		policy := h.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'self'") || strings.Contains(policy, "unsafe") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Cache-Control") != "no-store" {
			t.Errorf("the headers are %v", h)
		}
	}
	long := p.get("/healthz")
	long.Header.Set("Padding", strings.Repeat("x", 32<<10))
	p.want(long, http.StatusRequestHeaderFieldsTooLarge, "")
}
