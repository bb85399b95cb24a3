package mirror

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"millrace/ci/node"
)

// classes holds testdata/Clients.java, once the first test that needs it has compiled it.
var classes struct {
	once sync.Once
	dir  string
}

func TestMain(m *testing.M) {
	defer func() { _ = os.RemoveAll(classes.dir) }()
	m.Run()
}

// java runs a command of testdata/Clients.java, and returns its output.
func java(t *testing.T, args ...string) string {
	t.Helper()
	jars := node.KafkaJars(t)
	classes.once.Do(func() {
		var err error
		classes.dir, err = os.MkdirTemp("", "millrace-mirror-classes-")
		node.Check(t, err)
		node.Run(t, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes.dir, "testdata/Clients.java")
	})
	return node.Run(t, "java", slices.Concat(node.JavaOptions(classes.dir+":"+jars), []string{"Clients"}, args)...)
}

func kcat(s *site, topic, isolation string) []string {
	s.t.Helper()
	return printed(node.Run(s.t, "kcat", "-b", s.seeds, "-C", "-t", topic, "-e", "-Z", "-f", `record %p %o %T %k %s\n`,
		"-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10", "-X", "isolation.level="+isolation), "record ")
}

// line is a record as Java and kcat print it.
func (r record) line() string {
	return fmt.Sprintf("%d %d %d %s %s", r.Partition, r.Offset, r.Millis, r.Key, r.Value)
}

func lines(records []record) (all []string) {
	for _, r := range records {
		all = append(all, r.line())
	}
	return all
}

// printed picks the lines with a prefix.
func printed(output, prefix string) (found []string) {
	for line := range strings.SplitSeq(output, "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return byPartition(found)
}

// byPartition keeps the order within each.
func byPartition(lines []string) []string {
	slices.SortStableFunc(lines, func(a, b string) int { return partitionOf(a) - partitionOf(b) })
	return lines
}

func partitionOf(line string) int {
	field, _, _ := strings.Cut(line, " ")
	p, _ := strconv.Atoi(field) // A line without one fails the comparison.
	return p
}
