package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/node"
)

func TestJavaConsumerReadsFromItsRack(t *testing.T) {
	t.Parallel()
	c := node.StartCluster(t)
	n := c.Members[0].Node
	n.CreateTopic("orders", 1)
	stored := fillPartition(t, n, "orders", 2<<20)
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

func TestGroupsOutliveTheirCoordinator(t *testing.T) {
	t.Parallel()
	eachApp(t, func(t *testing.T, app appCase) {
		const group = "billing"
		c := node.StartCluster(t, "--set", "offsets.topic.num.partitions=3")
		found := kadm.NewClient(newAdmin(t, c.Members[0].Node).client).FindGroupCoordinators(node.Context(t), group)
		check(t, found.Error())
		coordinator := c.Member(found[group].NodeID)
		n := c.Member(coordinator.ID%3 + 1).Node

		orders := newFeed(t, n, franzApp{}, "orders")
		read := orders.produce(n)
		m := join(t, app, n, group, orders.topic)
		m.mustRead(t, read)
		newAdmin(t, n).awaitCommits(group, orders.topic, positionsAfter(read))
		c.AwaitSettled()

		coordinator.Kill()
		newAdmin(t, n).mustHaveCommitted(group, orders.topic, positionsAfter(read))
		newAdmin(t, n).mustHaveStatus(group, app.protocol, "Stable")
		read = append(read, orders.produce(n)...)
		m.mustRead(t, read)
		newAdmin(t, n).awaitCommits(group, orders.topic, positionsAfter(read))
		m.leave()
		mustMatch(t, m.entries(t), read)
	})
}
