package mirror

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// A link is one direction between two sites.
type link struct {
	t              *testing.T
	source, target *site
	topics, prefix string
}

func newLink(source, target *site, topics string) link {
	return link{t: source.t, source: source, target: target, topics: topics}
}

func (l link) copyOf(topic string) string {
	if l.prefix == "" {
		return topic
	}
	return l.prefix + "." + topic
}

// command is "millrace mirror", with the link's flags after the arguments.
func (l link) command(args ...string) *exec.Cmd {
	args = slices.Concat([]string{"mirror"}, args, l.source.flags("--source"), l.target.flags("--target"), []string{"--topics", l.topics})
	if l.prefix != "" {
		args = append(args, "--prefix", l.prefix)
	}
	return exec.CommandContext(node.Context(l.t), *node.Binary, args...)
}

func (s *site) flags(side string) []string {
	if s.login.TLS == nil {
		return []string{side, s.seeds}
	}
	return []string{side, s.seeds, side + "-config", s.login.JavaProperties(s.t)}
}

// try runs a subcommand, and returns what it printed on both streams.
func (l link) try(args ...string) (string, error) {
	output, err := l.command(args...).CombinedOutput()
	return string(output), err
}

func (l link) run(args ...string) string {
	l.t.Helper()
	output, err := l.try(args...)
	if err != nil {
		l.t.Fatalf("mirror %v: %v\n%s", args, err, output)
	}
	return output
}

// mustRefuse wants a subcommand to fail, and to say all the words.
func (l link) mustRefuse(args []string, words ...string) {
	l.t.Helper()
	output, err := l.try(args...)
	if err == nil {
		l.t.Fatalf("mirror %v succeeded:\n%s", args, output)
	}
	mustSay(l.t, output, words...)
}

func mustSay(t *testing.T, output string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Fatalf("%q is missing from:\n%s", word, output)
		}
	}
}

// A mirror is a running "millrace mirror".
type mirror struct {
	*ecosystem.Program
	t *testing.T
}

func (l link) start(flags ...string) mirror {
	// It has no deadline, unlike a subcommand.
	return mirror{ecosystem.Start(l.t, "mirror", exec.Command(*node.Binary, l.command(flags...).Args[1:]...)), l.t}
}

// kill fails the test if the mirror has ended by itself, since it is to wait out every fault.
func (m mirror) kill() {
	m.t.Helper()
	if m.Exited() {
		m.t.Fatal("the mirror has ended")
	}
	m.Kill()
}
