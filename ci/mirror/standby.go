package mirror

import (
	"testing"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// A Standby is a running mirror and the means to judge its copies, for other packages' tests.
type Standby struct {
	*ecosystem.Program
	link link
}

// StartStandby mirrors the topics that match a pattern, as each cluster's Login.
func StartStandby(t *testing.T, source, target *node.Cluster, topics string, flags ...string) *Standby {
	l := newLink(siteOf(t, source), siteOf(t, target), topics)
	return &Standby{l.start(flags...).Program, l}
}

// MustBeIdentical waits for the copy of a topic that nobody writes, trims or compacts, and
// compares it byte for byte.
func (s *Standby) MustBeIdentical(topic string) {
	s.link.t.Helper()
	s.link.mustBeIdentical(topic)
}

// MustBeHealthy wants the mirror running, and "mirror check" and "mirror status" content.
func (s *Standby) MustBeHealthy() {
	s.link.t.Helper()
	if s.Exited() {
		s.link.t.Fatal("the mirror has ended")
	}
	s.link.run("check", "--wait", "1m")
	s.link.run("status", "--timeout", "30s")
}
