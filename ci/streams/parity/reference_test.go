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

// A reference is Kafka Streams at work on the cases.
type reference struct {
	java   *ecosystem.Program
	broker broker
	group  string
	cases  []*testCase
}

func startReference(t *testing.T, b broker, group string, cases []*testCase) reference {
	b.createOutputs(t, cases, javaOutput)
	args := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", // It warns of each late record.
		"-Djava.io.tmpdir=" + t.TempDir(),                // A halted JVM leaves RocksDB's library there.
		"testdata/Reference.java", string(b), group, t.TempDir(),
	}
	for _, c := range cases {
		args = append(args, c.argument())
	}
	java := ecosystem.Start(t, "reference", ecosystem.Java(classPath(t, "examples/streams/pom.xml"), args...))
	return reference{java, b, group, cases}
}

// finish waits until all of the input is processed.
func (r reference) finish(t *testing.T) outcomes {
	admin := kadm.NewClient(ecosystem.Client(t, string(r.broker)))
	for _, c := range r.cases {
		for _, topic := range c.inputTopics() {
			r.java.AwaitCaughtUp(admin, r.group, topic) // It commits only after its output is acknowledged.
		}
	}
	r.java.Stop()

	dropped := make(map[string]string)
	for _, line := range droppedLine.FindAllStringSubmatch(r.java.Wait(), -1) {
		dropped[line[1]] = line[2]
	}
	all := make(outcomes)
	for _, c := range r.cases {
		late, err := strconv.ParseInt(dropped[c.name], 10, 64)
		node.Check(t, err)
		all[c] = outcome{r.broker.readOutput(t, c, javaOutput), late}
	}
	return all
}
