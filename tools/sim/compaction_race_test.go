package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

// dirtyLog makes a partition of many segments that will be compacted once its policy says so.
func dirtyLog(c *sim.Cluster, batches, keys, size int, settings ...sim.Settings) *sim.Partition {
	p := c.CreatePartition("prices", compacted.With(promptly, sim.Settings{"cleanup.policy": "delete"}).With(settings...))
	at := c.Now() - time.Hour.Milliseconds()
	for range batches {
		b := sim.Batch{Values: updates(c, 3, keys, size)}
		for range b.Values {
			at += 10
			b.Times = append(b.Times, at+c.Rand().Int64N(100))
		}
		_, _ = p.TryProduce(sim.AcksAll, b) // The history knows which were stored.
	}
	c.RunFor(time.Second)
	return p
}

var largeSegments = sim.Settings{"internal.segment.bytes": "300000"}

// inMidPass runs story with the cleaner held at each of its operations on segments in turn.
func inMidPass(t *testing.T, story func(t *testing.T, c *sim.Cluster, p *sim.Partition, resume func())) {
	sim.FewSeeds(t, func(t *testing.T, seed uint64) {
		for skip := 0; skip < 40 && !t.Failed(); skip += 3 * sim.Stride {
			t.Run(fmt.Sprint("operation=", skip), func(t *testing.T) {
				c := sim.New(t, sim.Config{Seed: seed, Settings: eagerCleaner.With(sim.Settings{"log.retention.check.interval.ms": "100"})})
				p := dirtyLog(c, 12, 20, 120, sim.Settings{"max.compaction.lag.ms": "2000"})
				stall := c.Broker().Inject(simio.Fault{Ops: simio.Open | simio.Create | simio.Read | simio.Sync, Path: "/logs/", Skip: skip + int(seed%3), Times: 1, Stall: true})
				p.Topic().Set("cleanup.policy", "compact,delete")
				c.RunUntil("the cleaner to stall", func() bool { return stall.Hits() > 0 })
				story(t, c, p, stall.Lift)
				want(t, "a partition went offline", c.Logged("is offline"), false)
				cutAndRestart(c.Broker())
				c.Verify()
			})
		}
	})
}

func TestDeleteRecordsInMidPass(t *testing.T) {
	inMidPass(t, func(t *testing.T, c *sim.Cluster, p *sim.Partition, resume func()) {
		c.After(time.Second, resume)
		_, err := p.DeleteRecords(1 + c.Rand().Int64N(p.End()))
		wantErr(t, "DeleteRecords", err, nil)
		awaitCompacted(t, c, p)
		wantProgress(t, c, p)
	})
}

func TestRetentionInMidPass(t *testing.T) {
	inMidPass(t, func(t *testing.T, c *sim.Cluster, p *sim.Partition, resume func()) {
		p.Topic().Set("retention.ms", "60000")
		c.After(time.Second, resume)
		c.RunUntil("the files to go", func() bool { return len(p.Leader().Files("/prices-0-")) == 0 })
		c.RunFor(2 * time.Second)
		want(t, "files left", len(p.Leader().Files("/prices-0-")), 0)
		want(t, "the next offset", p.Produce(sim.AcksAll, c.Put("next", 1)), 36)
	})
}

func TestTopicDeletionInMidPass(t *testing.T) {
	inMidPass(t, func(t *testing.T, c *sim.Cluster, p *sim.Partition, resume func()) {
		c.After(time.Second, resume)
		p.Topic().Delete()
		c.RunUntil("the files to go", func() bool { return len(p.Leader().Files("prices")) == 0 })
		again := dirtyLog(c, 4, 3, 120)
		again.Topic().Set("cleanup.policy", "compact")
		awaitCompacted(t, c, again)
	})
}

func TestPolicyChangeInMidPassEndsIt(t *testing.T) {
	inMidPass(t, func(t *testing.T, c *sim.Cluster, p *sim.Partition, resume func()) {
		p.Topic().Set("cleanup.policy", "delete")
		resume()
		kept := sim.ValuesOf(p.Verify())
		c.RunFor(3 * time.Second)
		p.WantOnEveryReplica(kept...)
		awaitTidy(t, c, p)
		p.Topic().Set("cleanup.policy", "compact")
		awaitCompacted(t, c, p)
	})
}

func TestCompactionKeepsToItsRateAndAStopDoesNotWaitForIt(t *testing.T) {
	const rate = 2000
	c := sim.New(t, sim.Config{Shards: 1, Settings: eagerCleaner.With(sim.Settings{"log.cleaner.io.max.bytes.per.second": fmt.Sprint(rate)})})
	p := dirtyLog(c, 20, 5, 250)
	mapping := time.Duration(bytesOnDisk(p)) * time.Second / rate
	p.Topic().Set("cleanup.policy", "compact")
	c.RunFor(mapping * 9 / 10)
	want(t, "records while it maps the keys", len(p.Verify()), 60)

	began := c.Elapsed()
	c.Broker().Stop()
	want(t, "the stop was prompt", c.Elapsed()-began < 200*time.Millisecond, true)
	c.Broker().Start()
	awaitCompacted(t, c, p)
}

func TestStalledReaderGetsItsBytesAfterTheyAreCompacted(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p, reader := dirtyLog(c, 20, 4, 20_000, largeSegments), c.Broker().Dial()
	reader.Pause(true)
	call := reader.Start(sim.FetchRequest(p.At(0)))
	c.RunFor(time.Second)

	p.Topic().Set("cleanup.policy", "compact")
	awaitCompacted(t, c, p)
	want(t, "the reader is still stalled", call.Done, false)
	reader.Pause(false)
	f := p.At(0).In(c.Await(call))
	wantErr(t, "the stalled fetch", f.Err, nil)
	want(t, "it has the records as they were", len(f.Records) > 4 && int64(len(f.Records)) == f.Next, true)
	c.Broker().Stop()
}

func TestSeekThatASwapOvertakesStartsOver(t *testing.T) {
	sim.Seeds(t, 12, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: eagerCleaner})
		b, p := c.Broker(), dirtyLog(c, 12, 12, 250)
		before := p.Verify()
		target := pick(c.Rand(), before[:30]...)
		endings[0].restart(b)

		stall := b.Inject(simio.Fault{Ops: pick(c.Rand(), simio.Open, simio.Read), Path: "/logs/", Times: 1, Stall: true})
		seek := b.Dial().Start([]kmsg.Request{p.ListRequest(target.Time), sim.FetchRequest(p.At(target.Offset))}[seed%2])
		c.RunUntil("the seek to stall", func() bool { return stall.Hits() > 0 })
		p.Topic().Set("cleanup.policy", "compact")
		c.RunFor(2 * time.Second)
		want(t, "the swap has happened", len(rewritten(p.Segments())) > 0, true)
		stall.Lift()

		switch answer := c.Await(seek).(type) {
		case *kmsg.FetchResponse:
			wantErr(t, "the fetch", p.At(target.Offset).In(answer).Err, nil)
		case *kmsg.ListOffsetsResponse:
			found := answer.Topics[0].Partitions[0]
			either := []int64{firstAtTime(before, target.Time).Offset, firstAtTime(p.Verify(), target.Time).Offset}
			want(t, "the seek is right for the log before or after", found.ErrorCode == 0 && slices.Contains(either, found.Offset), true)
		}
		awaitCompacted(t, c, p)
	})
}

func TestSeeksInACompactedLogWithAndWithoutItsIndexes(t *testing.T) {
	sim.Seeds(t, 1, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: eagerCleaner})
		b, p := c.Broker(), dirtyLog(c, 120, 150, 3000, largeSegments)
		p.Topic().Set("cleanup.policy", "compact")
		awaitCompacted(t, c, p)
		for _, damage := range []func(string){func(string) {}, b.RemoveFile, func(file string) { b.FlipBit(file, len(b.ReadFile(file))-1) }} {
			b.Stop()
			for _, segment := range rewritten(p.Segments()) {
				damage(strings.TrimSuffix(segment, ".log") + ".index")
			}
			b.Start()
			wantSeeks(t, c, p)
		}
	})
}

func TestDamageThatTheCleanerMeetsTakesItsPartitionOfflineAndKeepsTheFiles(t *testing.T) {
	sim.Seeds(t, 12, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Shards: 1, Settings: eagerCleaner})
		b, p := c.Broker(), dirtyLog(c, 8, 5, 250)
		other := c.CreatePartition("other", compacted, promptly)
		b.Stop()
		segment := pick(c.Rand(), p.Segments()[:len(p.Segments())-1]...)
		whole, repair := b.ReadFile(segment), func() {}
		switch seed % 3 {
		case 0:
			const crcAt = 17 // Nothing guards the leader epoch, which lies before it.
			b.FlipBit(segment, crcAt+c.Rand().IntN(100))
		case 1:
			shorten(b, segment)
		default:
			repair = b.Inject(simio.Fault{Ops: simio.Read, Path: segment, Err: syscall.EIO}).Lift
		}
		files := b.Contents("/prices-0-", ".log")

		b.Start()
		p.Topic().Set("cleanup.policy", "compact")
		c.RunFor(time.Second)
		wantErr(t, "a fetch", p.Fetch(0).Err, kerr.KafkaStorageError)
		want(t, "the operator is told", c.Logged("prices-0 is offline"), true)
		other.Produce(sim.AcksAll, updates(c, 5, 2, 10)...)
		awaitCompacted(t, c, other)
		b.Stop()
		wantUntouched(t, b, files)

		repair()
		b.WriteFile(segment, whole)
		b.Start()
		awaitCompacted(t, c, p)
	})
}

func TestHistoryCheckFailsWhenAKeyLosesItsLatestRecord(t *testing.T) {
	for symptom, latest := range map[string]func(*sim.Cluster) string{
		"the last of its key": func(c *sim.Cluster) string { return c.Put("a", 10) },
		"back at offset 0":    func(c *sim.Cluster) string { return c.Tombstone("a") },
	} {
		c := sim.New(t, sim.Config{Settings: eagerCleaner})
		p, told := c.CreatePartition("prices", compacted, promptly), latest(c)
		p.Produce(sim.AcksAll, c.Put("a", 10))
		// The history hears of a record of key a, where the broker got one that it will drop.
		p.Encode(sim.Batch{Values: []string{told}})
		decoy := p.ProduceRequest(sim.AcksAll, p.Encode(sim.Batch{Values: []string{c.Tombstone("b")}}))
		_, err := p.Outcome(c.Broker().Ask(decoy), told)
		wantErr(t, "the produce", err, nil)
		c.RunFor(time.Second)
		wantMessage(t, errors.New(c.Catch(c.Verify)), symptom)
	}
}

// Each step syncs what it wrote, so the syncs count the steps.
func TestSmallBatchesThatInflateFarTakeAStepEach(t *testing.T) {
	const batches = 4
	c := sim.New(t, sim.Config{Settings: eagerCleaner})
	p := c.CreatePartition("prices", compacted, promptly, largeSegments, sim.Settings{"cleanup.policy": "delete"})
	for i := range batches {
		bulky := c.Put("bulky", 0) + strings.Repeat("a", 1<<20)
		wantStored(t, p, sim.Batch{Values: []string{bulky, c.Put(fmt.Sprint(i), 10)}, Codec: kgo.CodecZstd}, p.End())
	}
	steps := c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "-0000-1.log", Delay: time.Microsecond})
	p.Topic().Set("cleanup.policy", "compact")
	awaitCompacted(t, c, p)
	want(t, "steps", steps.Hits(), batches)
}
