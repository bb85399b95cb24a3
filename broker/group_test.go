package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupsEachGetEveryRecordOnceThroughADeath(t *testing.T) {
	t.Parallel()
	for name, protocol := range map[string][]kgo.Opt{"eager": eager, "cooperative": cooperative, "consumer": serverSide} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := startNode(t, quickGroups)
			createTopic(t, addr, orders, orderPartitions)
			two, four := &readerGroup{t: t, addr: addr, id: "two"}, &readerGroup{t: t, addr: addr, id: "four"}
			pair := []*reader{two.join(protocol), two.join(protocol)}
			quartet := []*reader{four.join(protocol), four.join(protocol), four.join(protocol), four.join(protocol)}
			two.awaitOwners(pair...)
			four.awaitOwners(quartet...)
			produceOrders(t, addr, 100)
			two.awaitRead(100)
			four.awaitRead(100)
			if got := dialAdmin(t, addr).groupType("four"); (got == "consumer") != (name == "consumer") {
				t.Errorf("the group's type is %q", got)
			}

			pair[0].kill()
			quartet[0].kill()
			produceOrders(t, addr, 100)
			two.awaitOwners(pair[1:]...)
			four.awaitOwners(quartet[1:]...)
			two.awaitRead(200)
			four.awaitRead(200)
		})
	}
}

func (a *adminConn) groupType(id string) string {
	a.Helper()
	for _, g := range askAdmin[*kmsg.ListGroupsResponse](a, 5, &kmsg.ListGroupsRequest{}).Groups {
		if g.Group == id {
			return g.GroupType
		}
	}
	return ""
}

func TestGroupsResumeAfterARestartWithOtherShards(t *testing.T) {
	t.Parallel()
	cfg := nodeConfig(t, quickGroups)
	classic, consumer := &readerGroup{t: t, id: "classic"}, &readerGroup{t: t, id: "consumer"}
	for run := range int64(2) {
		addr, stop := runNode(t, newSystem(t), cfg)
		if run == 0 {
			createTopic(t, addr, orders, orderPartitions)
		}
		produceOrders(t, addr, 50)
		classic.addr, consumer.addr = addr, addr
		first, second := classic.join(eager), consumer.join(serverSide)
		classic.awaitRead(50 * (run + 1))
		consumer.awaitRead(50 * (run + 1))
		first.leave()
		second.leave()
		stop()
		cfg.Shards++
	}
}

func TestGroupMovesBetweenProtocolsWhileLive(t *testing.T) {
	t.Parallel()
	a := dialAdmin(t, startNode(t, quickGroups))
	g := &readerGroup{t: t, addr: a.conn.RemoteAddr().String(), id: "moving"}
	createTopic(t, g.addr, orders, orderPartitions)
	read := int64(0)
	stage := func(wantType string, members ...*reader) {
		t.Helper()
		g.awaitOwners(members...)
		produceOrders(t, g.addr, 30)
		read += 30
		g.awaitRead(read)
		if got := a.groupType(g.id); got != wantType {
			t.Errorf("the group's type is %q, not %q", got, wantType)
		}
	}
	first, second := g.join(cooperative), g.join(cooperative)
	stage("classic", first, second)
	upgraded := g.join(serverSide)
	stage("consumer", first, second, upgraded)
	first.leave()
	stage("consumer", second, upgraded)
	upgraded.leave()
	stage("classic", second)
}
