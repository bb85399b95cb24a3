package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

func TestOffsetsTopicCanBeDeletedOnlyWhenDamagedAndGroupsThenStartOver(t *testing.T) {
	sim.Seeds(t, 4, func(t *testing.T, seed uint64) {
		c, g, ps := newGroup(t, seed)
		b := c.Broker()
		remove := func() error {
			req := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"__consumer_offsets"}}
			return kerr.ErrorForCode(b.Ask(req).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode)
		}
		g.Commit(ps[0].At(5))
		wantErr(t, "deleting a sound topic", remove(), kerr.InvalidRequest)

		b.Stop()
		damaged := b.Files("/__consumer_offsets-", ".log")[0]
		b.FlipBit(damaged, 70)
		b.Start()
		c.RunFor(time.Second)
		want(t, "the group has no coordinator", sim.Unsure(g.Await(g.StartFetch())), true)
		wantErr(t, "deleting a damaged topic", remove(), nil)
		c.RunUntil("its files to go", func() bool { return len(b.Files(damaged)) == 0 })

		g = c.NewGroup(g.ID, ps[0].Topic()) // With a history that expects nothing.
		want(t, "the offset", g.Offsets()[0], -1)
		g.Commit(ps[0].At(2))
		b.Stop()
		b.Start()
		want(t, "the new offset", g.Offsets()[0], 2)
	})
}
