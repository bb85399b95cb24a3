package process

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"millrace/ci/load"
	"millrace/ci/node"
)

var acks = flag.Int64("acks", 10_000, "the acknowledgements that a run of load waits for")

func onEachBackend(t *testing.T, test func(*testing.T, node.Config)) {
	for _, backend := range []string{"uring", "portable"} {
		t.Run(backend, func(t *testing.T) {
			test(t, node.Config{DataDir: t.TempDir(), Args: slices.Concat(load.BrokerArgs, []string{"--io", backend, "--shards", "2"})})
		})
	}
}

// mustServe puts a new broker under load, checks every byte, and stops it.
func mustServe(t *testing.T, n *node.Node) {
	t.Helper()
	ledger := load.NewLedger(n, load.Mixed...)
	run := ledger.Start(t, n)
	run.AwaitAcks(*acks)
	run.Finish()
	ledger.Verify(t, n)
	n.Stop()
}

func TestCollectorFreesNothingThatTheKernelHolds(t *testing.T) {
	onEachBackend(t, func(t *testing.T, cfg node.Config) {
		cfg.Env = []string{"GOGC=1", "GODEBUG=clobberfree=1"}
		mustServe(t, node.Start(t, cfg))
	})
}

func TestSignalsDisturbNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, cfg node.Config) {
		n := node.Start(t, cfg)
		sent := make(chan int, 1)
		go func() { sent <- interruptUntilExit(n) }()
		mustServe(t, n)
		if <-sent == 0 {
			t.Fatal("no signal was sent")
		}
	})
}

// interruptUntilExit sends SIGURG to each of the broker's threads, again and again.
func interruptUntilExit(n *node.Node) (sent int) {
	pid := n.Process().Pid
	for ; !n.Exited(); time.Sleep(200 * time.Microsecond) {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // Gone once it exits.
		for _, thread := range threads {
			if tid, err := strconv.Atoi(thread.Name()); err == nil && unix.Tgkill(pid, tid, unix.SIGURG) == nil {
				sent++
			}
		}
	}
	return sent
}

func TestKillLosesNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, cfg node.Config) {
		n := node.Start(t, cfg)
		ledger := load.NewLedger(n, load.Mixed...)
		for range 3 {
			run := ledger.Start(t, n)
			run.AwaitAcks(1 + rand.Int64N(*acks))
			n.Kill()
			run.Abandon()
			n = node.Start(t, cfg)
			ledger.Verify(t, n)
		}
		n.Stop()
	})
}

func TestStopUnderLoadLosesNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, cfg node.Config) {
		n := node.Start(t, cfg)
		ledger := load.NewLedger(n, load.Mixed...)
		run := ledger.Start(t, n)
		run.AwaitAcks(*acks / 2)
		n.Stop()
		run.Abandon()
		ledger.Verify(t, node.Start(t, cfg))
	})
}

func TestStalledConsumersDoNotHoldUpProducers(t *testing.T) {
	onEachBackend(t, func(t *testing.T, cfg node.Config) {
		n := node.Start(t, cfg)
		ledger := load.NewLedger(n, load.Topic{Name: "orders", Partitions: 2})
		run := ledger.Start(t, n)
		timed := func() time.Duration {
			start := time.Now()
			run.AwaitAcks(*acks)
			return time.Since(start)
		}
		before := timed()
		for i := range int32(500) {
			stallConsumer(t, n, node.FetchRequest("orders", i%2, 0, 8<<20))
		}
		t.Logf("%d records took %v alone, and %v beside 500 stalled consumers", *acks, before, timed())
		run.Finish()
		ledger.Verify(t, n)
		n.Stop()
	})
}

// stallConsumer asks for more than a socket holds, and reads only the first bytes.
func stallConsumer(t *testing.T, n *node.Node, fetch *kmsg.FetchRequest) {
	conn, err := net.Dial("tcp", n.Addr)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(node.Patience)))
	_, err = conn.Write(slices.Repeat(kmsg.NewRequestFormatter().AppendRequest(nil, fetch, 1), 4))
	check(t, err)
	_, err = io.ReadFull(conn, make([]byte, 4))
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
