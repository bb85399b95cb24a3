package sim_test

import (
	"testing"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

var stalledSegments = simio.Fault{Ops: simio.Sync, Path: "/logs/", Stall: true}

func TestSyncCoversOnlyWhatWasWrittenBeforeItBegan(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: bypassAll})
	b, p := c.Broker(), c.CreatePartition("orders")
	p.Produce(sim.AcksAll, "a")
	firstSync := b.Inject(stalledSegments)
	before := pending(p, batchOf("b"))
	wantUnanswered(t, c, before)
	during := pending(p, batchOf("c"))
	wantUnanswered(t, c, during)

	nextSync := b.Inject(stalledSegments)
	firstSync.Lift()
	c.Await(before)
	wantUnanswered(t, c, during)
	nextSync.Lift()
	c.Await(during)
	p.WantOnEveryReplica("a", "b", "c")
}

func TestJournaledBatchWaitsForABypassedOneBeforeIt(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: busySettings})
	p, large := c.CreatePartition("orders"), c.Value(busyBypass)
	p.Produce(sim.AcksAll, "a")
	stall := c.Broker().Inject(stalledSegments)
	wantUnanswered(t, c, pending(p, batchOf(large)))
	journaled := pending(p, batchOf("b"))
	wantUnanswered(t, c, journaled)

	stall.Lift()
	c.Await(journaled)
	p.WantOnEveryReplica("a", large, "b")
}

func TestAnswerWaitsForTheOneThatIsBeingSent(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, conn := c.CreatePartition("orders"), c.Broker().Dial()
	values := fill(c, p, 4, 200_000)
	conn.Pause(true)
	fetch, produce := conn.Start(sim.FetchRequest(p.At(0))), conn.Start(produceOf(p, sim.AcksAll, "last"))
	c.RunFor(time.Second)

	conn.Pause(false)
	want(t, "records fetched", len(p.At(0).In(c.Await(fetch)).Records), len(values))
	offset, err := p.Outcome(c.Await(produce), "last")
	wantErr(t, "the produce", err, nil)
	want(t, "its offset", offset, int64(len(values)))
}
