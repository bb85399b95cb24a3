package sim_test

import (
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

// A client adds up the lists of all nodes, so it could not tell that a part is missing.
func TestLeaderThatCannotCoordinateRefusesToList(t *testing.T) {
	for _, list := range []kmsg.Request{&kmsg.ListTransactionsRequest{DurationFilterMillis: -1}, &kmsg.ListGroupsRequest{}} {
		t.Run(kmsg.NameForKey(list.Key()), func(t *testing.T) {
			amongEquals(t, nil, func(t *testing.T, d *desk) {
				b := d.tx.Home().Leader()
				if list.Key() == kmsg.ListGroups.Int16() {
					b = d.g.Home().Leader()
				}
				ask := func() error { return kerr.ErrorForCode(wire.FirstError(b.Ask(list))) }
				own := d.CreateOn("own", []*sim.Broker{b})
				own.Produce(sim.AcksAll, "a")
				wantErr(t, "the list from a sound disk", ask(), nil)

				d.CutFromPeers(b) // So it cannot be relieved.
				b.Inject(simio.Fault{Ops: simio.Sync | simio.Write, Path: "journals/", Err: syscall.EIO})
				b.Ask(produceOf(own, sim.AcksOne, "b"))
				eventually(t, d.Cluster, "a refusal", func() bool { return ask() != nil })
				wantErr(t, "the list from a failed disk", ask(), kerr.CoordinatorLoadInProgress)

				d.Heal()
				eventually(t, d.Cluster, "a list once others lead", func() bool { return ask() == nil })
			})
		})
	}
}
