package sim_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

var (
	// eagerCleaner is a broker that looks for work, and frees what it replaced, at once.
	eagerCleaner = sim.Settings{"log.cleaner.backoff.ms": "50", "checkpoint.interval.ms": "200"}
	// compacted is a topic whose sealed segments are always worth a pass.
	compacted = sim.Settings{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "internal.segment.bytes": "1024"}
	// promptly gets the active segment compacted too, and tombstones dropped.
	promptly = sim.Settings{"max.compaction.lag.ms": "150", "delete.retention.ms": "100"}

	rewrittenName = regexp.MustCompile(`/\d{20}-\d+-\d+\.log$`)
)

func rewritten(files []string) []string {
	return slices.DeleteFunc(files, func(file string) bool { return !rewrittenName.MatchString(file) })
}

// updates makes up n records among that many keys. One in five is a tombstone.
func updates(c *sim.Cluster, n, keys, size int) []string {
	values := make([]string, n)
	for i := range values {
		key := fmt.Sprint("key", c.Rand().IntN(keys))
		if values[i] = c.Put(key, size); c.Rand().IntN(5) == 0 {
			values[i] = c.Tombstone(key)
		}
	}
	return values
}

// eventually looks now and then until cond holds. Unlike RunUntil's, cond may make requests.
func eventually(t *testing.T, c *sim.Cluster, what string, cond func() bool) {
	t.Helper()
	for pause, deadline := 50*time.Millisecond, c.Elapsed()+sim.Patience; !cond(); pause += pause / 2 {
		if c.Elapsed() > deadline {
			t.Fatalf("gave up waiting for %s", what)
		}
		c.RunFor(pause)
	}
}

func awaitContents(t *testing.T, c *sim.Cluster, p *sim.Partition, values ...string) {
	t.Helper()
	eventually(t, c, fmt.Sprintf("%s to hold just %.12q", p, values), func() bool { return slices.Equal(sim.ValuesOf(p.Verify()), values) })
}

// awaitCompacted waits until a partition holds only the latest value of each key that is
// not deleted, and has no file that is not needed for that.
func awaitCompacted(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	awaitContents(t, c, p, slices.DeleteFunc(p.Latest(), sim.IsTombstone)...)
	awaitTidy(t, c, p)
}

func awaitTidy(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	eventually(t, c, "the leftovers of "+p.String()+" to go", func() bool {
		return !hasLeftovers(p.Leader().Files("/"+p.String()+"-")) && (p.Start() > 0 || bytesOnDisk(p) == bytesServed(p))
	})
}

// hasLeftovers finds two segments with one base offset, or another file without its segment.
func hasLeftovers(files []string) bool {
	bases := map[string]bool{}
	for _, file := range files {
		base, _, _ := strings.Cut(path.Base(file), "-")
		isSegment := strings.HasSuffix(file, ".log")
		if isSegment && bases[base] || !isSegment && !slices.Contains(files, strings.TrimSuffix(file, ".index")+".log") {
			return true
		}
		bases[base] = bases[base] || isSegment
	}
	return false
}

func bytesOnDisk(p *sim.Partition) (bytes int) {
	for _, segment := range p.Segments() {
		bytes += len(p.Leader().ReadFile(segment))
	}
	return bytes
}

func bytesServed(p *sim.Partition) (bytes int) {
	for f := p.Fetch(0); f.Bytes > 0; f = p.Fetch(f.Next) {
		bytes += f.Bytes
	}
	return bytes
}

// A compactionDay has the cleaner at work on two partitions, while they are written and read.
type compactionDay struct {
	*sim.Cluster
	t          *testing.T
	partitions []*sim.Partition
	producer   *sim.Producer
	consumer   *sim.Consumer
}

func newCompactionDay(t *testing.T, seed uint64) *compactionDay {
	tinyMap := sim.Settings{"log.cleaner.dedupe.buffer.size": "160"}
	c := sim.New(t, sim.Config{Seed: seed, Shards: 1, Settings: busySettings.With(eagerCleaner, tinyMap, sim.Settings{"checkpoint.bytes": "4KiB"})})
	d := &compactionDay{Cluster: c, t: t, partitions: c.CreateTopic("prices", 2, compacted, promptly).Partitions, producer: c.NewProducer()}
	d.consumer = c.NewConsumer(sim.ConsumerConfig{Session: true}, d.partitions[0])
	return d
}

func beginCompactionDay(t *testing.T, seed uint64) day { return newCompactionDay(t, seed).day() }

func (d *compactionDay) day() day { return day{d.Cluster, d.live, d.carryOn} }

func (d *compactionDay) live() {
	for range 3 {
		d.write(4)
		d.RunFor(60 * time.Millisecond)
	}
	d.RunFor(600 * time.Millisecond)
}

func (d *compactionDay) write(batches int) {
	for i := range batches {
		d.producer.Codec = pick(d.Rand(), kgo.CodecNone, kgo.CodecNone, kgo.CodecSnappy)
		d.producer.Send(d.partitions[i/3], updates(d.Cluster, 4, 10, 100)...)
	}
	d.producer.Flush()
}

func (d *compactionDay) carryOn() {
	d.write(1)
	d.consumer.CatchUp()
	for _, p := range d.partitions {
		awaitCompacted(d.t, d.Cluster, p)
	}
}

func rehearseCompaction(t *testing.T, seed uint64) int {
	d := newCompactionDay(t, seed)
	b, p := d.Broker(), d.partitions[0]
	created, removed := b.Inject(simio.Fault{Ops: simio.Create, Path: "-0000-"}), b.Inject(simio.Fault{Ops: simio.Remove, Path: ".log"})
	steps := stepsOf(d.day())
	left := sim.ValuesOf(p.Verify())
	wantAllHappened(t, map[string]bool{
		"rewrote a rewritten segment": created.Hits() >= 4,
		"deleted replaced segments":   removed.Hits() >= 8,
		"dropped most records":        len(left) < int(p.End())/3,
		"dropped every tombstone":     !slices.ContainsFunc(left, sim.IsTombstone),
		"served the consumer":         d.consumer.Read > 20,
	})
	return steps
}

func TestMishapDuringCompactionKeepsEachKeysLatestValue(t *testing.T) {
	sweepMishaps(t, beginCompactionDay, rehearseCompaction)
}

func TestCompactionCheckFailsOnADiskThatIgnoresSyncs(t *testing.T) {
	// Only the rewrites of a log's first segment have such names.
	wantMissed(t, beginCompactionDay, "0000000000-0000-", "KAFKA_STORAGE_ERROR")
}
