package broker_test

import (
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/netio"
	"millrace/netio/uring"
)

const steadyPartitions = 4

// A steadyClient produces a batch to each partition and fetches them back, without
// allocating. So every allocation in the process is the broker's.
type steadyClient struct {
	t                  testing.TB
	producer, consumer net.Conn
	produce, fetch     []byte
	offsetsAt          []int // In fetch.
	batchBytes         int
	records, rounds    int64
	answer             []byte
}

func newSteadyClient(t testing.TB, records int64) *steadyClient {
	sys, err := uring.New(uring.Config{})
	if err != nil {
		t.Skipf("only the ring promises not to allocate: %v", err)
	}
	netio.PoisonBuffers.Store(false)
	t.Cleanup(func() { netio.PoisonBuffers.Store(true) })
	addr, _ := runNode(t, sys, nodeConfig(t, map[string]string{"journal.bytes": "64MiB"}))
	createTopic(t, addr, "steady", steadyPartitions)

	var builder batch.Builder
	for range records {
		builder.Add(batch.Record{Timestamp: 1, Value: make([]byte, 100)})
	}
	b := builder.Build()
	c := &steadyClient{t: t, producer: dial(t, addr), consumer: dial(t, addr), batchBytes: len(b), records: records}
	c.answer = make([]byte, steadyPartitions*len(b)+1024)
	c.prepareRequests(b)
	for range 300 {
		c.round()
	}
	return c
}

func (c *steadyClient) prepareRequests(b batch.Batch) {
	produce := &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{Topic: "steady"}}}
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.MaxWaitMillis, fetch.MinBytes = 4, 30000, int32(steadyPartitions*len(b))
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: "steady"}}
	for p := range int32(steadyPartitions) {
		produce.Topics[0].Partitions = append(produce.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: b})
		fetch.Topics[0].Partitions = append(fetch.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{Partition: p, PartitionMaxBytes: 1 << 20})
	}
	var formatter kmsg.RequestFormatter
	c.produce, c.fetch = formatter.AppendRequest(nil, produce, 1), formatter.AppendRequest(nil, fetch, 2)
	for p := range steadyPartitions { // The request ends with a partition, an offset and a limit for each.
		c.offsetsAt = append(c.offsetsAt, len(c.fetch)-16*(steadyPartitions-p)+4)
	}
}

// round parks a fetch, and wakes it with a produce.
func (c *steadyClient) round() {
	for _, at := range c.offsetsAt {
		binary.BigEndian.PutUint64(c.fetch[at:], uint64(c.rounds*c.records))
	}
	c.rounds++
	c.write(c.consumer, c.fetch)
	c.write(c.producer, c.produce)
	c.read(c.producer)
	if n := c.read(c.consumer); n/c.batchBytes != steadyPartitions {
		c.t.Fatalf("round %d fetched %d bytes, which is not %d batches of %d", c.rounds, n, steadyPartitions, c.batchBytes)
	}
}

func (c *steadyClient) write(conn net.Conn, frame []byte) {
	if _, err := conn.Write(frame); err != nil {
		c.t.Fatal(err)
	}
}

func (c *steadyClient) read(conn net.Conn) int {
	if _, err := io.ReadFull(conn, c.answer[:4]); err != nil {
		c.t.Fatal(err)
	}
	n, err := io.ReadFull(conn, c.answer[:binary.BigEndian.Uint32(c.answer)])
	if err != nil {
		c.t.Fatal(err)
	}
	return n
}

// steadyShapes are batches of which a segment write takes hundreds, and a few.
var steadyShapes = []struct {
	name    string
	records int64
}{{"1kB", 10}, {"40kB", 370}}

func BenchmarkSteadyProduceAndFetch(b *testing.B) {
	for _, shape := range steadyShapes {
		b.Run(shape.name, func(b *testing.B) {
			c := newSteadyClient(b, shape.records)
			b.SetBytes(int64(steadyPartitions * c.batchBytes))
			b.ReportAllocs()
			for b.Loop() {
				c.round()
			}
		})
	}
}

// Checkpoints and preallocation do allocate, once per many megabytes. So does each slot of the ring
// for its first long gather, and timing decides how many slots get one. Hence the median stretch.
func TestSteadyProduceAndFetchAllocateNothingPerBatch(t *testing.T) {
	const stretches, rounds = 125, 8
	c := newSteadyClient(t, 10)
	var counts [stretches]uint64
	var before, after runtime.MemStats
	for i := range counts {
		runtime.ReadMemStats(&before)
		for range rounds {
			c.round()
		}
		runtime.ReadMemStats(&after)
		counts[i] = after.Mallocs - before.Mallocs
	}
	slices.Sort(counts[:])
	if n := counts[stretches/2]; n > 0 {
		t.Fatalf("%d allocations in %d rounds of %d batches", n, rounds, steadyPartitions)
	}
}
