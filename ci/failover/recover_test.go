package failover

import (
	"os"
	"testing"

	"millrace/ci/node"
	"millrace/ci/traffic"
)

func TestRecoveryServesEveryCommittedRecordFromOneSurvivor(t *testing.T) {
	// The survivor must be in sync to the last, however busy the machine's disk is.
	c := node.StartCluster(t, "--set", "min.insync.replicas=3")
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
	t.Log(node.Run(t, *node.Binary, "cluster", "recover", "--data-dir", survivor.Config.DataDir, "--yes"))

	c.Members, survivor.Entry = []*node.Member{survivor}, nil
	c.Start()
	t.Log(clients.Finish(10))
	c.Stop()
}
