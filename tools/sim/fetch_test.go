package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func longPoll(wait time.Duration, minBytes int32, positions ...sim.Position) *kmsg.FetchRequest {
	req := sim.FetchRequest(positions...)
	req.MaxWaitMillis, req.MinBytes = int32(wait.Milliseconds()), minBytes
	return req
}

func TestLongPollIsWokenByTheCommit(t *testing.T) {
	c := sim.New(t, sim.Config{})
	partitions := c.CreateTopic("orders", 4).Partitions
	var positions []sim.Position
	for _, p := range partitions {
		positions = append(positions, p.At(0))
	}
	conn := c.Broker().Dial()
	for i, p := range partitions { // Some are on the connection's shard, and some not.
		poll := conn.Start(longPoll(time.Minute, 1, positions...))
		c.RunFor(10 * time.Second)
		want(t, "answered with nothing to read", poll.Done, false)
		p.Produce(sim.AcksAll, "a")
		want(t, "woken at once", c.Within(10*time.Millisecond, func() bool { return poll.Done }), true)
		want(t, "its records", len(p.At(0).In(poll.Answer).Records), 1)
		positions[i].Offset++
	}
}

func TestLongPollWaitsForMinBytesAcrossPartitions(t *testing.T) {
	c := sim.New(t, sim.Config{})
	ps := c.CreateTopic("orders", 2).Partitions
	poll := c.Broker().Dial().Start(longPoll(time.Minute, 2500, ps[0].At(0), ps[1].At(0)))
	for _, p := range []*sim.Partition{ps[0], ps[1], ps[0]} {
		c.RunFor(time.Second)
		want(t, "answered below the minimum", poll.Done, false)
		fill(c, p, 1, 1000)
	}
	answer := c.Await(poll)
	wantAbout(t, "the long poll", poll.Took, 3*time.Second)
	want(t, "its records", len(ps[0].At(0).In(answer).Records)+len(ps[1].At(0).In(answer).Records), 3)
}

func TestLongPollEndsAtMaxWaitWithWhatThereIs(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders")
	for records := range 2 {
		poll := c.Broker().Dial().Start(longPoll(5*time.Second, 1<<20, p.At(0)))
		want(t, "its records", len(p.At(0).In(c.Await(poll)).Records), records)
		wantAbout(t, "the long poll", poll.Took, 5*time.Second)
		fill(c, p, 1, 10)
	}
}

func TestLongPollEndsWhenItsTopicIsDeleted(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders")
	poll := c.Broker().Dial().Start(longPoll(time.Minute, 1, p.At(0)))
	c.RunFor(time.Second)
	p.Topic().Delete()
	want(t, "the error is retriable", kerr.IsRetriable(p.At(0).In(c.Await(poll)).Err), true)
	wantAbout(t, "the long poll", poll.Took, time.Second)
}

func TestFirstBatchGoesWholeAndTheRestKeepToTheLimits(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: sim.Settings{"fetch.max.bytes": "8000"}})
	ps := c.CreateTopic("orders", 2).Partitions
	for _, p := range ps {
		fill(c, p, 10, 1000) // Batches of 1,070 bytes.
	}
	for _, limits := range []struct{ request, partition, records int32 }{
		{1, 1 << 20, 1}, {1 << 20, 1, 1}, {1 << 20, 2140, 4}, {1 << 20, 2139, 2}, {3210, 2140, 3}, {1 << 20, 1 << 20, 7},
	} {
		first, second := sim.Position{Partition: ps[0], MaxBytes: limits.partition}, sim.Position{Partition: ps[1], MaxBytes: limits.partition}
		req := sim.FetchRequest(first, second)
		req.MaxBytes = limits.request
		answer := c.Broker().Ask(req)
		if got := len(first.In(answer).Records) + len(second.In(answer).Records); got != int(limits.records) || len(first.In(answer).Records) == 0 {
			t.Errorf("with the limits %+v, got %d records", limits, got)
		}
	}
}

func TestColdReadsDoNotHoldUpProduces(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1})
	b, p := c.Broker(), c.CreatePartition("orders", tinySegments)
	fill(c, p, 20, 1500)
	endings[0].restart(b)
	stall := b.Inject(simio.Fault{Ops: simio.Read, Stall: true})
	var readers []*sim.Consumer
	for range 20 {
		readers = append(readers, c.NewConsumer(sim.ConsumerConfig{}, p))
	}
	c.RunFor(time.Second)
	want(t, "reads are stalled", stall.Hits() > 0, true)
	fill(c, p, 20, 1500)
	stall.Lift()
	for _, reader := range readers {
		reader.CatchUp()
	}
}

func TestFewDescriptorsServeManyPartitions(t *testing.T) {
	const maxFiles = 128
	c := sim.New(t, sim.Config{MaxFiles: maxFiles})
	partitions, producer := c.CreateTopic("orders", 300).Partitions, c.NewProducer()
	consumer := c.NewConsumer(sim.ConsumerConfig{Session: true}, partitions...)
	for range 2 {
		for _, p := range partitions {
			producer.Send(p, c.Value(10))
		}
	}
	c.RunUntil("all to be written and read", func() bool {
		want(t, "the descriptors are within the limit", c.Broker().OpenFiles() <= maxFiles, true)
		return producer.Pending() == 0 && consumer.Read == 600
	})
}
