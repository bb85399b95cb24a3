package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// timeline makes a partition of several segments, each with several index entries,
// whose timestamps rise only on the whole.
func timeline(c *sim.Cluster) *sim.Partition {
	p := c.CreatePartition("timeline", sim.Settings{"internal.segment.bytes": "300000"})
	at := c.Now() - time.Hour.Milliseconds()
	for range 150 {
		b := sim.Batch{Values: c.Values(1+c.Rand().IntN(4), 2000), Codec: pick(c.Rand(), kgo.CodecNone, kgo.CodecNone, kgo.CodecSnappy)}
		for range b.Values {
			at += 10
			b.Times = append(b.Times, at+c.Rand().Int64N(200))
		}
		_, _ = p.TryProduce(sim.AcksAll, b) // wantSeeks counts the records.
	}
	return p
}

// wantSeeks checks random seeks against a plain search of the records.
func wantSeeks(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	start, end := p.Start(), p.End()
	want(t, "the timeline is long", end-start > 150, true)
	for range 40 {
		at := sim.Position{Partition: p, Offset: start + c.Rand().Int64N(end-start), MaxBytes: 1 + c.Rand().Int32N(20_000)}
		f := at.In(c.Broker().Ask(sim.FetchRequest(at)))
		want(t, "a fetch makes progress", f.Err == nil && f.Next > at.Offset, true)
	}
	records := p.Verify()
	for range 60 {
		when := pick(c.Rand(), records...).Time + c.Rand().Int64N(3) - 1
		wantFound(t, p, when, firstAtTime(records, when))
	}
	wantFound(t, p, 0, records[0])
	wantFound(t, p, c.Now(), sim.Record{Offset: -1, Time: -1})
	wantFound(t, p, sim.Newest, slices.MaxFunc(records, func(a, b sim.Record) int { return int(a.Time - b.Time) }))
}

func firstAtTime(records []sim.Record, when int64) sim.Record {
	if i := slices.IndexFunc(records, func(r sim.Record) bool { return r.Time >= when }); i >= 0 {
		return records[i]
	}
	return sim.Record{Offset: -1, Time: -1}
}

func wantFound(t *testing.T, p *sim.Partition, timestamp int64, r sim.Record) {
	t.Helper()
	if offset, at := p.OffsetAt(timestamp); offset != r.Offset || at != r.Time {
		t.Fatalf("time %d: got offset %d at %d, want offset %d at %d", timestamp, offset, at, r.Offset, r.Time)
	}
}

func TestSeekByOffsetAndTime(t *testing.T) {
	sim.Seeds(t, 2, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		p := timeline(c)
		wantSeeks(t, c, p)
		_, err := p.DeleteRecords(1 + c.Rand().Int64N(150))
		wantErr(t, "DeleteRecords", err, nil)
		wantSeeks(t, c, p)
		cutAndRestart(c.Broker())
		wantSeeks(t, c, p)
	})
}

func TestFetchOutsideTheLogIsOutOfRange(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders")
	p.Produce(sim.AcksAll, "a", "b", "c")
	_, err := p.DeleteRecords(4)
	wantErr(t, "deleting past the end", err, kerr.OffsetOutOfRange)
	start, _ := p.DeleteRecords(1)
	want(t, "the new start", start, 1)

	for offset, err := range []error{kerr.OffsetOutOfRange, nil, nil, nil, kerr.OffsetOutOfRange} {
		wantErr(t, "a fetch", p.Fetch(int64(offset)).Err, err)
	}
	p.WantOnEveryReplica("b", "c")
}

func TestCreateTimeIsKeptAndAppendTimeIsTheBrokers(t *testing.T) {
	c := sim.New(t, sim.Config{})
	created, appended := c.CreatePartition("created"), c.CreatePartition("appended", sim.Settings{"message.timestamp.type": "LogAppendTime"})
	c.Broker().JumpClock(time.Minute)
	batch := sim.Batch{Values: []string{"a", "b"}, Times: []int64{c.Now() - 5, c.Now() - 9}, Codec: kgo.CodecGzip}
	stamp := func(p *sim.Partition) int64 {
		return c.Broker().Ask(p.ProduceRequest(sim.AcksAll, p.Encode(batch))).(*kmsg.ProduceResponse).Topics[0].Partitions[0].LogAppendTime
	}
	want(t, "the append time of a CreateTime topic", stamp(created), -1)
	before := c.Broker().Now().UnixMilli()
	at := stamp(appended)
	want(t, "the append time is the broker's clock", before <= at && at <= c.Broker().Now().UnixMilli(), true)

	cutAndRestart(c.Broker())
	for i := range batch.Values {
		want(t, "the create time", created.Verify()[i].Time, batch.Times[i])
		r := appended.Verify()[i]
		want(t, "the record has the append time", r.AppendTime && r.Time == at, true)
	}
	wantFound(t, appended, at, sim.Record{Offset: 0, Time: at})
}

func TestEveryCodecIsKeptOrRecompressed(t *testing.T) {
	c := sim.New(t, sim.Config{})
	producer, partitions := c.NewProducer(), []*sim.Partition{}
	names := []string{"uncompressed", "gzip", "snappy", "lz4", "zstd", "producer"}
	for _, name := range names {
		partitions = append(partitions, c.CreatePartition(name, sim.Settings{"compression.type": name}))
	}
	for producer.Codec = kgo.CodecNone; producer.Codec <= kgo.CodecZstd; producer.Codec++ {
		for _, p := range partitions {
			producer.Send(p, c.Values(2, 500)...)
		}
	}
	producer.Flush()
	cutAndRestart(c.Broker())
	for stored, p := range partitions {
		records := p.Verify()
		want(t, "records", len(records), 10)
		for i, r := range records {
			if names[stored] == "producer" {
				want(t, "the codec that was sent", r.Codec, sim.Codec(i/2))
			} else {
				want(t, "the topic's codec", r.Codec, sim.Codec(stored))
			}
		}
	}
}
