package compat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

func TestJavaConsumerReadsFromItsRack(t *testing.T) {
	t.Parallel()
	c := node.StartCluster(t)
	n := c.Members[0].Node
	n.CreateTopic("orders", 1)
	stored := fillOrders(t, n, 2<<20)
	c.AwaitSettled()

	follower := c.Member(c.Partitions("orders")[0].Leader%3 + 1)
	printed := java(t, "testdata/Near.java", n.Addr, "orders", follower.Rack(), fmt.Sprint(len(stored)))
	replica, read, _ := strings.Cut(printed, "\n")
	if number(t, replica) != int64(follower.ID) {
		t.Errorf("a consumer in the rack of node %d read from node %s", follower.ID, replica)
	}
	mustMatch(t, parseEntries(t, read), stored)
	c.Stop()
}

func TestConsumerOfAFollowerGoesOnWhenOvertakenByTheLogStart(t *testing.T) {
	t.Parallel()
	c := node.StartCluster(t)
	n := c.Members[0].Node
	n.CreateTopic("orders", 1)
	last := int64(len(fillOrders(t, n, 8<<20)) - 1)
	c.AwaitSettled()

	follower := c.Member(c.Partitions("orders")[0].Leader%3 + 1)
	consumer, ctx := n.Client(kgo.ConsumeTopics("orders"), kgo.Rack(follower.Rack())), node.Context(t)
	defer consumer.Close()
	check(t, consumer.PollFetches(ctx).Err())

	var start kadm.Offsets
	start.AddOffset("orders", 0, last, -1)
	deleted, err := kadm.NewClient(consumer).DeleteRecords(ctx, start)
	check(t, errors.Join(err, deleted.Error()))
	for at := int64(0); at < last; {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			at = r.Offset
		}
	}
	c.Stop()
}

func TestGroupsOutliveTheirCoordinator(t *testing.T) {
	t.Parallel()
	eachApp(t, func(t *testing.T, app appCase) {
		const group = "billing"
		c := node.StartCluster(t, "--set", "offsets.topic.num.partitions=3")
		coordinator := c.Member(newAdmin(t, c.Members[0].Node).coordinator(group))
		n := c.Member(coordinator.ID%3 + 1).Node

		orders := newFeed(t, n, franzApp{producing: []kgo.Opt{withoutSnappy}})
		read := orders.produce(n)
		m := join(t, app, n, group, orders.topic)
		m.mustRead(t, read)
		newAdmin(t, n).awaitCommits(group, orders.topic, positionsAfter(read))
		c.AwaitSettled()

		coordinator.Kill()
		a := newAdmin(t, n)
		node.Await(t, "another coordinator", func() bool { return a.coordinator(group) != coordinator.ID })
		a.mustHaveCommitted(group, orders.topic, positionsAfter(read))
		a.mustHaveStatus(group, app.protocol, "Stable")
		later := orders.produce(n)
		read = append(read, later...)
		m.mustRead(t, read)
		a.awaitCommits(group, orders.topic, positionsAfter(read))
		m.leave()
		got := m.entries(t)
		if app.name == "kafkajs" { // It dials the dead coordinator until it gives up, and starts again from its last commit.
			got = withoutRepeatsOf(later, got)
		}
		mustMatch(t, got, read)
	})
}

func withoutRepeatsOf(some, all []entry) []entry {
	reads := map[entry]int{}
	return slices.DeleteFunc(all, func(e entry) bool {
		reads[e]++
		return reads[e] > 1 && slices.Contains(some, e)
	})
}
