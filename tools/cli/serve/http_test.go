package serve

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"
)

func startRecoveringNode(t *testing.T) (addr string) {
	t.Helper()
	listener, err := listenHTTP(netip.MustParseAddrPort("127.0.0.1:0"), nil)
	if err != nil {
		t.Fatal(err)
	}
	server := serveHTTP(listener, routes(func() error { return errors.New("recovering") }, false), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

func wantAnswer(t *testing.T, url string, status int, text string) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != status || string(body) != text {
		t.Errorf("%s: got %d %q, %v", url, resp.StatusCode, body, err)
	}
}

func TestARecoveringNodeIsHealthyButNotReady(t *testing.T) {
	addr := startRecoveringNode(t)
	wantAnswer(t, "http://"+addr+"/healthz", http.StatusOK, "ok\n")
	wantAnswer(t, "http://"+addr+"/readyz", http.StatusServiceUnavailable, "recovering\n")
}

func TestIdleConnectionsGiveWayToAHealthCheck(t *testing.T) {
	addr := startRecoveringNode(t)
	idle := make([]net.Conn, maxHTTPConnections)
	for i := range idle {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		idle[i] = conn
	}
	wantAnswer(t, "http://"+addr+"/healthz", http.StatusOK, "ok\n")
	// The server closed the oldest before it answered, well ahead of its timeout.
	if err := idle[0].SetReadDeadline(time.Now().Add(httpTimeout / 2)); err != nil {
		t.Fatal(err)
	}
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading the oldest connection gave %v", err)
	}
}
