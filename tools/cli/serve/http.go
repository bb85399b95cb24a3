package serve

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	httpTimeout        = 10 * time.Second
	httpIdleTimeout    = time.Minute
	httpComplaintGap   = 10 * time.Second
	handshakeGap       = 10 * time.Millisecond
	maxHTTPHeaderBytes = 16 << 10
	maxHTTPConnections = 16 // They come out of the few descriptors that the broker sets aside.
)

// listenHTTP speaks TLS unless https is nil.
func listenHTTP(addr netip.AddrPort, https func() *tls.Config) (net.Listener, error) {
	network := "tcp"
	if addr.Addr().Is4() {
		network = "tcp4"
	}
	listener, err := net.Listen(network, addr.String())
	if err != nil {
		return nil, adviseOnBind(fmt.Errorf("cannot open the HTTP port: %w", err), "--http")
	}
	if https != nil {
		listener = tls.NewListener(pacedListener{listener}, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return https(), nil }})
	}
	return listener, nil
}

// A pacedListener keeps strangers' TLS handshakes from taking the shards' processors.
type pacedListener struct{ net.Listener }

func (l pacedListener) Accept() (net.Conn, error) {
	time.Sleep(handshakeGap)
	return l.Listener.Accept()
}

// serveHTTP answers on listener until the returned server is closed.
func serveHTTP(listener net.Listener, handler http.Handler, logger *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: httpTimeout,
		ReadTimeout:       httpTimeout,
		WriteTimeout:      httpTimeout, // pprof extends it for the length of a profile.
		IdleTimeout:       httpIdleTimeout,
		MaxHeaderBytes:    maxHTTPHeaderBytes,
		ConnState:         new(connectionLimit).track,
		ErrorLog:          log.New(&httpComplaints{logger: logger}, "", 0),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP port stopped answering", "error", err)
		}
	}()
	return server
}

// httpComplaints logs the server's errors, but few of them: anyone can fail a handshake.
// Its log.Logger keeps writes apart.
type httpComplaints struct {
	logger *slog.Logger
	next   time.Time
}

func (c *httpComplaints) Write(line []byte) (int, error) {
	cause := strings.TrimSpace(string(line))
	if now := time.Now(); now.After(c.next) && !strings.HasSuffix(cause, ": EOF") { // That is a check of the port.
		c.next = now.Add(httpComplaintGap)
		c.logger.Warn("an HTTP connection failed", "cause", cause)
	}
	return len(line), nil
}

// routes serves the health checks. Ready says why clients cannot produce.
func routes(ready func() error, profiling bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	if profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// connectionLimit keeps HTTP clients from using up the broker's descriptors. It
// drops the oldest connection, so that idle ones cannot shut out a health check.
type connectionLimit struct {
	mu   sync.Mutex
	open []net.Conn
}

func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state == http.StateClosed {
		l.open = slices.DeleteFunc(l.open, func(c net.Conn) bool { return c == conn })
	}
	if state != http.StateNew {
		return
	}
	if len(l.open) == maxHTTPConnections {
		_ = bare(l.open[0]).Close()
		l.open = slices.Delete(l.open, 0, 1)
	}
	l.open = append(l.open, conn)
}

// bare is the connection under any TLS, whose own Close may wait for the client.
func bare(conn net.Conn) net.Conn {
	if session, ok := conn.(*tls.Conn); ok {
		return session.NetConn()
	}
	return conn
}
