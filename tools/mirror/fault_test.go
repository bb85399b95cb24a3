package mirror

import (
	"strings"
	"testing"
	"time"

	"millrace/engine/batch"
)

func TestOtherDataAndRecreatedOrDeletedSourcesStopTheirTopicsAlone(t *testing.T) {
	source, target := twoSites(t)
	for _, topic := range []string{"taken", "prepared", "again", "gone"} {
		source.create(topic, 1)
		source.produce(topic, 0, "a")
	}
	target.create("prepared", 1)
	target.create("taken", 1)
	target.produce("taken", 0, "mine")
	mine := target.log("taken", 0)
	run := startMirror(source, target)
	run.awaitLog("topic=taken cause=occupied")
	target.awaitCopy(source, "again", 0)
	target.awaitCopy(source, "gone", 0)
	before := target.log("again", 0)

	_, err := source.Admin.DeleteTopics(source.ctx, "again", "gone")
	must(t, err)
	source.create("again", 1)
	source.produce("again", 0, "x")
	source.produce("again", 0, "y")
	source.produce("prepared", 0, "b")
	target.awaitFault("again", Recreated)
	target.awaitFault("gone", Deleted)
	target.awaitCopy(source, "prepared", 0)
	run.awaitMetric("faults", 3)
	if target.log("taken", 0) != mine || target.setting("taken", FaultSetting) != "" || target.log("again", 0) != before {
		t.Error("a stopped topic was changed")
	}
	target.awaitBounds("gone", "start 0, stable 1, end 1")

	_, err = target.Admin.DeleteTopics(target.ctx, "again")
	must(t, err)
	target.awaitCopy(source, "again", 0)
}

func TestATruncatedSourceStopsTheCopyEvenIfItHasGrownAgain(t *testing.T) {
	source, target := twoSites(t)
	for _, topic := range []string{"short", "regrown", "sound"} {
		source.create(topic, 1)
		source.produce(topic, 0, "a")
	}
	restore := source.snapshot()
	run := startMirror(source, target)
	for _, topic := range []string{"short", "regrown"} {
		source.produce(topic, 0, "lost")
		target.awaitCopy(source, topic, 0)
	}
	run.stop()
	restore()
	source.produce("regrown", 0, "other")
	source.produce("regrown", 0, "more")
	run = startMirror(source, target)
	target.awaitFault("short", Diverged)
	target.awaitFault("regrown", Diverged)
	run.stop()

	// The evidence goes, and the fault stays.
	source.trim("regrown", 2)
	source.produce("sound", 0, "b")
	run = startMirror(source, target)
	target.awaitCopy(source, "sound", 0)
	run.awaitMetric("topics", 1)
	target.awaitBounds("regrown", "start 0, stable 2, end 2")

	target.set("regrown", FaultSetting, "")
	target.awaitCopy(source, "regrown", 0)
}

func TestARunningMirrorNoticesTruncationByLeaderEpoch(t *testing.T) {
	t.Run("an earlier epoch", func(t *testing.T) { truncateBehindTheMirror(t, 0) })
	t.Run("a later epoch", func(t *testing.T) { truncateBehindTheMirror(t, 2) })
}

func truncateBehindTheMirror(t *testing.T, elections int) {
	source, target := twoSites(t)
	source.create("orders", 1)
	source.produce("orders", 0, "a")
	restore := source.snapshot()
	source.stop()
	source.start() // So that the epochs differ after the restore.
	source.produce("orders", 0, "lost")
	run := startMirror(source, target)
	run.awaitMetric("records_total", 2)
	target.trim("orders", 2) // No batch is left to compare.
	target.stop()
	restore()
	for range elections {
		source.stop()
		source.start()
	}
	source.produce("orders", 0, "other")
	source.produce("orders", 0, "more")
	target.start()
	target.awaitFault("orders", Diverged)
	target.awaitBounds("orders", "start 2, stable 2, end 2")
}

// plantable makes a topic that takes planted batches.
func (s *site) plantable(topic, origin string, pairs ...string) {
	s.create(topic, 1, append(pairs, StateSetting, Following, SourceSetting, origin)...)
}

var elsewhere = Origin{Cluster: "elsewhere", Topic: "t"}.String()

func inTransaction(id int64) *batch.Producer { return &batch.Producer{ID: id, Transactional: true} }

func TestExpiredRecordsStopTheCopyUntilTheLossIsAccepted(t *testing.T) {
	source, target := twoSites(t)
	now := time.Now()
	source.plantable("t", elsewhere)
	source.create("unused", 1)
	source.plant("t", 0, 0, build(inTransaction(7), now, "a"))
	source.plant("t", 1, 1, build(inTransaction(8), now, "b"))
	run := startMirror(source, target)
	target.awaitCopy(source, "t", 0)
	target.awaitCopy(source, "unused", 0)
	run.stop()

	// The gap has room for one marker, which must be the one that was lost.
	source.plant("t", 2, 2, batch.Marker{ProducerID: 8, Commit: true}.Batch(now.UnixMilli()))
	source.plant("t", 3, 3, batch.Marker{ProducerID: 7, Commit: true}.Batch(now.UnixMilli()))
	source.trim("t", 3)
	source.produce("unused", 0, "a")
	source.trim("unused", 1)
	run = startMirror(source, target)
	target.awaitFault("t", Expired)
	target.awaitFault("unused", Expired)
	run.awaitMetric("lag_records", 3)
	target.awaitBounds("t", "start 0, stable 0, end 2")
	run.stop()

	run = startMirror(source, target, accepting("t"))
	target.awaitCopy(source, "t", 0)
	target.awaitFault("t", "")
	target.awaitFault("unused", Expired)
	if logs := run.logged(); !strings.Contains(logs, "producer=8") || strings.Contains(logs, "producer=7") {
		t.Error("the wrong transaction was aborted")
	}
}

func TestGapsAreKeptAndThoseThatMayHideALossAreReported(t *testing.T) {
	source, target := twoSites(t)
	long := time.Now().Add(-48 * time.Hour)
	firsts := map[string]batch.Batch{
		"recent": build(nil, time.Now(), "a"), "stale": build(nil, long, "a"), "marker": build(inTransaction(7), long, "a"),
	}
	for topic, first := range firsts {
		source.plantable(topic, elsewhere, "cleanup.policy", "compact")
		target.plantable(topic, source.origin(topic), "cleanup.policy", "compact")
		target.plant(topic, 0, 0, first)
		source.plant(topic, 0, 5, build(nil, time.Now(), "b"))
		source.plant(topic, 6, 9, build(nil, time.Now(), "c"))
	}
	run := startMirror(source, target)
	target.awaitFault("marker", Compacted)
	target.awaitFault("stale", Tombstones)
	target.awaitBounds("stale", "start 0, stable 10, end 10")
	target.awaitBounds("recent", "start 0, stable 10, end 10")
	target.awaitBounds("marker", "start 0, stable 0, end 1")
	run.stop()

	run = startMirror(source, target, accepting("marker"))
	target.awaitBounds("marker", "start 0, stable 10, end 10")
	target.awaitFault("marker", "")
	run.awaitMetric("faults", 1)
	run.stop()

	startMirror(source, target, accepting("stale"))
	target.awaitFault("stale", "")
	target.awaitFault("recent", "")
}
