package failover

import (
	"os"
	"strings"
	"testing"

	"millrace/ci/node"
	"millrace/ci/traffic"
)

func TestRecoveryServesEveryCommittedRecordFromOneSurvivor(t *testing.T) {
	// The survivor must be in sync to the last, however busy the machine is.
	c := node.StartCluster(t, "--set", "replica.slow.sync.ms=0", "--set", "replica.lag.time.max.ms=60000", "--set", "broker.session.timeout.ms=5000")
	clients := startTraffic(t, c, traffic.FranzGo)
	for range 10 {
		clients.AwaitProgress()
	}

	controller := c.Controller()
	survivor := c.Member(controller.ID%3 + 1)
	for _, m := range c.Members {
		if m != survivor {
			m.Kill()
			node.Check(t, os.RemoveAll(m.Config.DataDir))
		}
	}
	survivor.Stop()
	verdict := node.Run(t, *node.Binary, "cluster", "recover", "--data-dir", survivor.Config.DataDir, "--yes")
	if t.Log(verdict); !strings.Contains(verdict, "complete") || strings.Contains(verdict, "may lack records") {
		t.Error("the survivor was in sync, and is not called complete")
	}

	c.Members, survivor.Entry = []*node.Member{survivor}, nil
	c.Start()
	t.Log(clients.Finish(10))
	c.Stop()
}
