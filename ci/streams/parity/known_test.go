package parity

import (
	"fmt"
	"slices"
	"strings"
)

// applyKnownDifferences rewrites Kafka Streams' results in the two places where package streams
// differs on purpose. Reference.java's retention times account for two more.
func (c *testCase) applyKnownDifferences(reference results) {
	switch {
	case c.kind == session && !c.final:
		dropNeedlessTombstones(reference)
	case c.kind == streamJoin && c.operation == leftJoin:
		c.addOverdueUnmatched(reference)
	}
}

// When a record falls inside a session, Kafka Streams deletes the session and at once writes
// it again under the same key. Package streams only writes it. The table ends up the same.
func dropNeedlessTombstones(reference results) {
	for s, values := range reference {
		last := values[len(values)-1]
		earlier := slices.DeleteFunc(values[:len(values)-1], func(v string) bool { return strings.HasPrefix(v, deleted) })
		reference[s] = append(earlier, last)
	}
}

// A left record whose window closes without a partner comes out unmatched. Package streams sends
// it at once. Kafka Streams sends it some time after: by default it looks once a second, and even
// with no such pause it may wait for the newest waiting record's window, not the oldest's. If a
// partner turns up meanwhile, after the grace period, the unmatched result never comes out.
// So this adds that result wherever the first partner came after the window had closed.
func (c *testCase) addOverdueUnmatched(reference results) {
	for a := range c.arrivals {
		if a.side != right {
			continue
		}
		for _, l := range a.earlier {
			s := subject{l.partition, l.key, l.time, l.time, l.id}
			firstPartner := len(reference[s]) > 0 && strings.HasPrefix(reference[s][0], fmt.Sprintf("%d&%d@", l.id, a.id))
			if firstPartner && a.streamTime > l.time+c.size+c.grace {
				reference[s] = slices.Insert(reference[s], 0, fmt.Sprintf("%d&null@%d", l.id, l.time))
			}
		}
	}
}
