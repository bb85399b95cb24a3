package parity

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

var droppedLine = regexp.MustCompile(`(?m)^dropped (\S+) (\d+)$`)

// classPath has the jars of a pom.xml in the repository.
func classPath(t *testing.T, pom string) string {
	return strings.TrimSpace(node.Run(t, ecosystem.Root+"/ci/kafka/classpath.sh", ecosystem.Root+"/"+pom))
}

// runReference has Kafka Streams process all of the input, and returns each case's outcome by name.
func runReference(t *testing.T, b broker, group string, cases []*testCase) map[string]outcome {
	const run = "java"
	b.createOutputs(t, cases, run)
	args := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", // It warns of each late record.
		"-Djava.io.tmpdir=" + t.TempDir(),                // A halted JVM leaves RocksDB's library there.
		"testdata/Reference.java", string(b), group, t.TempDir(),
	}
	for _, c := range cases {
		args = append(args, c.argument())
	}
	java := ecosystem.Start(t, "reference", ecosystem.Java(classPath(t, "examples/streams/pom.xml"), args...))
	admin := kadm.NewClient(ecosystem.Client(t, string(b)))
	for _, c := range cases {
		for _, topic := range c.inputTopics() {
			java.AwaitCaughtUp(admin, group, topic) // It commits only after its output is acknowledged.
		}
	}
	java.Stop()

	dropped := make(map[string]string)
	for _, line := range droppedLine.FindAllStringSubmatch(java.Wait(), -1) {
		dropped[line[1]] = line[2]
	}
	outcomes := make(map[string]outcome)
	for _, c := range cases {
		late, err := strconv.ParseInt(dropped[c.name], 10, 64)
		node.Check(t, err)
		outcomes[c.name] = outcome{c.known(b.readOutput(t, c, run)), late}
	}
	return outcomes
}
