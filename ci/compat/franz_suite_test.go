package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"millrace/ci/node"
)

// franzSuite names the tests of franz-go's kgo package that must pass. Its others
// with a group in them need transactions (TestTxnEtl) or share groups (TestShareGroup*,
// TestConsumeRegexShareSkipsInternal), or no broker.
var franzSuite = []string{
	// It runs before the parallel tests, and so makes the suite ask for the broker's
	// versions before TestGroupSimple/848 looks at them.
	"TestClient_Produce",

	// Groups and committed offsets.
	"TestGroupETL/range",
	"TestGroupETL/cooperative-sticky",
	"TestGroupETL/cooperative-sticky/static",
	"TestGroupETL/range/848",
	"TestGroupETL/sticky/848",
	"TestGroupETL/sticky/848/static",
	"TestGroupSimple/classic",
	"TestGroupSimple/848",
	"Test848RegexBrokerResolves",
	"TestIssue523/roundrobin",
	"TestIssue523/sticky",
	"TestUnknownGroupOffsetFetchPinned",

	// Consumers outside a group.
	"TestAddRemovePartitions",
	"TestConsumeMaxDecompressBatchBytes",
	"TestConsumeRegex",
	"TestConsumeTopicRetrieval",
	"TestConsumeTopicRetrieval_Many",
	"TestDirectPartitionPurge",
	"TestHookPollStart",
	"TestIssue325",
	"TestIssue337",
	"TestIssue434",
	"TestIssue648",
	"TestIssue810",
	"TestIssue865",
	"TestIssueFetchLargerThanBrokerMaxReadBytes",
	"TestPauseIssue489",
	"TestPauseIssueOct2023",
	"TestPooling",
}

func TestFranzGosOwnTestsPass(t *testing.T) {
	needFull(t)
	t.Run("one node", func(t *testing.T) {
		n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: []string{"--shards", "2"}})
		mustPassFranzSuite(t, n.Addr, 1)
		n.Stop()
	})
	t.Run("three nodes", func(t *testing.T) {
		c := node.StartCluster(t)
		mustPassFranzSuite(t, c.Seeds(), 3)
		c.Stop()
	})
}

func mustPassFranzSuite(t *testing.T, seeds string, replicas int) {
	cmd := franzSuiteCommand(t, seeds, replicas)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()

	passed, printed := map[string]bool{}, map[string]string{}
	for events := json.NewDecoder(bytes.NewReader(stdout)); events.More(); {
		var e struct{ Action, Test, Output string }
		check(t, events.Decode(&e))
		printed[e.Test] += e.Output
		passed[e.Test] = e.Action == "pass"
		// TestGroupETL passes without checking anything once a commit is refused as stale.
		if e.Action == "fail" || e.Action == "skip" || strings.Contains(e.Output, "skipping validation") {
			t.Errorf("%s %s:\n%.4000s", e.Action, e.Test, printed[e.Test])
		}
	}
	if err != nil {
		t.Errorf("%v\n%.4000s", err, &stderr)
	}
	for _, name := range franzSuite {
		if !passed[name] {
			t.Errorf("%s did not pass", name)
		}
	}
}

func franzSuiteCommand(t *testing.T, seeds string, replicas int) *exec.Cmd {
	var tops []string
	for _, name := range franzSuite {
		top, _, _ := strings.Cut(name, "/")
		tops = append(tops, top)
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-timeout=10m", "-parallel=8",
		"-run", "^("+strings.Join(slices.Compact(tops), "|")+")$", "github.com/twmb/franz-go/pkg/kgo")
	// The user's own settings for this suite could point it at another broker.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "KGO_") })
	cmd.Env = append(cmd.Env, "KGO_SEEDS="+seeds, fmt.Sprint("KGO_TEST_RF=", replicas), "KGO_TEST_RECORDS=50000", "KGO_LOG_LEVEL=none")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}
