package compat

import (
	"fmt"
	"path/filepath"
	"testing"

	"millrace/ci/node"
)

func TestKafkasToolMovesReplicasBetweenDisks(t *testing.T) {
	t.Parallel()
	from, to := t.TempDir(), t.TempDir()
	n := node.Start(t, node.Config{DataDir: from, Args: []string{"--data-dir", to}})
	reassign := func(plan string, args ...string) string {
		t.Helper()
		return kafkaTool(t, n, "reassign.ReassignPartitionsCommand", append(args, "--reassignment-json-file", plan)...)
	}
	holds := func(dir string) bool {
		segments, err := filepath.Glob(dir + "/logs/orders-0-*/*.log")
		check(t, err)
		return len(segments) > 0
	}
	kafkaTool(t, n, "TopicCommand", "--create", "--topic", "orders", "--partitions", "1")
	stored := fillOrders(t, n, 20<<20)
	if holds(to) {
		from, to = to, from
	}

	// At this rate the move would take half an hour.
	plan := tempFile(t, fmt.Sprintf(`{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [1], "log_dirs": [%q]}]}`, to))
	mustContain(t, reassign(plan, "--execute", "--replica-alter-log-dirs-throttle", "10000"), "Successfully started moving log directory to "+to)
	mustContain(t, kafkaTool(t, n, "LogDirsCommand", "--describe", "--topic-list", "orders"), `"isFuture":true`)
	mustContain(t, reassign(plan, "--verify"), "Reassignment of replica orders-0-1 is still in progress.")

	reassign(plan, "--execute", "--additional", "--replica-alter-log-dirs-throttle", "100000000")
	node.Await(t, "the old files to go", func() bool { return !holds(from) })
	mustContain(t, reassign(plan, "--verify"), "Reassignment of replica orders-0-1 completed successfully.", "Clearing broker-level throttles")
	mustMatch(t, newAdmin(t, n).entries("orders"), stored)
	n.Stop()
}
