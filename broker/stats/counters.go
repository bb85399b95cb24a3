package stats

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/netio/tally"
)

// Traffic is what producers have appended and consumers have been sent. Bytes are those of
// batches as they are stored. Replication is not counted, nor a retry that the log has already.
type Traffic struct {
	RecordsIn, BytesIn uint64
	// RecordsOut counts offsets, and so also markers and the gaps that compaction has left.
	RecordsOut, BytesOut uint64
}

// Add counts all that other has.
func (t *Traffic) Add(other Traffic) {
	t.RecordsIn, t.BytesIn = t.RecordsIn+other.RecordsIn, t.BytesIn+other.BytesIn
	t.RecordsOut, t.BytesOut = t.RecordsOut+other.RecordsOut, t.BytesOut+other.BytesOut
}

// Since returns what t has counted since it was equal to earlier.
func (t *Traffic) Since(earlier Traffic) Traffic {
	return Traffic{
		t.RecordsIn - earlier.RecordsIn, t.BytesIn - earlier.BytesIn,
		t.RecordsOut - earlier.RecordsOut, t.BytesOut - earlier.BytesOut,
	}
}

// ProduceLatency times the Produce requests that had a batch acknowledged. The stages are
// those of a request's slowest batch, and add up to Total.
type ProduceLatency struct {
	Total       tally.Latency // From the request's last byte to the answer's.
	Queue       tally.Latency // Until the batch's commit begins.
	Sync        tally.Latency // Until it is on this node's disk.
	Replication tally.Latency // Until it is on the in-sync followers'. Only for acks=all.
	Send        tally.Latency // Until the kernel has taken the answer.
}

func (p *ProduceLatency) add(other *ProduceLatency) {
	p.Total.Add(&other.Total)
	p.Queue.Add(&other.Queue)
	p.Sync.Add(&other.Sync)
	p.Replication.Add(&other.Replication)
	p.Send.Add(&other.Send)
}

// A Failure is a kind of request, and the first error code in its answer.
type Failure struct {
	API  kmsg.Key
	Code int16
}

// Throttling is how many requests have waited for a quota, and for how long in all.
type Throttling struct {
	Requests uint64
	Waited   time.Duration
}

// Counters only rise. A shard has one set, and a Snapshot their sum.
type Counters struct {
	Traffic  Traffic
	Produce  ProduceLatency
	Requests [kmsg.MaxKey + 1]uint64 // By kmsg.Key.
	// The requests whose keys are not Kafka's.
	MirrorAppends, MirrorRewinds uint64
	Failures                     map[Failure]uint64

	ThrottledProduces, ThrottledFetches, ThrottledOthers Throttling

	// Replicas that have left and joined the ISRs of partitions that this node leads.
	ISRShrinks, ISRExpansions uint64

	ConnectionsOpened, ConnectionsRefused uint64
	LoginsFailed, Denials                 uint64
}

// Count counts a request.
func (c *Counters) Count(api kmsg.Key) {
	switch api {
	case mirrorwire.AppendKey:
		c.MirrorAppends++
	case mirrorwire.RewindKey:
		c.MirrorRewinds++
	default:
		c.Requests[api]++
	}
}

// Fail counts an answer that carries an error.
func (c *Counters) Fail(api kmsg.Key, code int16) { c.addFailures(Failure{api, code}, 1) }

func (c *Counters) addFailures(f Failure, n uint64) {
	if c.Failures == nil {
		c.Failures = map[Failure]uint64{}
	}
	c.Failures[f] += n
}

// Add counts all that other has, and shares no memory with it.
func (c *Counters) Add(other *Counters) {
	c.Traffic.Add(other.Traffic)
	c.Produce.add(&other.Produce)
	for key, n := range other.Requests[:] {
		c.Requests[key] += n
	}
	c.MirrorAppends += other.MirrorAppends
	c.MirrorRewinds += other.MirrorRewinds
	for f, n := range other.Failures {
		c.addFailures(f, n)
	}
	c.ThrottledProduces.add(other.ThrottledProduces)
	c.ThrottledFetches.add(other.ThrottledFetches)
	c.ThrottledOthers.add(other.ThrottledOthers)
	c.ISRShrinks += other.ISRShrinks
	c.ISRExpansions += other.ISRExpansions
	c.ConnectionsOpened += other.ConnectionsOpened
	c.ConnectionsRefused += other.ConnectionsRefused
	c.LoginsFailed += other.LoginsFailed
	c.Denials += other.Denials
}

func (t *Throttling) add(other Throttling) {
	t.Requests, t.Waited = t.Requests+other.Requests, t.Waited+other.Waited
}
