package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

const (
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second // A handler that streams extends it.
	idleTimeout    = time.Minute
	complaintGap   = 10 * time.Second
	handshakeGap   = 10 * time.Millisecond
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 16 << 10
)

// Listen speaks TLS unless https is nil.
func Listen(addr netip.AddrPort, https func() *tls.Config) (net.Listener, error) {
	network := "tcp"
	if addr.Addr().Is4() {
		network = "tcp4"
	}
	listener, err := net.Listen(network, addr.String())
	if err != nil {
		return nil, fmt.Errorf("cannot open the HTTP port: %w", err)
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

// Serve answers on listener until the returned server is closed.
func Serve(listener net.Listener, handler http.Handler, maxConnections int, logger *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         (&connectionLimit{limit: maxConnections}).track,
		ConnContext:       func(ctx context.Context, _ net.Conn) context.Context { return withHolder(ctx) },
		ErrorLog:          log.New(&complaints{logger: logger}, "", 0),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP port stopped answering", "error", err)
		}
	}()
	return server
}

// complaints logs the server's errors, but few of them: anyone can fail a handshake.
// Its log.Logger keeps writes apart.
type complaints struct {
	logger *slog.Logger
	next   time.Time
}

func (c *complaints) Write(line []byte) (int, error) {
	cause := strings.TrimSpace(string(line))
	if now := time.Now(); now.After(c.next) && !strings.HasSuffix(cause, ": EOF") { // That is a check of the port.
		c.next = now.Add(complaintGap)
		c.logger.Warn("an HTTP connection failed", "cause", cause)
	}
	return len(line), nil
}
