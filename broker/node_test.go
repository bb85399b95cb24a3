package broker_test

import (
	"log/slog"
	"maps"
	"net/netip"
	"testing"

	"go.uber.org/goleak"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/netio/portable"
	"millrace/netio/uring"
)

func TestMain(m *testing.M) {
	netio.PoisonBuffers.Store(true)
	goleak.VerifyTestMain(m)
}

// newSystem is the ring, unless this host forbids it.
func newSystem(t testing.TB) netio.System {
	sys, err := uring.New(uring.Config{})
	if err != nil {
		t.Logf("using the portable backend: %v", err)
		return portable.New()
	}
	return sys
}

// nodeConfig describes a small node of two shards on real files and loopback.
func nodeConfig(t testing.TB, overrides map[string]string) broker.Config {
	t.Helper()
	values := map[string]string{"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB"}
	maps.Copy(values, overrides)
	static, err := settings.ParseStatic(values)
	if err != nil {
		t.Fatal(err)
	}
	return broker.Config{
		NodeID: 1, DataDirs: []string{t.TempDir()}, Shards: 2, Memory: 256 << 20, MaxFiles: 1024,
		Listeners: []broker.Listener{{Addr: netip.MustParseAddrPort("127.0.0.1:0")}},
		Settings:  static, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// runNode starts a node. It stops at the end of the test, or when stop is called.
func runNode(t testing.TB, sys netio.System, cfg broker.Config) (addr string, stop func()) {
	t.Helper()
	node, stop := launchNode(t, sys, cfg)
	awaitStart(t, node)
	return node.Addrs()[0].String(), stop
}

// launchNode does not wait for the node to serve.
func launchNode(t testing.TB, sys netio.System, cfg broker.Config) (node *broker.Node, stop func()) {
	t.Helper()
	node, err := broker.Start(sys, cfg)
	if err != nil {
		t.Fatal(err)
	}
	stopped := false
	stop = func() {
		if stopped {
			return
		}
		stopped = true
		node.Stop()
		<-node.Done()
		if err := node.Err(); err != nil {
			t.Errorf("node: %v", err)
		}
		if err := sys.Close(); err != nil {
			t.Errorf("closing the system: %v", err)
		}
	}
	t.Cleanup(stop)
	return node, stop
}

func awaitStart(t testing.TB, node *broker.Node) {
	select {
	case <-node.Started():
	case <-node.Done():
		t.FailNow()
	}
}

func startNode(t testing.TB, overrides map[string]string) (addr string) {
	t.Helper()
	addr, _ = runNode(t, newSystem(t), nodeConfig(t, overrides))
	return addr
}
