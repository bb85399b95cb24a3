package trace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/ci/load"
	"millrace/ci/node"
)

func start(t *testing.T, backend string) (*node.Node, *load.Ledger) {
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: []string{"--io", backend, "--shards", "2", "--set", "journal.bypass.bytes=64KiB"}})
	return n, load.NewLedger(n, load.Topic{Name: "orders", Partitions: 4})
}

// produce writes small and large batches over new connections, with a consumer
// at the tail.
func produce(t *testing.T, n *node.Node, ledger *load.Ledger) {
	run := ledger.Start(t, n)
	run.AwaitAcks(10_000)
	run.Finish()
}

func TestLoopsLeaveNetworkAndDiskToTheRing(t *testing.T) {
	n, ledger := start(t, "uring")
	calls := strace(t, n, func() { produce(t, n, ledger) })
	loops := calls.threadsCalling("io_uring_enter")
	onLoops, elsewhere := calls.count(func(c call) bool { return loops[c.thread] }), calls.count(func(c call) bool { return !loops[c.thread] })
	t.Logf("system calls of %d loops:%v\nof the workers and Go's runtime:%v", len(loops), onLoops, elsewhere)

	if len(loops) < 2 {
		t.Error("not every shard entered a ring")
	}
	if stray := calls.count(call.movesSocketBytes); len(stray) > 0 {
		t.Errorf("network calls outside the ring:%v", stray)
	}
	if stray := calls.count(func(c call) bool { return loops[c.thread] && c.waitsForDisk() }); len(stray) > 0 {
		t.Errorf("disk calls on a loop:%v", stray)
	}
	// Workers sync for checkpoints and new segments, never for a commit.
	if syncs := calls.count(call.syncs).total(); syncs*4 > onLoops["io_uring_enter"] {
		t.Errorf("%d syncs outside the ring", syncs)
	}
}

// The checks above would see what they look for.
func TestTraceTellsThePortableBackendApart(t *testing.T) {
	n, ledger := start(t, "portable")
	calls := strace(t, n, func() { produce(t, n, ledger) })
	network, disk := calls.count(call.movesSocketBytes), calls.count(call.waitsForDisk)
	if len(network) == 0 || len(disk) == 0 || len(calls.threadsCalling("io_uring_enter")) > 0 {
		t.Errorf("network calls:%v\ndisk calls:%v", network, disk)
	}
}

func TestSendfileServesLargeFetches(t *testing.T) {
	n, ledger := start(t, "uring")
	produce(t, n, ledger)
	var sent int64
	for _, c := range strace(t, n, func() { ledger.Verify(t, n) }) {
		if c.name == "sendfile" {
			n, err := strconv.ParseInt(c.result, 10, 64)
			check(t, err)
			sent += max(n, 0)
		}
	}
	read := ledger.Bytes()
	t.Logf("sendfile sent %d bytes of batches for %d bytes of values", sent, read)
	// The last piece of a segment may be small enough to copy.
	if sent < read*9/10 {
		t.Error("most of them were copied")
	}
}

func TestRingCarriesNetworkAndDiskOperations(t *testing.T) {
	n, ledger := start(t, "uring")
	ops := ringOperations(t, n, func() { produce(t, n, ledger) })
	t.Logf("operations submitted to the rings:%v", ops)
	for _, family := range []string{"RECV", "SEND", "WRITE", "FSYNC"} {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(ops)), func(op string) bool { return strings.HasPrefix(op, family) }) {
			t.Errorf("no %s operation", family)
		}
	}
}

type counts map[string]int

func (c counts) total() (sum int) {
	for _, n := range c {
		sum += n
	}
	return sum
}

func (c counts) String() string {
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&table, "\n%8d %s", c[name], name)
	}
	return table.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
