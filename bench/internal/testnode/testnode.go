// Package testnode runs a real broker inside a test.
package testnode

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/netip"
	"testing"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio/portable"
)

var loopback = netip.MustParseAddrPort("127.0.0.1:0")

// Start serves on loopback until the test ends, and returns the address. A port
// other than zero is advertised in place of the node's own.
func Start(t *testing.T, advertisePort int) string {
	t.Helper()
	return start(t, broker.Listener{Addr: loopback, AdvertisePort: advertisePort})[0].String()
}

// StartSecure adds a listener that needs TLS and a login.
func StartSecure(t *testing.T, cert tls.Certificate) (open, secure string) {
	t.Helper()
	config := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS13}
	addrs := start(t, broker.Listener{Addr: loopback}, broker.Listener{Addr: loopback, SASL: true, TLS: func() *tls.Config { return config }})
	return addrs[0].String(), addrs[1].String()
}

func start(t *testing.T, listeners ...broker.Listener) []netip.AddrPort {
	t.Helper()
	static, err := settings.ParseStatic(map[string]string{
		"journal.bytes": "4194304", "log.cleaner.backoff.ms": "20", "offsets.topic.num.partitions": "1",
		"group.initial.rebalance.delay.ms": "0", "group.consumer.assignment.interval.ms": "0",
		"group.consumer.heartbeat.interval.ms": "20", "group.consumer.min.heartbeat.interval.ms": "20",
		"transaction.state.log.num.partitions": "1",
	})
	if err != nil {
		t.Fatal(err)
	}
	sys := portable.New()
	node, err := broker.Start(sys, broker.Config{
		NodeID: 1, DataDirs: []string{t.TempDir()}, Shards: 1, Memory: 256 << 20, MaxFiles: 512,
		Listeners: listeners, Settings: static, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		node.Stop()
		<-node.Done()
		if err := errors.Join(node.Err(), sys.Close()); err != nil {
			t.Errorf("stopping the broker: %v", err)
		}
	})
	select {
	case <-node.Started():
	case <-node.Done():
		t.Fatal(node.Err())
	}
	return node.Addrs()
}
