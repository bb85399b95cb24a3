package failover

import (
	"context"
	"fmt"
	"regexp"
	"testing"

	"millrace/ci/node"
)

func TestStrangersAreRefusedWithTheCause(t *testing.T) {
	c := node.StartCluster(t)
	stranger := func(t *testing.T, id int32, args ...string) *node.Member {
		m := node.NewMember(t, id, node.Config{DataDir: t.TempDir(), Args: args})
		m.Entry = []string{"--join", c.Members[0].Peer}
		return m
	}
	t.Run("wrong secret", func(t *testing.T) {
		mustBeRefused(t, c, stranger(t, 4, "--cluster-secret-file", node.SecretFile(t, "the secret of another cluster")), `cluster secrets differ`)
	})
	t.Run("wrong cluster", func(t *testing.T) {
		m := stranger(t, 4)
		node.Start(t, node.Config{DataDir: m.Config.DataDir, Args: []string{"--node-id", "4"}}).Stop()
		mustBeRefused(t, c, m, `cannot join another cluster`)
	})
	t.Run("duplicate node id", func(t *testing.T) {
		mustBeRefused(t, c, stranger(t, 2), `node id 2 is taken`)
	})
	c.AwaitSettled()
	c.Stop()
}

func TestFoundersWithDifferingListsFoundNothing(t *testing.T) {
	c := node.NewCluster(t, node.Config{DataDir: t.TempDir()}, node.Config{DataDir: t.TempDir()}, node.Config{DataDir: t.TempDir()})
	odd := c.Member(3)
	agreed := odd.Entry
	odd.Entry = node.Voters(c.Member(1), odd)
	c.Member(1).Launch()
	c.Member(2).Launch()
	mustBeRefused(t, c, odd, `voter lists differ`)
	for _, m := range c.Members {
		if m.Ready() {
			t.Fatalf("node %d serves", m.ID)
		}
	}

	odd.Entry = agreed
	c.Start()
	c.Stop()
}

// mustBeRefused wants the cause in what the node prints, whether it then exits or goes on trying.
func mustBeRefused(t *testing.T, c *node.Cluster, m *node.Member, cause string) {
	t.Helper()
	m.Launch()
	defer m.Kill()
	line := regexp.MustCompile(`.*(` + cause + `).*`)
	c.Eventually("a refusal", func(context.Context) error {
		exited := m.Exited()
		switch said := line.FindString(m.Output()); {
		case m.Ready() || exited && m.ExitCode() == 0:
			t.Fatal("the node was not refused")
		case said != "":
			t.Log(said)
			return nil
		case exited:
			t.Fatalf("the node exited without saying %q", cause)
		}
		return fmt.Errorf("the node has not said %q", cause)
	})
}
