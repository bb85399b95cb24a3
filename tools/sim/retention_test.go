package sim_test

import (
	"testing"
	"time"

	"millrace/tools/sim"
)

var checkEverySecond = sim.Settings{"log.retention.check.interval.ms": "1000"}

func TestRetentionByTimeEmptiesAnIdlePartition(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: checkEverySecond})
	p := c.CreatePartition("orders", tinySegments, sim.Settings{"retention.ms": "60000"})
	old := fill(c, p, 4, 1500)
	c.RunFor(30 * time.Second)
	young := fill(c, p, 4, 1500)

	c.RunFor(29 * time.Second)
	p.WantOnEveryReplica(append(old, young...)...)
	c.RunFor(3 * time.Second)
	p.WantOnEveryReplica(young...)
	c.RunFor(30 * time.Second)
	p.WantOnEveryReplica()
	want(t, "segment files", len(p.Segments()), 0)

	cutAndRestart(c.Broker())
	want(t, "the start", p.Start(), 8)
	want(t, "the next offset", p.Produce(sim.AcksAll, "next"), 8)
}

func TestRetentionBySizeKeepsJustEnough(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: checkEverySecond})
	p := c.CreatePartition("orders", tinySegments, sim.Settings{"retention.bytes": "7000"})
	values := fill(c, p, 20, 1500) // Two to a segment of 3,140 bytes.
	c.RunFor(2 * time.Second)
	p.WantOnEveryReplica(values[14:]...)
	want(t, "segment files", len(p.Segments()), 3)
}

func TestDefaultRetentionIsSevenDays(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, forever := c.CreatePartition("orders"), c.CreatePartition("forever", sim.Settings{"retention.ms": "-1"})
	p.Produce(sim.AcksAll, "a")
	forever.Produce(sim.AcksAll, "a")

	c.Broker().JumpClock(7*24*time.Hour - time.Hour)
	c.RunFor(6 * time.Minute)
	p.WantOnEveryReplica("a")
	c.Broker().JumpClock(time.Hour)
	c.RunFor(6 * time.Minute)
	want(t, "the start", p.Start(), 1)
	forever.WantOnEveryReplica("a")
}

func TestClockJumpingBackStopsNothing(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: checkEverySecond})
	p := c.CreatePartition("orders", tinySegments, sim.Settings{"retention.bytes": "1"})
	c.Broker().JumpClock(-30 * time.Minute)
	values := fill(c, p, 5, 1500)
	poll := c.Broker().Dial().Start(longPoll(2*time.Second, 1, p.At(5)))
	c.After(time.Second, func() { c.Broker().JumpClock(-20 * time.Minute) })
	c.Await(poll)
	wantAbout(t, "the long poll", poll.Took, 2*time.Second)
	p.WantOnEveryReplica(values[4])
}

func TestSegmentsRollByAge(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"segment.ms": "10000"})
	for range 4 {
		fill(c, p, 1, 10)
		c.RunFor(6 * time.Second)
	}
	want(t, "segment files", len(p.Segments()), 2)
}

func TestStalledReaderGetsItsBytesAfterTheyAreDeleted(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders")
	fill(c, p, 4, 200_000)
	reader := c.Broker().Dial()
	reader.Pause(true)
	call := reader.Start(sim.FetchRequest(p.At(0)))
	c.RunFor(time.Second)

	p.Topic().Delete()
	c.RunUntil("the files to go", func() bool { return len(p.Segments()) == 0 })
	fill(c, c.CreatePartition("orders"), 4, 200_000)
	reader.Pause(false)
	f := p.At(0).In(c.Await(call))
	wantErr(t, "the stalled fetch", f.Err, nil)
	want(t, "its records", len(f.Records), 4)
}
