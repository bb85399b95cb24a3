package web_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"millrace/broker"
	"millrace/coordinator/controller"
	"millrace/coordinator/settings"
	"millrace/netio/portable"
	"millrace/tools/web"
)

const (
	rootPassword   = "password-of-root"
	maxConnections = 8
)

var anyPort = netip.MustParseAddrPort("127.0.0.1:0")

// A port is the HTTP port of a real node, and a browser for it.
type port struct {
	*testing.T
	node      *broker.Node
	addr, url string
	client    *http.Client
	logins    lineCount
}

// A lineCount holds a token for each audit line of a login over HTTP.
type lineCount chan struct{}

func (c lineCount) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "method=HTTP") {
		c <- struct{}{}
	}
	return len(line), nil
}

func secured(cfg *broker.Config) {
	cfg.Listeners[0].SASL = true
	cfg.Superuser.Name, cfg.Superuser.Password = "root", rootPassword
}

// lonely makes a node wait for ever, for a founder at an address that never answers.
func lonely(other string) func(*broker.Config) {
	return func(cfg *broker.Config) {
		cfg.Peers = broker.Peers{Listen: anyPort, Voters: []controller.Voter{{ID: 1, Addr: other}, {ID: 2, Addr: other}}}
	}
}

func launch(t *testing.T, adjust ...func(*broker.Config)) *port {
	static, err := settings.ParseStatic(map[string]string{
		"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB", "connection.failed.authentication.delay.ms": "1",
	})
	p := &port{T: t, logins: make(lineCount, 100)}
	p.must(err)
	cfg := broker.Config{
		NodeID: 1, DataDirs: []string{t.TempDir()}, Shards: 1, Memory: 64 << 20, MaxFiles: 512, Listeners: []broker.Listener{{Addr: anyPort}},
		Settings: static, Logger: slog.New(slog.DiscardHandler), Audit: slog.New(slog.NewTextHandler(p.logins, nil)),
	}
	for _, f := range adjust {
		f(&cfg)
	}
	sys := portable.New()
	p.node, err = broker.Start(sys, cfg)
	p.must(err)
	t.Cleanup(func() {
		p.node.Stop()
		<-p.node.Done()
		p.must(sys.Close())
	})
	return p
}

func start(t *testing.T, adjust ...func(*broker.Config)) *port {
	p := launch(t, adjust...)
	select {
	case <-p.node.Started():
	case <-p.node.Done():
		t.Fatal(p.node.Err())
	}
	return p
}

// greet stands for the console and the metrics.
func greet(w http.ResponseWriter, r *http.Request) {
	switch v, ok := web.Visitor(r); {
	case r.URL.Path == "/":
		fmt.Fprint(w, "the page")
	case ok:
		fmt.Fprint(w, "hello, ", cmp.Or(v.User(), "stranger"))
	case r.URL.Path == "/metrics":
		web.Refuse(w, r)
	default:
		fmt.Fprint(w, "the console was reached without a visitor")
	}
}

// serve speaks TLS, with the same configuration at both ends, unless that is nil.
func (p *port) serve(cfg web.Config, both *tls.Config) *port {
	var https func() *tls.Config
	if p.url = "http://"; both != nil {
		p.url, https = "https://", func() *tls.Config { return both }
	}
	listener, err := web.Listen(anyPort, https)
	p.must(err)
	cfg.Node, cfg.Console, cfg.Metrics = p.node, http.HandlerFunc(greet), http.HandlerFunc(greet)
	server := web.Serve(listener, web.Handler(cfg), maxConnections, slog.New(slog.DiscardHandler))
	p.Cleanup(func() { _ = server.Close() })
	jar, _ := cookiejar.New(nil)
	p.addr = listener.Addr().String()
	p.url, p.client = p.url+p.addr, &http.Client{Jar: jar, Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: both.Clone()}}
	return p
}

func (p *port) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *port) get(path string) *http.Request { return p.request(http.MethodGet, path, "") }

func (p *port) request(method, path, body string) *http.Request {
	r, err := http.NewRequestWithContext(p.Context(), method, p.url+path, strings.NewReader(body))
	p.must(err)
	return r
}

func (p *port) login(user, password string) *http.Request {
	return p.request(http.MethodPost, "/api/login", fmt.Sprintf(`{"user": %q, "password": %q}`, user, password))
}

func (p *port) scrape(user, password string) *http.Request {
	r := p.get("/metrics")
	r.SetBasicAuth(user, password)
	return r
}

// want checks an answer's status and some of its text, and returns its headers.
func (p *port) want(r *http.Request, status int, text string) http.Header {
	p.Helper()
	resp, err := p.client.Do(r)
	p.must(err)
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != status || !strings.Contains(string(body), text) {
		p.Errorf("%s%s: got %d %q, %v; want %d %q", r.Host, r.URL.Path, resp.StatusCode, body, err, status, text)
	}
	return resp.Header
}

func (p *port) setPassword(user, password string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.node.Addrs()[0].String()), kgo.SASL(plain.Auth{User: "root", Pass: rootPassword}.AsMechanism()))
	p.must(err)
	defer client.Close()
	altered, err := kadm.NewClient(client).AlterUserSCRAMs(p.Context(), nil, []kadm.UpsertSCRAM{
		{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password},
	})
	p.must(cmp.Or(err, altered.Error()))
}
