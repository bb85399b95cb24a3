package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

// newGroup makes a cluster with a group whose coordinator is ready, and a topic of four partitions.
func newGroup(t *testing.T, seed uint64, settings ...sim.Settings) (*sim.Cluster, *sim.Group, []*sim.Partition) {
	c := sim.New(t, sim.Config{Seed: seed, Settings: quickGroups.With(settings...)})
	orders := c.CreateTopic("orders", 4)
	g := c.NewGroup("billing", orders)
	g.Verify()
	return c, g, orders.Partitions
}

func TestNothingIsAnsweredBeforeTheCommitThatItSawIsDurable(t *testing.T) {
	c, g, ps := newGroup(t, 0)
	g.Commit(ps[0].At(1))
	stall := c.Broker().Inject(simio.Fault{Ops: simio.Sync, Stall: true})
	commit := g.StartCommit(ps[0].At(2))
	c.RunFor(time.Second)
	fetch := g.StartFetch()
	deletion := g.Start(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{g.ID}})
	c.RunFor(time.Minute)
	for what, a := range map[string]*sim.Attempt{"commit": commit, "fetch": fetch, "deletion": deletion} {
		want(t, "the "+what+" was answered while the sync stalls", a.Done && !sim.Unsure(a.Err), false)
	}

	c.Broker().PowerCut()
	stall.Lift()
	c.Broker().Start()
	g.Commit(ps[0].At(3))
	want(t, "the offset", g.Offsets()[0], 3)
}

func TestFullDiskRefusesCommitsAndRecoversAlone(t *testing.T) {
	c, g, ps := newGroup(t, 0)
	compactOffsets(c, g)
	g.Commit(ps[0].At(0))
	c.Broker().LeaveFree(0)
	acked, err := int64(0), error(nil)
	for ; err == nil; acked++ {
		want(t, "the disk never filled", acked == 1000, false)
		err = g.Await(g.StartCommit(ps[0].At(acked + 1)))
	}
	want(t, "the client is told to try again", sim.Unsure(err), true)
	want(t, "the offset, read from a full disk", g.Offsets()[0], acked-1)

	c.Broker().SetCapacity(1 << 30)
	g.Commit(ps[1].At(7))
	cutAndRestart(c.Broker())
	want(t, "the offset after a cut", g.Offsets()[1], 7)
}

func TestOneEIOEndsAllCommits(t *testing.T) {
	for _, ending := range endings[1:] {
		c, g, ps := newGroup(t, 0)
		g.Commit(ps[0].At(1))
		c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "/journals/", Err: syscall.EIO, Times: 1})
		for offset := range int64(5) {
			want(t, "the client is told to look elsewhere", sim.Unsure(g.Await(g.StartCommit(ps[0].At(2+offset)))), true)
			c.RunFor(time.Second)
		}
		ending.restart(c.Broker())
		g.Verify()
		cutAndRestart(c.Broker())
		g.Verify()
	}
}

// mentions reports whether the groups' topic has the text in any of its segments.
func mentions(b *sim.Broker, text string) bool {
	return strings.Contains(fmt.Sprint(b.Contents(offsetsTopic, ".log")), text)
}

func TestDeletedOffsetsAndGroupsStayDeletedOnceTheirTombstonesAreGone(t *testing.T) {
	c, g, ps := newGroup(t, 0, eagerCleaner)
	compactOffsets(c, g)
	c.SetTopic(offsetsTopic, "max.compaction.lag.ms", "1000")
	doomed := []*sim.Group{c.NewGroup("doomed-simple", ps[0].Topic())}
	doomed[0].Commit(ps[0].At(1))
	g.Commit(ps[0].At(5), ps[1].At(6))
	ps[0].Produce(sim.AcksAll, "a")
	for _, protocol := range protocols {
		d := c.NewGroup("doomed-"+string(protocol), ps[0].Topic())
		m := d.Join(protocol)
		d.CatchUp()
		wantErr(t, "deleting a live group", d.Delete(), kerr.NonEmptyGroup)
		wantErr(t, "deleting an offset that is in use", d.DeleteOffset(ps[0]), kerr.GroupSubscribedToTopic)
		m.Leave()
		c.RunUntil("the member to leave", m.Gone)
		doomed = append(doomed, d)
	}

	wantErr(t, "deleting an offset", g.DeleteOffset(ps[0]), nil)
	for _, d := range doomed {
		wantErr(t, "deleting "+d.ID, d.Delete(), nil)
	}
	for _, ending := range slices.Backward(endings) {
		ending.restart(c.Broker())
		c.Verify()
		c.RunFor(time.Second)
	}
	want(t, "the log still mentions a deleted group", mentions(c.Broker(), "doomed"), false)
	cutAndRestart(c.Broker())
	c.Verify()
	want(t, "the offsets", fmt.Sprint(g.Offsets()), "[-1 6 -1 -1]")
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	for _, ending := range endings {
		c, g, ps := newGroup(t, 0)
		g.Commit(ps[0].At(5))
		ps[0].Topic().Delete()
		ending.restart(c.Broker())
		want(t, "the offset in a new topic of that name", c.NewGroup(g.ID, c.CreateTopic("orders", 4)).Offsets()[0], sim.NoOffset)
	}
}

func TestOffsetsExpireOnlyOnceTheirGroupIsEmpty(t *testing.T) {
	for _, protocol := range []sim.Protocol{sim.Eager, sim.Incremental} {
		t.Run(string(protocol), func(t *testing.T) {
			c, g, ps := newGroup(t, 0, sim.Settings{"offsets.retention.minutes": "60", "offsets.retention.check.interval.ms": "1000"})
			pass := func(d time.Duration) {
				c.Broker().JumpClock(d)
				c.RunFor(2 * time.Second)
			}
			memberless, m := c.NewGroup("memberless", ps[0].Topic()), g.Join(protocol)
			ps[0].Produce(sim.AcksAll, "a")
			g.CatchUp()
			memberless.Commit(ps[0].At(1))
			pass(30 * time.Minute)
			memberless.Commit(ps[1].At(2))
			cutAndRestart(c.Broker())
			pass(31 * time.Minute)
			want(t, "the offsets of a group without members", fmt.Sprint(memberless.Offsets()), "[-1 2 -1 -1]")
			want(t, "the offset of a live group", g.Offsets()[0], 1)

			m.Leave()
			c.RunUntil("the member to leave", m.Gone)
			pass(61 * time.Minute)
			cutAndRestart(c.Broker())
			want(t, "the offset of an empty group", g.Offsets()[0], sim.NoOffset)
			want(t, "that group", g.Status(), sim.Status{})
			want(t, "the one without members", memberless.Status(), sim.Status{})
		})
	}
}

func TestFirstCommitLongAfterAFullDiskSucceeds(t *testing.T) {
	c, g, ps := newGroup(t, 0)
	compactOffsets(c, g)
	g.Commit(ps[0].At(0))
	c.Broker().LeaveFree(0)
	for offset, refusals := int64(1), 0; refusals < 5; offset++ {
		want(t, "the disk never filled", offset == 1000, false)
		if g.Await(g.StartCommit(ps[0].At(offset))) != nil {
			refusals++
			c.RunFor(2 * time.Second)
		}
	}
	c.Broker().SetCapacity(1 << 30)
	c.RunFor(2 * time.Minute)
	g.Offsets()
	wantErr(t, "the commit", g.Await(g.StartCommit(ps[1].At(7))), nil)
}
