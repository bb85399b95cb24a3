package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/sim"
)

// seal produces a record that starts a segment of its own, and returns it.
func seal(c *sim.Cluster, p *sim.Partition) string {
	value := c.Put(fmt.Sprint("seal", p.End()), int(p.Topic().Limit("internal.segment.bytes"))-120)
	p.Produce(sim.AcksAll, value)
	return value
}

// wantProgress checks that a reader at any offset, in a gap or not, gets past it.
func wantProgress(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	for offset, end := p.Start(), p.End(); offset < end; offset++ {
		at := sim.Position{Partition: p, Offset: offset, MaxBytes: pick[int32](c.Rand(), 0, 1)}
		if f := at.In(p.Leader().Ask(sim.FetchRequest(at))); f.Err != nil || f.Next <= offset {
			t.Fatalf("a reader at offset %d is stuck: %v", offset, f.Err)
		}
	}
}

func TestCompactionLeavesEachKeysLatestValue(t *testing.T) {
	for codec := kgo.CodecNone; codec <= kgo.CodecZstd; codec++ {
		for _, keyMap := range []string{"1", "200", "1MiB"} {
			t.Run(fmt.Sprint("codec=", codec, " map=", keyMap), func(t *testing.T) {
				sim.Seeds(t, 1, func(t *testing.T, seed uint64) { compactOnce(t, seed, codec, keyMap) })
			})
		}
	}
}

func compactOnce(t *testing.T, seed uint64, codec sim.Codec, keyMap string) {
	c := sim.New(t, sim.Config{Seed: seed, Settings: eagerCleaner.With(sim.Settings{"log.cleaner.dedupe.buffer.size": keyMap})})
	stamps := sim.Settings{"message.timestamp.type": pick(c.Rand(), "CreateTime", "CreateTime", "LogAppendTime")}
	p := c.CreatePartition("prices", compacted, promptly, tinySegments, stamps, sim.Settings{"cleanup.policy": "delete"})
	for range 12 {
		b := sim.Batch{Values: updates(c, 8, 12, 300), Codec: codec}
		for range b.Values {
			b.Times = append(b.Times, c.Now()-c.Rand().Int64N(100_000))
		}
		wantStored(t, p, b, p.End())
	}
	p.Verify()
	c.RunFor(time.Second)

	p.Topic().Set("cleanup.policy", "compact")
	awaitCompacted(t, c, p)
	const loneRecord = 420 // With its key, a batch's header and a codec's frame.
	want(t, "the log is no larger than what it keeps", bytesOnDisk(p) <= len(p.Stored())*loneRecord, true)
	wantProgress(t, c, p)
	cutAndRestart(c.Broker())
	for _, r := range p.Verify() {
		want(t, "the codec", r.Codec, codec)
	}
	want(t, "the start", p.Start(), 0)
	wantProgress(t, c, p)
	want(t, "the next offset", p.Produce(sim.AcksAll, c.Put("next", 1)), 96)
}

func TestEmptyKeyIsAKeyAndEmptyValueIsNoTombstone(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, promptly)
	values := []string{c.Put("", 10), c.Put("a", 10), c.Put("", 10), c.Put("a", 0)}
	p.Produce(sim.AcksAll, values...)
	awaitContents(t, c, p, values[2:]...)
	c.RunFor(time.Second)
	p.WantOnEveryReplica(values[2:]...)
}

func TestKeylessRecordsAreRefusedAndOldOnesDropped(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p, keyed := c.CreatePartition("prices", promptly), c.Put("a", 10)
	p.Produce(sim.AcksAll, "old", keyed, "older")
	p.Topic().Set("cleanup.policy", "compact")
	for codec := kgo.CodecNone; codec <= kgo.CodecZstd; codec++ {
		wantRefused(t, p, sim.Batch{Values: []string{c.Put("a", 10), c.Value(10)}, Codec: codec}, kerr.InvalidRecord)
	}
	awaitContents(t, c, p, keyed)
	wantProgress(t, c, p)
}

func TestActiveSegmentIsCompactedOnlyAfterTheMaximumLag(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, sim.Settings{"max.compaction.lag.ms": "10000", "min.cleanable.dirty.ratio": "1"})
	old, latest := c.Put("a", 10), c.Put("a", 10)
	p.Produce(sim.AcksAll, old, latest)
	c.RunFor(9 * time.Second)
	p.WantOnEveryReplica(old, latest)
	c.RunFor(2 * time.Second)
	p.WantOnEveryReplica(latest)
}

func TestNothingIsCompactedBeforeTheMinimumLag(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, sim.Settings{"min.compaction.lag.ms": "10000"})
	old, latest := c.Put("a", 10), c.Put("a", 10)
	p.Produce(sim.AcksAll, old, latest)
	last := seal(c, p)
	c.RunFor(5 * time.Second)
	cutAndRestart(c.Broker())
	c.RunFor(4 * time.Second)
	p.WantOnEveryReplica(old, latest, last)
	c.RunFor(2 * time.Second)
	p.WantOnEveryReplica(latest, last)
}

func TestPassWaitsForTheDirtyRatio(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, sim.Settings{"min.cleanable.dirty.ratio": "0.5", "cleanup.policy": "delete"})
	for range 6 {
		seal(c, p)
	}
	p.Topic().Set("cleanup.policy", "compact")
	c.RunFor(time.Second) // Five segments are clean.
	endings[0].restart(c.Broker())

	for dirty := 1; dirty <= 6; dirty++ {
		p.Produce(sim.AcksAll, c.Put("hot", 800))
		c.RunFor(time.Second)
		want(t, fmt.Sprint("compacted with ", dirty, " dirty segments"), len(p.Verify()) < 6+dirty, dirty == 6)
	}
}

func TestTombstoneStaysUntilItsHorizon(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p, tombstone := c.CreatePartition("prices", compacted, sim.Settings{"delete.retention.ms": "10000"}), c.Tombstone("a")
	p.Produce(sim.AcksAll, c.Put("a", 10), tombstone)
	c.RunFor(20 * time.Second) // The time before its first pass does not count.
	last := seal(c, p)
	for _, ending := range endings {
		c.RunFor(3 * time.Second)
		p.WantOnEveryReplica(tombstone, last)
		ending.restart(c.Broker())
	}
	c.RunFor(2 * time.Second)
	p.WantOnEveryReplica(last)
	wantProgress(t, c, p)
}

func TestLogWhoseKeysAreAllDeletedCanBeReadToItsEnd(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, promptly)
	for i := range 10 {
		p.Produce(sim.AcksAll, c.Put(fmt.Sprint(i), 400), c.Tombstone(fmt.Sprint(i)))
	}
	awaitCompacted(t, c, p)
	for _, ending := range endings {
		p.WantOnEveryReplica()
		wantProgress(t, c, p)
		c.NewConsumer(sim.ConsumerConfig{}, p).CatchUp()
		wantFound(t, p, 0, sim.Record{Offset: -1, Time: -1})
		ending.restart(c.Broker())
	}
	want(t, "the next offset", p.Produce(sim.AcksAll, c.Put("next", 1)), 20)
}

func TestRetryOfABatchThatWasCompactedAwayGetsItsFirstOffset(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p, id := c.CreatePartition("prices", compacted, promptly), c.NewProducerID()
	batches := []sim.Batch{from(id, 0, 0, c.Put("a", 10)), from(id, 0, 1, c.Put("a", 10), c.Put("a", 10))}
	wantStored(t, p, batches[0], 0)
	wantStored(t, p, batches[1], 1)
	p.Produce(sim.AcksAll, c.Put("a", 10))
	awaitCompacted(t, c, p)
	at := sim.Position{Partition: p, MaxBytes: 1}
	f := at.In(c.Broker().Ask(sim.FetchRequest(at)))
	want(t, "the producer's batches are gone", f.Next == 4 && len(f.Records) == 1, true)

	for _, ending := range endings {
		wantStored(t, p, batches[0], 0)
		wantStored(t, p, batches[1], 1)
		ending.restart(c.Broker())
	}
	wantStored(t, p, from(id, 0, 3, c.Put("a", 10)), 4)
}

func TestRetentionAppliesOnlyWithDeleteInThePolicy(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner.With(checkEverySecond)})
	for _, policy := range []string{"compact", "compact,delete"} {
		p := c.CreatePartition(strings.ReplaceAll(policy, ",", "-"), compacted, promptly, sim.Settings{"cleanup.policy": policy, "retention.ms": "10000"})
		for range 10 {
			p.Produce(sim.AcksAll, updates(c, 3, 8, 200)...)
		}
		awaitCompacted(t, c, p)
		kept := slices.DeleteFunc(p.Latest(), sim.IsTombstone)
		if c.RunFor(12 * time.Second); policy != "compact" {
			kept = nil
			want(t, "the start", p.Start(), 30)
		}
		p.WantOnEveryReplica(kept...)
	}
}

func TestDeleteRecordsIntoAGap(t *testing.T) {
	sim.Seeds(t, 4, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: eagerCleaner})
		p := c.CreatePartition("prices", compacted, promptly, sim.Settings{"cleanup.policy": "compact,delete"})
		for range 20 {
			p.Produce(sim.AcksAll, updates(c, 2, 12, 300)...)
		}
		awaitCompacted(t, c, p)
		for below := 1 + c.Rand().Int64N(8); below <= 40; below += 1 + c.Rand().Int64N(8) {
			start, err := p.DeleteRecords(below)
			wantErr(t, "DeleteRecords", err, nil)
			want(t, "the new start", start, below)
			pick(c.Rand(), endings...).restart(c.Broker())
			want(t, "the start after a restart", p.Start(), below)
			awaitCompacted(t, c, p)
			wantProgress(t, c, p)
		}
	})
}

// A horizon lengthens a batch's records, here past the limit that the batch just met.
func TestBatchAtTheInflationLimitIsCompactedMoreThanOnce(t *testing.T) {
	limit := sim.Settings{"max.inflated.batch.bytes": "2000"}
	c := sim.New(t, sim.Config{Settings: eagerCleaner.With(limit)})
	p := c.CreatePartition("prices", compacted, promptly, sim.Settings{"delete.retention.ms": "10000"})
	for n, refused := 300, true; refused; n -= 5 {
		var tombstones []string
		for i := range n {
			tombstones = append(tombstones, c.Tombstone(fmt.Sprint(i)))
		}
		_, err := p.TryProduce(sim.AcksAll, sim.Batch{Values: tombstones, Codec: kgo.CodecZstd})
		refused = err != nil
	}
	c.RunFor(time.Minute)
	p.WantOnEveryReplica()
}

func TestFetchAtAnEmptyBatchGetsTheRecordsAfterIt(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, promptly)
	p.Produce(sim.AcksAll, c.Put("a", 10), c.Tombstone("a"))
	awaitCompacted(t, c, p)
	p.WantOnEveryReplica()
	p.Topic().Set("cleanup.policy", "delete") // Or the next pass would drop the empty batch.
	p.Produce(sim.AcksAll, c.Put("b", 10))
	for _, ending := range endings {
		want(t, "records in the first answer", len(p.Fetch(0).Records), 1)
		ending.restart(c.Broker())
	}
}

func TestTombstoneOutlastsThePassesBeforeItsHorizon(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p, tombstone := c.CreatePartition("prices", compacted, sim.Settings{"delete.retention.ms": "60000"}), c.Tombstone("a")
	p.Produce(sim.AcksAll, c.Put("a", 10), tombstone)
	kept := []string{tombstone}
	for range 3 {
		p.Produce(sim.AcksAll, c.Put("b", 10), c.Put("b", 10)) // Whose going shows that a pass has run.
		latest := c.Put("b", 10)
		p.Produce(sim.AcksAll, latest)
		last := seal(c, p)
		c.RunFor(3 * time.Second)
		p.WantOnEveryReplica(slices.Concat(kept, []string{latest, last})...)
		kept = append(kept, last)
	}
}
