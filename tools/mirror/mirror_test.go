package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestBatchesAndTransactionsKeepTheirBytesAndOffsets(t *testing.T) {
	source, target := twoSites(t)
	source.create("orders", 6)
	run := startMirror(source, target)
	producer := source.connect(kgo.TransactionalID("t"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		for i := range int32(6) {
			must(t, producer.ProduceSync(source.ctx, &kgo.Record{Topic: "orders", Partition: i, Value: []byte(strings.Repeat("x", 500))}).FirstErr())
		}
		must(t, producer.EndTransaction(source.ctx, outcome))
	}
	run.awaitMetric("records_total", 6*3*2)
	for i := range int32(6) {
		target.awaitCopy(source, "orders", i)
	}
	run.awaitMetric("lag_records", 0)
	run.awaitMetric("up", 2)
}

func TestTwoMirrorsCopyABacklogOnceWhileBothSidesRestart(t *testing.T) {
	source, target := twoSites(t)
	source.create("bulk", 2)
	fill := func() {
		for i := range int32(8) {
			value := make([]byte, 600<<10)
			rand.Read(value)
			source.produce("bulk", i%2, string(value))
		}
	}
	fill()
	startMirror(source, target)
	startMirror(source, target, func(cfg *Config) { cfg.Rate = 2 << 20 }) // Its fetches are smaller than a batch.
	target.awaitCopy(source, "bulk", 0)
	target.stop()
	fill()
	source.stop()
	target.start()
	source.start()
	target.awaitCopy(source, "bulk", 0)
	target.awaitCopy(source, "bulk", 1)
	target.awaitFault("bulk", "")
}

func TestTopicsPartitionsSettingsAndTheLogStartAreFollowed(t *testing.T) {
	source, target := twoSites(t)
	source.create("other", 1)
	startMirror(source, target, func(cfg *Config) { cfg.Topics, _ = Pattern("orders|the") })
	source.create("orders", 1, "segment.ms", "3600000", "min.insync.replicas", "1")
	source.produce("orders", 0, "a", "b", "c")
	target.awaitCopy(source, "orders", 0)
	target.awaitSetting("orders", "segment.ms", "3600000")

	_, err := source.Admin.UpdatePartitions(source.ctx, 2, "orders")
	must(t, err)
	source.produce("orders", 1, "d")
	source.trim("orders", 2)
	source.set("orders", "segment.ms", "")
	source.set("orders", "retention.ms", "-1")
	target.awaitCopy(source, "orders", 0)
	target.awaitCopy(source, "orders", 1)
	target.awaitSetting("orders", "retention.ms", "-1")
	target.awaitSetting("orders", "segment.ms", "604800000")
	if all, _ := target.Settings(target.ctx, "orders", "other"); all["orders"].Own["min.insync.replicas"] || all["other"].Err == nil {
		t.Errorf("too much was copied: %v, %v", all["orders"].Own, all["other"].Err)
	}
}

func TestANewCopyBeginsWhereItsSourceDoes(t *testing.T) {
	source, target := twoSites(t)
	for topic, start := range map[string]int64{"inside": 1, "between": 3, "emptied": 4} {
		source.create(topic, 1)
		source.produce(topic, 0, "a", "b", "c")
		source.produce(topic, 0, "d")
		source.trim(topic, start)
	}
	startMirror(source, target)
	for _, topic := range []string{"inside", "between", "emptied"} {
		target.awaitCopy(source, topic, 0)
		source.produce(topic, 0, "e")
		target.awaitCopy(source, topic, 0)
	}
}

func TestACopyGoesOnAfterItsOwnRecordsAreDeleted(t *testing.T) {
	source, target := twoSites(t)
	source.create("orders", 1)
	source.produce("orders", 0, "a", "b")
	first := startMirror(source, target)
	target.awaitCopy(source, "orders", 0)
	first.stop()
	target.trim("orders", 2)
	source.produce("orders", 0, "c")
	startMirror(source, target).awaitMetric("records_total", 1)
	target.awaitBounds("orders", "start 2, stable 3, end 3")
}

func (s *site) commit(group, topic string, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, 0)
	must(s.t, s.Admin.CommitAllOffsets(s.ctx, group, offsets))
}

func (s *site) awaitCommit(group, topic, want string) {
	s.t.Helper()
	s.until(want, func() string {
		offsets, _ := s.Admin.FetchOffsets(s.ctx, group) // It is asked again.
		if o, ok := offsets.Lookup(topic, 0); ok {
			return fmt.Sprint(o.At)
		}
		return "none"
	})
}

func TestGroupsFollowUpToTheEndAndBackUntilPromotion(t *testing.T) {
	source, target := twoSites(t)
	for _, topic := range []string{"orders", "witness"} {
		source.create(topic, 1)
		source.produce(topic, 0, "a", "b", "c")
	}
	run := startMirror(source, target, func(cfg *Config) { cfg.Prefix = "east" })
	source.commit("g", "orders", 100)
	target.awaitCommit("g", "east.orders", "3")
	source.commit("g", "orders", 1)
	target.awaitCommit("g", "east.orders", "1")

	member := target.connect(kgo.ConsumerGroup("busy"), kgo.ConsumeTopics("east.orders"), kgo.DisableAutoCommit())
	must(t, member.PollFetches(target.ctx).Err())
	source.commit("busy", "orders", 2)
	source.commit("g", "orders", 2)
	target.awaitCommit("g", "east.orders", "2")
	target.awaitCommit("busy", "east.orders", "none")

	target.set("east.orders", StateSetting, Sealed)
	run.awaitLog("no longer follows")
	source.produce("orders", 0, "late")
	source.commit("g", "orders", 3)
	source.commit("g", "witness", 3)
	target.awaitCommit("g", "east.witness", "3")
	target.awaitCommit("g", "east.orders", "2")
	target.awaitBounds("east.orders", "start 0, stable 3, end 3")

	outcome, err := CopyOffsets(target.ctx, source.Side, target.Side, regexp.MustCompile(""), []Pair{{"orders", "east.orders"}})
	if err != nil || fmt.Sprint(outcome.Copied, outcome.Active) != "[g] [busy]" {
		t.Errorf("got %+v, %v", outcome, err)
	}
	target.awaitCommit("g", "east.orders", "3")
}

func TestNothingLoopsAmongThreeActiveSites(t *testing.T) {
	a, b := twoSites(t)
	sites := map[Prefix]*site{"a": a, "b": b, "c": newSite(t)}
	var configs []Config
	for name, from := range sites {
		from.create("t", 1)
		from.produce("t", 0, string(name))
		for _, to := range sites {
			if to != from {
				startMirror(from, to, func(cfg *Config) { cfg.Prefix, cfg.Groups = name, nil; configs = append(configs, *cfg) })
			}
		}
	}
	for name, from := range sites {
		for _, to := range sites {
			if to != from {
				to.until(from.log("t", 0), func() string { return to.log(name.Target("t"), 0) })
			}
		}
	}
	for _, cfg := range configs {
		if pairs, err := Select(a.ctx, cfg); err != nil || !slices.Equal(pairs, []Pair{{"t", cfg.Prefix.Target("t")}}) {
			t.Errorf("%s would go on to copy %v, %v", cfg.Prefix, pairs, err)
		}
	}
	layout, err := a.Layout(a.ctx)
	if names := slices.Sorted(maps.Keys(layout.Topics)); err != nil || fmt.Sprint(names) != "[b.t c.t t]" {
		t.Errorf("a has %v, %v", names, err)
	}
	if err := Run(a.ctx, Config{Source: a.Side, Target: a.Side, Topics: configs[0].Topics, Prefix: "a"}); !errors.Is(err, ErrSameCluster) {
		t.Errorf("a mirror onto itself ended with %v", err)
	}
}
