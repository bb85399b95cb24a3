package golden

import (
	"bytes"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/broker"
	"millrace/broker/wire"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/netio/portable"
	"millrace/netio/uring"
	"millrace/tools/sim"
)

// A node is a real one, on real files.
type node struct {
	*broker.Node
	t        *testing.T
	warnings warnings
	stop     func() error
	admin    *kgo.Client
}

type warnings struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *warnings) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *warnings) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

// newSystem is the ring, unless this host forbids it.
func newSystem() netio.System {
	if sys, err := uring.New(uring.Config{}); err == nil {
		return sys
	}
	return portable.New()
}

// start runs a node on the disks under root, with other shards and journals than wrote them.
func start(t *testing.T, root string) (*node, error) {
	dirs, err := filepath.Glob(filepath.Join(root, "*", "data"))
	check(t, err)
	static, err := settings.ParseStatic(longSessions.With(sim.Settings{"journal.bytes": "256KiB", "disk.reserve.bytes": "64KiB"}))
	check(t, err)
	n, sys := &node{t: t}, newSystem()
	n.Node, err = broker.Start(sys, broker.Config{
		NodeID: 1, DataDirs: dirs, Shards: 3, Memory: 128 << 20, MaxFiles: 1024, Settings: static,
		Listeners: []broker.Listener{{Addr: netip.MustParseAddrPort("127.0.0.1:0"), SASL: true}},
		Logger:    slog.New(slog.NewTextHandler(&n.warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	check(t, err)
	n.stop = sync.OnceValue(func() error {
		n.Stop()
		<-n.Done()
		check(t, sys.Close())
		return n.Err()
	})
	t.Cleanup(func() { _ = n.stop() })
	select {
	case <-n.Done():
		return nil, n.stop()
	case <-n.Started():
	}
	n.admin = n.client(scram.Auth{User: admin, Pass: passwordOf(admin)}.AsSha256Mechanism())
	return n, nil
}

func (n *node) client(login sasl.Mechanism) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addrs()[0].String()), kgo.SASL(login))
	check(n.t, err)
	n.t.Cleanup(client.Close)
	return client
}

// try makes a request once, and returns the first error in its answer too.
func (n *node) try(req kmsg.Request) (kmsg.Response, error) {
	answer, err := n.admin.SeedBrokers()[0].Request(n.t.Context(), req)
	check(n.t, err)
	return answer, kerr.ErrorForCode(wire.FirstError(answer))
}

// ask repeats a request while the node is still loading what it is about.
func ask[R kmsg.Response](n *node, req kmsg.Request) R {
	var answer kmsg.Response
	n.await(kmsg.NameForKey(req.Key()), func() (err error) {
		if answer, err = n.try(req); err != nil && !kerr.IsRetriable(err) {
			n.t.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), err)
		}
		return err
	})
	return answer.(R)
}

func (n *node) await(what string, try func() error) {
	patience, poll := time.After(time.Minute), time.Tick(5*time.Millisecond)
	for err := try(); err != nil; err = try() {
		select {
		case <-poll:
		case <-patience:
			n.t.Fatalf("gave up waiting for %s: %v\n%s", what, err, &n.warnings)
		}
	}
}
