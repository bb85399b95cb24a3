package cli_test

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// nodes N reserves $KAFKA1, $PEER1 and so on for N nodes. $MILLRACE_BROKERS names
// them all, and $VOTERS the first three.
func reserveNodes(ts *testscript.TestScript, _ bool, args []string) {
	var brokers, voters []string
	for i := range int(number(ts, args[0])) {
		id := strconv.Itoa(i + 1)
		reserve(ts, false, []string{"KAFKA" + id})
		reserve(ts, false, []string{"PEER" + id})
		brokers, voters = append(brokers, ts.Getenv("KAFKA"+id)), append(voters, id+"@"+ts.Getenv("PEER"+id))
	}
	ts.Setenv("MILLRACE_BROKERS", strings.Join(brokers, ","))
	ts.Setenv("VOTERS", strings.Join(voters[:min(3, len(voters))], ","))
}

// node ID ARG... starts a process named nID on the directory of that name.
func startNode(ts *testscript.TestScript, _ bool, args []string) {
	id := args[0]
	start(ts, false, slices.Concat([]string{
		"n" + id, "serve", "--node-id", id, "--data-dir", "n" + id, "--shards", "1", "--memory", "64MiB",
		"--listen", ts.Getenv("KAFKA" + id), "--peer-listen", ts.Getenv("PEER" + id),
		"--set", "replica.slow.sync.ms=0", // Other tests share the disk.
	}, quickFlags(), args[1:]))
}

// invited starts the node that "cluster join" has just described, on reserved ports.
func startInvited(ts *testscript.TestScript, _ bool, args []string) {
	words := strings.Fields(ts.ReadFile("stdout"))
	flag := func(name string) string { return words[slices.Index(words, name)+1] }
	startNode(ts, false, append([]string{flag("--node-id"), "--join", flag("--join")}, args...))
}

// ready ID... waits for the nodes' banners.
func awaitNodes(ts *testscript.TestScript, _ bool, ids []string) {
	for _, id := range ids {
		lookUp(ts, "n"+id).await(ts, `(?m)^Millrace node \d+ is ready`)
	}
}
