package sim_test

import (
	"maps"
	"testing"
	"time"

	"millrace/tools/sim"
)

// The copy on record is a rebuild, which cannot get past the leader's bad batch.
func TestAReturningDisksCopyIsKeptUntilItsSuccessorIsInSync(t *testing.T) {
	twoDiskTrios(t, scrubbing, func(t *testing.T, c *sim.Cluster) {
		leader, b := c.Node(1), c.Node(2)
		p := c.CreateOn("orders", []*sim.Broker{leader, b}, minOne.With(tinySegments))
		fill(c, p, 8, 1500)
		p.Relocate(b, disk2)
		b.Stop()
		good := b.Contents(disk2, "/orders-", ".log")
		mount := unmount(t, b, disk2)
		want(t, "a bit was flipped", leader.RotRecord(p.SegmentsOn(leader)[0]), true)
		awaitLogged(c, damagedOrders)
		b.Start()
		c.RunFor(10 * time.Second)
		want(t, "where it is rebuilt", p.On(b).Dir, disk1)

		b.Stop()
		mount()
		b.Start()
		c.RunFor(5 * time.Second)
		want(t, "the only good copy is kept", len(good) > 0 && maps.Equal(b.Contents(disk2, "/orders-", ".log"), good), true)

		_, err := p.DeleteRecords(4)
		wantErr(t, "deleting past the damage", err, nil)
		want(t, "the copy that counts", p.AwaitOneCopy(b), disk1)
		wantWhole(t, c)
	})
}
