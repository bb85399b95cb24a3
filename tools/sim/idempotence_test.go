package sim_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func from(producer int64, epoch int16, sequence int32, values ...string) sim.Batch {
	return sim.Batch{Values: values, From: &sim.Origin{Producer: producer, Epoch: epoch, Sequence: sequence}}
}

func wantStored(t *testing.T, p *sim.Partition, b sim.Batch, at int64) {
	t.Helper()
	offset, err := p.TryProduce(sim.AcksAll, b)
	wantErr(t, "the produce", err, nil)
	want(t, "its offset", offset, at)
}

// wantRefused also checks, through the history, that the answer carries offset -1.
func wantRefused(t *testing.T, p *sim.Partition, b sim.Batch, why error) {
	t.Helper()
	_, err := p.TryProduce(sim.AcksAll, b)
	wantErr(t, "the produce", err, why)
}

func TestRetryGetsTheFirstOffset(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: checkEverySecond})
	p, id := c.CreatePartition("orders", sim.Settings{"retention.ms": "60000"}), c.NewProducerID()
	values := c.Values(6, 10)
	for i, value := range values {
		wantStored(t, p, from(id, 0, int32(i), value), int64(i))
	}
	retry := func() {
		t.Helper()
		wantRefused(t, p, from(id, 0, 0, values[0]), kerr.OutOfOrderSequenceNumber)
		for i := 1; i < len(values); i++ {
			wantStored(t, p, from(id, 0, int32(i), values[i]), int64(i))
		}
		want(t, "the end", p.End(), 6)
	}
	retryThroughRestarts := func() {
		t.Helper()
		retry()
		for i := range endings {
			endings[len(endings)-1-i].restart(c.Broker())
			retry()
		}
	}
	retryThroughRestarts()
	c.RunFor(2 * time.Minute)
	want(t, "the start after retention", p.Start(), 6)
	retryThroughRestarts()
	wantStored(t, p, from(id, 0, 6, "next"), 6)
}

func TestRetryIsAnsweredOnlyOnceTheFirstIsDurable(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p, id := c.Broker(), c.CreatePartition("orders"), c.NewProducerID()
	wantStored(t, p, from(id, 0, 0, "a"), 0)
	stall := b.Inject(simio.Fault{Ops: simio.Sync, Stall: true})
	req, first := p.ProduceRequest(sim.AcksAll, p.Encode(from(id, 0, 1, "b"))), b.Dial()
	first.Start(req)
	c.RunFor(time.Second)
	first.Close()

	retry := b.Dial().Start(req)
	want(t, "answered while the sync stalls", c.Within(5*time.Second, func() bool { return retry.Done }), false)
	stall.Lift()
	offset, _ := p.Outcome(c.Await(retry), "b")
	want(t, "the retry's offset", offset, 1)
	p.WantOnEveryReplica("a", "b")
}

func TestNeverWrittenPartitionAcceptsOnlySequenceZero(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, id := c.CreatePartition("orders"), c.NewProducerID()
	wantRefused(t, p, from(id, 0, 1, "b"), kerr.OutOfOrderSequenceNumber)
	wantStored(t, p, from(id, 0, 0, "a"), 0)
	wantStored(t, p, from(id, 0, 1, "b"), 1)
}

func TestRefusedFirstBatchIsNotOvertaken(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, id := c.CreatePartition("orders"), c.NewProducerID()
	c.RunFor(time.Second)
	c.Broker().LeaveFree(0)
	wantRefused(t, p, from(id, 0, 0, "a"), kerr.KafkaStorageError)
	c.Broker().SetCapacity(1 << 30)

	p.Produce(sim.AcksAll, "other")                                // The partition is no longer one that was never written.
	wantRefused(t, p, from(id, 0, 1, "b"), kerr.KafkaStorageError) // Some clients would start a new epoch over a gap.
	wantStored(t, p, from(id, 0, 0, "a"), 1)
	wantStored(t, p, from(id, 0, 1, "b"), 2)
}

func TestBatchesPipelinedToANewTopicKeepTheirOrder(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		producer := c.NewProducer()
		p, values := c.CreatePartition("orders"), c.Values(10, 100)
		for _, value := range values {
			producer.Codec = sim.Codec(c.Rand().IntN(3))
			producer.Send(p, value)
		}
		producer.Flush()
		want(t, "retries", producer.Retries, 0)
		p.WantOnEveryReplica(values...)
	})
}

func TestSequencesAndEpochsAreChecked(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, id, other := c.CreatePartition("orders"), c.NewProducerID(), c.NewProducerID()
	wantStored(t, p, from(id, 0, 0, "a", "b"), 0)
	wantRefused(t, p, from(id, 0, 3, "gap"), kerr.OutOfOrderSequenceNumber)
	wantRefused(t, p, from(id, 0, 1, "overlap"), kerr.OutOfOrderSequenceNumber)
	wantRefused(t, p, from(id, 1, 2, "new epoch, old sequence"), kerr.OutOfOrderSequenceNumber)
	wantStored(t, p, from(id, 1, 0, "c"), 2)
	cutAndRestart(c.Broker())
	wantRefused(t, p, from(id, 0, 2, "fenced"), kerr.InvalidProducerEpoch)

	wantStored(t, p, from(other, 0, math.MaxInt32, "d", "e"), 3)
	wantStored(t, p, from(other, 0, 1, "f"), 5)
	p.WantOnEveryReplica("a", "b", "c", "d", "e", "f")
}

func TestProducerIDsAreNeverGivenOutTwice(t *testing.T) {
	c := sim.New(t, sim.Config{})
	last := c.NewProducerID()
	for _, ending := range endings {
		ending.restart(c.Broker())
		next := c.NewProducerID()
		want(t, "the id is new", next > last, true)
		last = next
	}
}
