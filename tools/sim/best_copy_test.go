package sim_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func TestACopyOnAReturningDiskIsKeptUntilItsSuccessorIsInSync(t *testing.T) {
	twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) {
		b := c.Broker()
		_, p := onEachDisk(c, "orders", c.Brokers...)
		home := func() bool {
			state := p.SeenBy(b)
			home, _ := state.Home(b.ID)
			return home.Recorded()
		}
		b.Stop()
		old, dead := b.Contents(disk2, "/orders2-", ".log"), killDisk(b, disk2)
		b.Start()
		c.RunUntil("the lost replica to be given up", func() bool { return !home() })
		b.PowerCut()

		dead.Lift()
		p.Produce(sim.AcksAll, "b")
		stall := b.Inject(simio.Fault{Ops: simio.Open, Path: disk1 + "/logs/orders2-", Stall: true})
		b.Start()
		c.RunUntil("a new log to be recorded", home)
		c.RunFor(time.Second)
		want(t, "the old copy is kept", maps.Equal(b.Contents(disk2, "/orders2-", ".log"), old), true)
		want(t, "the new log is in sync", p.InSync(b), false)

		stall.Lift()
		want(t, "the copy that counts", p.AwaitOneCopy(b), disk1)
		c.Settle()
		p.WantOnEveryReplica("a", "b")
		wantWhole(t, c)
	})
}

// rotLast damages a value wherever a broker that is down has it.
func rotLast(b *sim.Broker, value string) {
	for _, file := range slices.Concat(b.Files("/journals/"), b.Files("/logs/", ".log")) {
		if at := bytes.Index(b.ReadFile(file), []byte(value)); at >= 0 {
			b.FlipBit(file, at)
		}
	}
}

func TestALeaderWhoseLastCommitRotsInAnOutageYieldsToAFollower(t *testing.T) {
	for name, before := range map[string][]string{"the first": nil, "a later one": {"a"}} {
		t.Run(name, func(t *testing.T) {
			trios(t, nil, func(t *testing.T, c *sim.Cluster) {
				p, last := c.CreateOn("orders", c.Brokers, minTwo), c.Value(100)
				acknowledged := append(slices.Clone(before), last)
				for _, value := range acknowledged {
					p.Produce(sim.AcksAll, value)
				}
				leader := p.Leader()
				for _, b := range c.Brokers {
					b.PowerCut()
				}
				rotLast(leader, last)
				c.StartAll()
				want(t, "it passed for a torn write", c.Logged("as a torn write"), true)
				if _, err := p.TryProduce(sim.AcksOne, batchOf("early")); err == nil { // The old leader must not take it.
					acknowledged = append(acknowledged, "early")
				}
				c.Settle()
				p.WantOnEveryReplica(acknowledged...)
				wantWhole(t, c)
			})
		})
	}
}
