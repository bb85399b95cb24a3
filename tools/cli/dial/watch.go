package dial

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Watch is a hook of clients that tells of each broker that turns one away for good.
type Watch struct {
	Security *Security
	Rejected func(error) // Called before the client sees the failure, on any goroutine.

	admitted atomic.Bool
}

// Admitted reports whether some broker has answered a request that comes after the login.
func (w *Watch) Admitted() bool { return w.admitted.Load() }

// OnBrokerConnect implements kgo.HookBrokerConnect, which covers the TLS handshake and the login.
func (w *Watch) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		w.failed(broker, err)
	}
}

// OnBrokerRead implements kgo.HookBrokerRead. A missing login shows only here.
func (w *Watch) OnBrokerRead(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	switch key := kmsg.Key(key); {
	case key == kmsg.ApiVersions, key == kmsg.SASLHandshake, key == kmsg.SASLAuthenticate:
	case err == nil:
		w.admitted.Store(true)
	default:
		w.failed(broker, err)
	}
}

func (w *Watch) failed(broker kgo.BrokerMetadata, err error) {
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	cause := w.Security.explain(address, err)
	if cause == nil && !w.Admitted() && hungUp(err) {
		cause = w.Security.probe(address)
	}
	if cause != nil {
		w.Rejected(cause)
	}
}

// hungUp reports whether something listens, and was neither slow nor given up on.
func hungUp(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Timeout()) {
		return false
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) &&
		!errors.Is(err, kgo.ErrClientClosed) && !errors.Is(err, net.ErrClosed)
}
