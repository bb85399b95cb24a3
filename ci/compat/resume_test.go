package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/ci/node"
)

func TestClientsResumeAtTheirCommits(t *testing.T) {
	t.Parallel()
	eachApp(t, func(t *testing.T, c appCase) {
		const group = "billing"
		n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: []string{"--shards", "2"}})
		orders := newFeed(t, n, c)
		first := orders.produce(n)
		m := join(t, c, n, group, orders.topic)
		m.mustRead(t, first)
		newAdmin(t, n).mustHaveStatus(group, c.protocol, "Stable")
		m.leave()
		mustMatch(t, m.entries(t), first)
		newAdmin(t, n).mustHaveCommitted(group, orders.topic, positionsAfter(first))

		// The commits now lie inside the log, so that a reset to either end would show.
		unread := orders.produce(n)
		n.Kill()
		n = n.Restart()
		newAdmin(t, n).mustHaveCommitted(group, orders.topic, positionsAfter(first))
		m = join(t, c, n, group, orders.topic)
		m.mustRead(t, unread)

		// This time the consumer lives through the restart.
		newAdmin(t, n).awaitCommits(group, orders.topic, positionsAfter(unread))
		n.Stop()
		n = n.Restart()
		unread = append(unread, orders.produce(n)...)
		m.mustRead(t, unread)
		newAdmin(t, n).awaitCommits(group, orders.topic, positionsAfter(unread))
		m.leave()
		mustMatch(t, m.entries(t), unread)
		newAdmin(t, n).mustHaveCommitted(group, orders.topic, positionsAfter(unread))
		n.Stop()
	})
}

const feedPartitions = 4

// A feed is a topic that an app writes in rounds.
type feed struct {
	t     *testing.T
	app   app
	topic string
	sent  []string
	end   positions
}

func newFeed(t *testing.T, n *node.Node, a app) *feed {
	const topic = "orders"
	n.CreateTopic(topic, feedPartitions)
	return &feed{t: t, app: a, topic: topic}
}

// produce writes a round, checks that the topic holds just what was sent, each key's
// records in order, and returns the round as stored.
func (f *feed) produce(n *node.Node) []entry {
	const records, keys = 2000, 97
	for range records {
		f.sent = append(f.sent, fmt.Sprintf("ключ-%d\tGrüße, 世界 %d", len(f.sent)%keys, len(f.sent)))
	}
	f.app.produce(f.t, n, f.topic, f.sent[len(f.sent)-records:])

	var stored []string
	var round []entry
	for _, e := range newAdmin(f.t, n).entries(f.topic) {
		stored = append(stored, e.key+"\t"+e.value)
		if e.offset >= f.end[e.partition] {
			round = append(round, e)
		}
	}
	if !slices.Equal(sortedByKey(stored), sortedByKey(f.sent)) {
		f.t.Fatalf("the %d records stored are not the %d sent, in each key's order", len(stored), len(f.sent))
	}
	if f.end = positionsAfter(round); len(f.end) != feedPartitions {
		f.t.Fatalf("the round reached only the partitions %v", f.end)
	}
	return round
}

func sortedByKey(lines []string) []string {
	return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int {
		a, _, _ = strings.Cut(a, "\t")
		b, _, _ = strings.Cut(b, "\t")
		return strings.Compare(a, b)
	})
}
