package compat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

func TestClientsReadACompactedTopic(t *testing.T) {
	t.Parallel()
	eachApp(t, func(t *testing.T, c appCase) {
		const group = "cache"
		n, prices := startWithTable(t, c.codecs)
		want := prices.survivors()
		m := join(t, c, n, group, tableTopic)
		m.mustRead(t, want)

		want = append(want, prices.writePastEmptyBatch()...)
		m.mustRead(t, want)
		newAdmin(t, n).awaitCommits(group, tableTopic, positionsAfter(want))
		m.leave()
		mustMatch(t, m.entries(t), want)
		newAdmin(t, n).mustHaveCommitted(group, tableTopic, positionsAfter(want))
		n.Stop()
	})
}

// kafkajs asks for the same offset again if an answer holds nothing but empty batches.
func TestClientsPassAnEmptyBatchBetweenSegments(t *testing.T) {
	needFull(t)
	t.Parallel()
	eachApp(t, func(t *testing.T, c appCase) {
		n, prices := startWithTable(t, c.codecs)
		prices.writePastEmptyBatch()
		// After a restart, no record comes from memory.
		n.Stop()
		n = n.Restart()
		m := join(t, c, n, "cache", tableTopic)
		m.mustRead(t, prices.survivors())
		m.leave()
		n.Stop()
	})
}

func TestKcatFindsTheEndOfACompactedTopic(t *testing.T) {
	t.Parallel()
	n, prices := startWithTable(t, codecs)
	printed := kcat(t, n, "-C", "-t", tableTopic, "-e", "-X", "check.crcs=true", "-Z", "-f", kcatEntry)
	mustMatch(t, parseEntries(t, printed), prices.survivors())
	n.Stop()
}

const tableTopic = "prices"

// A table is a compacted topic with a partition for each codec.
type table []*tablePartition

type tablePartition struct {
	t        *testing.T
	node     *node.Node
	codec    codec // and index
	producer *kgo.Client
	latest   map[string]entry
}

func startWithTable(t *testing.T, partitions codec) (*node.Node, table) {
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: []string{"--set", "log.cleaner.backoff.ms=50"}})
	n.CreateTopic(tableTopic, int(partitions), "cleanup.policy=compact", "internal.segment.bytes=16384",
		"max.compaction.lag.ms=100", "min.cleanable.dirty.ratio=0")
	var tb table
	for c := range partitions {
		producer := n.Client(kgo.DefaultProduceTopic(tableTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(franzCodecs[c]))
		t.Cleanup(producer.Close)
		tb = append(tb, &tablePartition{t, n, c, producer, map[string]entry{}})
	}
	tb.fill()
	tb.endWithEmptyBatch()
	return n, tb
}

// fill leaves batches that compaction has thinned, with tombstones that stay for a day.
func (tb table) fill() {
	const batches, records, keys = 30, 40, 300
	random, yesterday := rand.New(rand.NewPCG(1, 1)), time.Now().AddDate(0, 0, -1)
	for _, p := range tb {
		for range batches {
			var batch []*kgo.Record
			for range records {
				r := kgo.KeyStringRecord(fmt.Sprint("ключ-", random.IntN(keys)), strings.Repeat(fmt.Sprint(random.Int(), "€"), 4))
				// Out of order, so that a rewritten batch needs negative deltas.
				r.Timestamp = yesterday.Add(time.Duration(random.IntN(1e6)) * time.Millisecond)
				if random.IntN(10) == 0 {
					r.Value = nil
				}
				batch = append(batch, r)
			}
			p.write(batch...)
		}
	}
	for _, p := range tb {
		p.awaitCompaction()
	}
}

// endWithEmptyBatch appends tombstones that expire at once. Their batch stays, without
// records, to mark the end of the log.
func (tb table) endWithEmptyBatch() {
	tb.set("delete.retention.ms", "1")
	for _, p := range tb {
		var batch []*kgo.Record
		for _, key := range slices.Sorted(maps.Keys(p.latest))[:20] {
			batch = append(batch, &kgo.Record{Key: []byte(key)})
		}
		for _, e := range p.write(batch...) {
			delete(p.latest, e.key)
		}
	}
	for _, p := range tb {
		p.mustHaveEveryShape(p.awaitCompaction())
	}
}

// writePastEmptyBatch first ends compaction, which would take that batch out of the clients' way.
func (tb table) writePastEmptyBatch() (written []entry) {
	tb.set("cleanup.policy", "delete")
	for _, p := range tb {
		written = append(written, p.write(kgo.KeyStringRecord("late", "arrival"))...)
	}
	return written
}

func (tb table) set(name, value string) {
	t, change := tb[0].t, []kadm.AlterConfig{{Name: name, Value: &value}}
	altered, err := kadm.NewClient(tb[0].producer).AlterTopicConfigs(node.Context(t), change, tableTopic)
	check(t, err)
	check(t, altered[0].Err)
}

// survivors is each key's last record, as its producer saw it acknowledged.
func (tb table) survivors() []entry {
	var entries []entry
	for _, p := range tb {
		entries = slices.AppendSeq(entries, maps.Values(p.latest))
	}
	slices.SortFunc(entries, byOffset)
	return entries
}

func (p *tablePartition) write(records ...*kgo.Record) (written []entry) {
	for _, r := range records {
		r.Partition = int32(p.codec)
	}
	check(p.t, p.producer.ProduceSync(node.Context(p.t), records...).FirstErr())
	for _, r := range records {
		written = append(written, entryOf(r))
		p.latest[string(r.Key)] = entryOf(r)
	}
	return written
}

func (p *tablePartition) awaitCompaction() (batches []kmsg.RecordBatch) {
	node.Await(p.t, fmt.Sprintf("partition %d to shrink to %d records", p.codec, len(p.latest)), func() bool {
		batches = storedBatches(p.t, p.node, partition{tableTopic, int32(p.codec)})
		records := 0
		for _, b := range batches {
			records += int(b.NumRecords)
		}
		return records <= len(p.latest)
	})
	return batches
}

// mustHaveEveryShape makes sure that the clients meet all that compaction can leave.
func (p *tablePartition) mustHaveEveryShape(batches []kmsg.RecordBatch) {
	var thinned, horizon bool
	for _, b := range batches {
		if b.NumRecords > 0 && codec(b.Attributes&codecBits) == p.codec {
			thinned = thinned || b.NumRecords <= b.LastOffsetDelta
			horizon = horizon || b.Attributes&deleteHorizonBit != 0
		}
	}
	for shape, found := range map[string]bool{
		"batch with gaps":             thinned,
		"batch with a delete horizon": horizon,
		"empty last batch":            batches[len(batches)-1].NumRecords == 0,
	} {
		if !found {
			p.t.Fatalf("the partition in %s has no %s", p.codec, shape)
		}
	}
}
