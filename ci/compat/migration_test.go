package compat

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

func TestJavaGroupChangesProtocolUnderLoad(t *testing.T) {
	needFull(t)
	t.Parallel()
	const group, topic, size = "rolling", "clicks", 3
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: []string{"--shards", "2"}})
	n.CreateTopic(topic, 2*size)
	stopLoad := background(t, func(ctx context.Context) { trickle(ctx, t, n, topic) })
	a, javaApp := newAdmin(t, n), compileJavaApp(t)

	// The last size members are running.
	var members []*member
	start := func(p protocol, groupBecomes protocol) {
		m := join(t, javaApp(p), n, group, topic)
		members = append(members, m)
		node.Await(t, "a new member to read in a stable "+string(groupBecomes)+" group", func() bool {
			return m.count() > 0 && a.status(group) == string(groupBecomes)+" Stable"
		})
	}
	replace := func(p protocol, groupBecomes protocol) {
		members[len(members)-size].leave()
		start(p, groupBecomes)
	}
	for range size {
		start(classicProtocol, classicProtocol)
	}
	// The first member of the new protocol converts the group, and the last to leave converts it back.
	for range size {
		replace(consumerProtocol, consumerProtocol)
	}
	for range size - 1 {
		replace(classicProtocol, consumerProtocol)
	}
	replace(classicProtocol, classicProtocol)

	stopLoad()
	want := a.entries(topic)
	a.awaitCommits(group, topic, positionsAfter(want))
	for _, m := range members[len(members)-size:] {
		m.leave()
	}
	mustMatch(t, mergeInOrder(t, members), want)
	n.Stop()
}

// trickle writes about a thousand records a second, over all partitions.
func trickle(ctx context.Context, t *testing.T, n *node.Node, topic string) {
	producer := n.Client(kgo.DefaultProduceTopic(topic))
	defer producer.Close()
	pace := time.Tick(20 * time.Millisecond)
	for sent := 0; ctx.Err() == nil; <-pace {
		var records []*kgo.Record
		for range 20 {
			records = append(records, kgo.KeyStringRecord(strconv.Itoa(sent), "click"))
			sent++
		}
		if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
			t.Errorf("producing: %v", err)
			return
		}
	}
}

// mergeInOrder checks that no member went backward, and returns all that they read, by offset.
func mergeInOrder(t *testing.T, members []*member) []entry {
	var all []entry
	for i, m := range members {
		next := positions{}
		for _, e := range m.entries(t) {
			if e.offset < next[e.partition] {
				t.Fatalf("member %d read offset %d of partition %d after %d", i, e.offset, e.partition, next[e.partition]-1)
			}
			next[e.partition] = e.offset + 1
			all = append(all, e)
		}
	}
	slices.SortFunc(all, byOffset)
	return all
}
