package controller

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio/simio"
)

func (n *testNode) wantError(got error, want *kerr.Error) {
	n.Helper()
	if !errors.Is(got, want) {
		n.Fatalf("got %v, want %v", got, want)
	}
}

func TestRestartBringsBackTopicsInANewEpoch(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.must(n.change(create("orders", 2)))
	id := n.image.Topic("orders").ID
	for epoch := int32(1); epoch <= 3; epoch++ {
		n.stop()
		n.start()
		if got := n.image.Topic("orders"); got.ID != id || got.Partitions[1].LeaderEpoch != epoch {
			t.Fatalf("start %d: %+v", epoch, got)
		}
	}
}

func TestRequestsOfOneBatchSeeEachOther(t *testing.T) {
	n := newTestNode(t, 1).start()
	set := func(name string) Request {
		return only(AlterSettings{Resource: Resource{TopicResource, "t"}, Edits: []settings.Edit{{Name: name, Value: new("5")}}})
	}
	syncs := n.machine.Inject(simio.Fault{Ops: simio.Sync})
	got := n.submit(
		Request{Changes: []Change{create("t", 9)}, ValidateOnly: true},
		only(create("t", 1)), only(create("t", 1)), set("retention.ms"), set("segment.ms"), only(AddPartitions{Name: "t", Total: 2}),
	)
	for i, outcomes := range got {
		if refused := outcomes[0].Err != nil; refused != (i == 2) {
			t.Errorf("request %d: %v", i, outcomes[0].Err)
		}
	}
	if topic := n.image.Topic("t"); len(topic.Partitions) != 2 || len(topic.Settings) != 2 || syncs.Hits() != 2 {
		t.Errorf("got %+v with %d syncs", topic, syncs.Hits())
	}
}

func TestTombstoneLastsUntilConfirmed(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.must(n.change(create("t", 1)))
	id := n.image.Topic("t").ID
	n.must(n.change(DeleteTopic{ID: id}))
	n.machine.PowerCut()
	tombstones := func() []metadata.TopicID { return slices.Collect(n.image.Deleted(1)) }
	if n.start(); !slices.Equal(tombstones(), []metadata.TopicID{id}) {
		t.Fatalf("tombstones: %v", tombstones())
	}
	n.machine.Inject(simio.Fault{Ops: simio.Write, Err: errNoSpace, Times: 3}) // The confirmation is not given up.
	n.run(n.shard, func() { n.controller.ConfirmRemoved(n.shard, 1, id) }, func() bool { return len(tombstones()) == 0 })
}

func TestProducerIDsAreNeverReused(t *testing.T) {
	n, last := newTestNode(t, 1), int64(-1)
	for range 2 {
		n.start()
		var ids []int64
		n.run(n.shard, func() {
			for range 2500 {
				n.controller.NewProducerID(n.shard, func(id int64, _ *metadata.Error) { ids = append(ids, id) })
			}
		}, func() bool { return len(ids) == 2500 })
		for _, id := range ids {
			if id <= last {
				t.Fatalf("id %d after %d", id, last)
			}
			last = id
		}
		n.machine.PowerCut()
	}
}

func TestMinimumISRLivesInTheCluster(t *testing.T) {
	n := newTestNode(t, 1)
	for _, given := range []string{"2", "3"} {
		n.static[settings.MinInSync] = given
		layers := n.start().image.Layers(nil, 1, n.controller.cfg.Settings)
		if got := *layers.Describe(settings.Topics, []string{settings.MinInSync})[0].Value; got != "2" {
			t.Errorf("started with %s: got %s", given, got)
		}
		n.stop()
	}
}

func TestWaitingChangesAreBounded(t *testing.T) {
	n := newTestNode(t, 1).start()
	large := only(slices.Repeat([]Change{create("t", 1)}, MaxChanges)...)
	got := n.submit(large, large, large, large, large, only(append(large.Changes, create("u", 1))...))
	n.wantError(got[3][0].Err, kerr.InvalidRequest) // Let in, and found to repeat itself.
	n.wantError(got[4][0].Err, kerr.RequestTimedOut)
	n.wantError(got[5][0].Err, kerr.PolicyViolation)
	n.must(n.change(create("t", 1)))
}

func TestStopAnswersEveryRequest(t *testing.T) {
	n := newTestNode(t, 1).start()
	slow := n.machine.Inject(simio.Fault{Ops: simio.Sync, Delay: time.Second})
	var answers []*metadata.Error
	send := func(name string) func() {
		return func() {
			n.controller.Submit(n.shard, only(create(name, 1)), func(o []Outcome) { answers = append(answers, o[0].Err) })
		}
	}
	n.run(n.shard, send("in-flight"), func() bool { return slow.Hits() > 0 })
	n.run(n.shard, send("queued"), func() bool { return !n.controller.desk.clients.empty() })
	n.run(n.loop, func() { n.controller.Stop(func() {}) }, func() bool { return len(answers) == 2 })
	if n.wantError(answers[0], kerr.NotController); answers[1] != nil {
		t.Errorf("the change in flight: %v", answers[1])
	}
	n.wantError(n.change(create("late", 1)), kerr.NotController)
	n.stop()
}

func TestSnapshotsBoundTheLog(t *testing.T) {
	n := newTestNode(t, 1)
	n.static["metadata.log.max.record.bytes.between.snapshots"] = "1KiB"
	n.start().must(n.change(create("t", 1)))
	for i := range 300 {
		n.must(n.change(AlterSettings{Resource: Resource{TopicResource, "t"}, Edits: []settings.Edit{{Name: "retention.ms", Value: new(fmt.Sprint(i))}}}))
	}
	n.stop()
	if size := len(n.readLog()); size > firstFrame+2048 {
		t.Errorf("the log has %d bytes", size)
	}
	if got := n.start().image.Topic("t").Settings["retention.ms"]; got != "299" {
		t.Errorf("got %s", got)
	}
}

func TestRestartsDoNotPileUp(t *testing.T) {
	n := newTestNode(t, 1)
	for range quorum.MaxReplayed * 2 / 3 { // Each adds two entries.
		n.start().stop()
	}
	file := raftlog.New(n.machine.FS(), testDir, nil)
	n.must(file.Read())
	if first, last := raftlog.IndexRange(file.Storage); last-first+1 > quorum.MaxReplayed {
		t.Errorf("a start replays entries %d to %d", first, last)
	}
}

func TestIdleControllerDoesNothing(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.world.RunFor(time.Second)
	before := n.world.TraceHash()
	if n.world.RunFor(time.Hour); n.world.TraceHash() != before {
		t.Error("something happened in an idle hour")
	}
}
