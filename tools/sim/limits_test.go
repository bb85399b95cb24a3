package sim_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

// sized finds the padding with which build makes something of exactly size bytes.
func sized[T any](size int, build func(padding int) T, measure func(T) int) T {
	for padding := size; ; padding-- {
		if made := build(padding); measure(made) <= size {
			return made
		}
	}
}

func frameSize[R kmsg.Request](req R) int { return len(sim.Frame(req, 0)) - 4 }

// wantHangUp checks that a request closes its connection at once, with a log line.
func wantHangUp(t *testing.T, c *sim.Cluster, req kmsg.Request, setting string) {
	t.Helper()
	conn := c.Broker().Dial()
	call := conn.Start(req)
	want(t, "closed at once and unanswered", c.Within(time.Second, conn.Closed) && call.Answer == nil, true)
	want(t, "the log names "+setting, c.Logged(setting), true)
}

func TestProduceRequestSizeLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"socket.request.max.bytes": "5000"}})
	p := c.CreatePartition("orders")
	build := func(padding int) *kmsg.ProduceRequest { return produceOf(p, sim.AcksAll, c.Value(padding)) }
	c.Broker().Ask(sized(5000, build, frameSize))
	wantHangUp(t, c, sized(5001, build, frameSize), "socket.request.max.bytes")
	want(t, "records", p.End(), 1)
}

func TestOtherRequestSizeLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"admin.request.max.bytes": "2000"}})
	build := func(padding int) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: new(strings.Repeat("x", padding))}}}
	}
	c.Broker().Ask(sized(2000, build, frameSize))
	wantHangUp(t, c, sized(2001, build, frameSize), "admin.request.max.bytes")
	fill(c, c.CreatePartition("orders"), 1, 10_000)
}

func TestRequestElementLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"max.request.elements": "50"}})
	p := c.CreatePartition("orders")
	// Each builds a request of n elements, in which the topic counts as one.
	for _, build := range []func(n int) kmsg.Request{
		func(n int) kmsg.Request {
			req := &kmsg.MetadataRequest{Version: 4}
			for i := range n {
				req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("topic", i))})
			}
			return req
		},
		func(n int) kmsg.Request {
			req := sim.FetchRequest(p.At(0))
			req.Version = 11 // Later versions have tagged fields, which count too.
			for topic := &req.Topics[0]; len(topic.Partitions) < n-1; {
				topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: int32(len(topic.Partitions))})
			}
			return req
		},
		func(n int) kmsg.Request {
			req := produceOf(p, sim.AcksAll, c.Value(10))
			for topic := &req.Topics[0]; len(topic.Partitions) < n-1; {
				topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(len(topic.Partitions))})
			}
			return req
		},
	} {
		c.Broker().Ask(build(50))
		wantHangUp(t, c, build(51), "max.request.elements")
	}
	want(t, "records", p.End(), 1)
}

func TestBatchSizeLimit(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"max.message.bytes": "1070"})
	fits := fill(c, p, 1, 1000)
	wantErr(t, "one byte more", produceErr(p, c.Value(1001)), kerr.MessageTooLarge)
	p.WantOnEveryReplica(fits...)

	small := c.CreatePartition("small", sim.Settings{"internal.segment.bytes": "1070"})
	fill(c, small, 1, 1000)
	wantErr(t, "a batch larger than a segment", produceErr(small, c.Value(1001)), kerr.RecordListTooLarge)

	// What counts is the batch as it is stored.
	plain := c.CreatePartition("plain", sim.Settings{"max.message.bytes": "1070", "compression.type": "uncompressed"})
	wantStored(t, plain, sim.Batch{Values: []string{strings.Repeat("a", 1000)}, Codec: kgo.CodecGzip}, 0)
	wantRefused(t, plain, sim.Batch{Values: []string{strings.Repeat("a", 1001)}, Codec: kgo.CodecGzip}, kerr.MessageTooLarge)
}

func TestInflatedBatchLimit(t *testing.T) {
	const limit, recordOverhead = 100_000, 11
	c := sim.New(t, sim.Config{Settings: sim.Settings{"max.inflated.batch.bytes": fmt.Sprint(limit)}})
	for codec := kgo.CodecGzip; codec <= kgo.CodecZstd; codec++ {
		p, fits := c.CreatePartition(fmt.Sprint("codec", int(codec))), strings.Repeat("a", limit-recordOverhead)
		wantStored(t, p, sim.Batch{Values: []string{fits}, Codec: codec}, 0)
		wantRefused(t, p, sim.Batch{Values: []string{fits + "a"}, Codec: codec}, kerr.MessageTooLarge)
		p.WantOnEveryReplica(fits)
	}
}

func TestConnectionLimits(t *testing.T) {
	for _, setting := range []string{"max.connections", "max.connections.per.ip"} {
		c := sim.New(t, sim.Config{Settings: sim.Settings{setting: "3"}})
		conns := []*sim.Conn{c.Broker().Dial(), c.Broker().Dial(), c.Broker().Dial()}
		for _, conn := range conns {
			conn.Ask(ping())
		}
		wantHangUp(t, c, ping(), setting)
		conns[0].Close()
		c.RunFor(time.Second)
		c.Broker().Ask(ping())
		conns[1].Ask(ping())
	}
}

func TestRequestsInFlightLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"max.in.flight.requests": "4", "journal.bypass.bytes": "1"}})
	b, p := c.Broker(), c.CreatePartition("orders")
	values := append(fill(c, p, 1, 10), c.Values(10, 10)...)
	leaveUnsynced(c, p, values[1:]...)
	b.Start()
	p.WantOnEveryReplica(values[:5]...)
}

func TestPartitionLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"max.partitions": "5"}})
	first := c.CreateTopic("first", 3)
	_, err := c.TryCreateTopic("second", 3)
	wantErr(t, "six partitions", err, kerr.PolicyViolation)
	c.CreateTopic("second", 2)
	first.Delete()
	c.CreateTopic("third", 3)
}

func TestProducerLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"max.producer.ids.per.partition": "2"}})
	p, ids := c.CreatePartition("orders"), []int64{c.NewProducerID(), c.NewProducerID(), c.NewProducerID()}
	wantStored(t, p, from(ids[0], 0, 0, "a"), 0)
	wantStored(t, p, from(ids[1], 0, 0, "b"), 1)
	wantRefused(t, p, from(ids[2], 0, 0, "refused"), kerr.PolicyViolation)
	wantStored(t, p, from(ids[0], 0, 1, "c"), 2)

	c.Broker().JumpClock(time.Hour)
	wantStored(t, p, from(ids[2], 0, 0, "d"), 3)
}

func TestProducersOfAllPartitionsShareOneBudget(t *testing.T) {
	const room, assured = 10, 4
	c := sim.New(t, sim.Config{Shards: 1, Dirs: 1, Settings: sim.Settings{"producer.state.max.bytes": fmt.Sprint(room * 400)}})
	crowded, quiet, first := c.CreatePartition("crowded"), c.CreatePartition("quiet"), c.NewProducerID()
	wantStored(t, crowded, from(first, 0, 0, "a"), 0)
	for offset := int64(1); offset < room; offset++ {
		wantStored(t, crowded, from(c.NewProducerID(), 0, 0, fmt.Sprint(offset)), offset)
	}
	wantRefused(t, crowded, from(c.NewProducerID(), 0, 0, "refused"), kerr.PolicyViolation)
	wantStored(t, crowded, from(first, 0, 0, "a"), 0)
	for offset := range int64(assured) {
		wantStored(t, quiet, from(c.NewProducerID(), 0, 0, fmt.Sprint(offset)), offset)
	}
	late := c.NewProducerID()
	wantRefused(t, quiet, from(late, 0, 0, "refused"), kerr.PolicyViolation)

	c.RunFor(16 * time.Minute)
	wantStored(t, quiet, from(late, 0, 0, "b"), assured)
}

func TestTimestampLimits(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"message.timestamp.before.max.ms": "10000", "message.timestamp.after.max.ms": "10000"})
	for i, sign := range []int64{-1, 1} {
		wantStored(t, p, sim.Batch{Values: c.Values(1, 10), Times: []int64{c.Now() + sign*9900}}, int64(i))
		wantRefused(t, p, sim.Batch{Values: c.Values(1, 10), Times: []int64{c.Now() + sign*10_100}}, kerr.InvalidTimestamp)
	}
}

func TestMemoryIsNotTakenOnALengthFieldsWord(t *testing.T) {
	c := sim.New(t, sim.Config{Memory: 8 << 20})
	p := c.CreatePartition("orders")
	for range 100 {
		frame := sim.Frame(produceOf(p, sim.AcksAll, c.Value(10)), 1)
		binary.BigEndian.PutUint32(frame, 100<<20)
		c.Broker().Dial().Write(frame)
	}
	c.RunFor(100 * time.Millisecond)
	began := c.Elapsed()
	fill(c, p, 3, 500_000)
	want(t, "an honest client had to wait for timeouts", c.Elapsed()-began > time.Second, false)
}

func TestMemoryBudgetPushesBackWithoutDeadlock(t *testing.T) {
	const memory, batch, clients, each = 4 << 20, 300_000, 16, 4
	sim.Seeds(t, 2, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Memory: memory})
		b, partitions := c.Broker(), c.CreateTopic("orders", 4).Partitions
		consumer := c.NewConsumer(sim.ConsumerConfig{}, partitions...)
		stall := b.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
		var conns []*sim.Conn
		var calls []*sim.Call
		for i := range clients {
			conns = append(conns, b.Dial())
			for range each {
				calls = append(calls, conns[i].Start(produceOf(partitions[i%4], sim.AcksAll, c.Value(batch))))
			}
		}
		c.RunFor(5 * time.Second)
		taken := 0
		for _, conn := range conns {
			if conn.Flushed() {
				taken += each * batch
			}
		}
		want(t, "the broker took more than its budget", taken > memory, false)

		stall.Lift()
		for i, call := range calls {
			_, err := partitions[i/each%4].Outcome(c.Await(call))
			wantErr(t, "a produce that was held back", err, nil)
		}
		c.RunUntil("all to be read", func() bool { return consumer.Read == clients*each })
		consumer.Stop()
		b.Stop()
	})
}

func TestRequestLargerThanTheBudgetStillFinishes(t *testing.T) {
	c := sim.New(t, sim.Config{Memory: 2 << 20})
	fill(c, c.CreatePartition("orders", sim.Settings{"max.message.bytes": "8000000"}), 2, 5_000_000)
	c.Verify()
}

func TestCommitSpacingDelaysOnlyWhatFollowsACommit(t *testing.T) {
	const spacing = 200 * time.Millisecond
	c := sim.New(t, sim.Config{Settings: sim.Settings{"journal.commit.spacing.ms": "200"}})
	p := c.CreatePartition("orders")
	produce := func() { p.Produce(sim.AcksAll, c.Value(10)) }
	produce()
	c.RunFor(time.Second)
	if lone, next := took(c, produce), took(c, produce); lone > spacing/2 || next < spacing/2 || next > 2*spacing {
		t.Errorf("a lone record took %v, and the next %v", lone, next)
	}
	c.Verify()
}
