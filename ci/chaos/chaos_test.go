package chaos

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/signal"
	"testing"
	"time"

	"millrace/ci/node"
	"millrace/ci/traffic"
)

var (
	duration = flag.Duration("duration", time.Minute, "how long to go on starting faults")
	seed     = flag.Uint64("seed", 0, "what chooses the faults; 0 picks one")
)

// longRun is enough time for every fault to strike many times.
const longRun = 20 * time.Minute

// interval makes 20 records a second from each writer to each partition.
const interval = 50 * time.Millisecond

// commitInterval is the longest that each teller may take for a commit, on average. Every error
// and desertion stops all of them for a rebalance or a timeout.
const commitInterval = 4 * time.Second

func TestClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("make chaos SEED=%d DURATION=%v", *seed, *duration)
	// An interrupt ends the test in order, which removes the disks.
	interrupt, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()

	w := NewWorld(t, nil)
	bank := traffic.StartBank(t, w.Cluster, traffic.Chosen())
	clients := traffic.Start(t, w.Cluster, traffic.Config{Topics: Topics, Producers: traffic.Chosen(), Idempotent: true, Interval: interval})
	bank.AwaitProgress()
	n, start := NewNemesis(w, *seed), time.Now()
	for time.Since(start) < *duration {
		n.Strike(clients, bank)
		node.Check(t, interrupt.Err())
	}

	// Even with most of the time under a fault, a tenth of the offered load gets through.
	elapsed := time.Since(start)
	counts := clients.Finish(int(elapsed/interval/10)) + "\n" + bank.Finish(int(elapsed/commitInterval))
	if clients.FollowerReads() == 0 {
		t.Error("no follower served the rack's consumer")
	}
	for _, f := range faults {
		if *duration >= longRun && n.struck[f] == 0 {
			t.Errorf("this fault never struck: %s", f.name)
		}
	}
	if *duration >= longRun && n.atCoordinator == 0 {
		t.Error("no fault struck a transaction coordinator")
	}
	w.Cluster.Stop()
	t.Logf("seed %d, %v\n%s\n%s", *seed, time.Since(start).Round(time.Second), n.Summary(), counts)
}
