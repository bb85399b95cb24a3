package broker_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"millrace/broker"
	"millrace/coordinator/controller"
)

// unusedAddr is a port that the kernel has just picked, and that nothing listens on.
func unusedAddr(t *testing.T) netip.AddrPort {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).AddrPort()
}

func TestNodeWithoutAQuorumSaysSoTurnsClientsAwayAndStops(t *testing.T) {
	cfg := nodeConfig(t, nil)
	cfg.Listeners[0].Addr, cfg.Peers.Listen = unusedAddr(t), unusedAddr(t)
	cfg.Peers.Voters = []controller.Voter{{ID: 1, Addr: cfg.Peers.Listen.String()}, {ID: 2, Addr: unusedAddr(t).String()}}
	node, stop := launchNode(t, newSystem(t), cfg)
	eventually(t, "the reason", func() bool { return strings.Contains(node.Ready().Error(), "waiting for") })
	if _, err := net.Dial("tcp", node.Addrs()[0].String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a client got %v", err)
	}
	stop()
}

func TestRecoveryCountsNoDamagedLogAsComplete(t *testing.T) {
	c := startCluster(t)
	ids := map[string][16]byte{"whole": c.create("whole", 1, 2, 3), "damaged": c.create("damaged", 1, 2, 3)}
	for name := range ids {
		c.dial(1).mustProduce(name)
	}
	sys := newSystem(t)
	t.Cleanup(func() {
		if err := sys.Close(); err != nil {
			t.Error(err)
		}
	})
	if _, err := broker.Recover(sys, c.members[3].cfg, false); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Errorf("on a running node: %v", err)
	}
	c.stop(1)
	c.stop(2)
	cfg := c.stop(3)
	segments, _ := filepath.Glob(filepath.Join(cfg.DataDirs[0], "logs", "*damaged*", "*.log"))
	if len(segments) != 1 || os.Truncate(segments[0], 10) != nil {
		t.Fatalf("cannot damage %v", segments)
	}

	asked := cfg
	asked.NodeID = 99 // The directories know better.
	recovery, err := broker.Recover(sys, asked, true)
	var verdicts []string
	for _, loss := range recovery.Losses {
		verdicts = append(verdicts, fmt.Sprint(loss.Topic, ": ", loss.Kind))
	}
	if got := strings.Join(verdicts, ", "); err != nil || got != "damaged: damaged, whole: complete" {
		t.Fatalf("got %q, %v", got, err)
	}
	c.start(cfg)
	if got := c.dial(3).fetchOnceServed(fetchOf(16, "", ids["whole"], 0)); len(got.RecordBatches) == 0 {
		t.Errorf("the survivor answers %+v", got)
	}
}
