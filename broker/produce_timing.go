package broker

import (
	"time"

	"millrace/broker/stats"
)

// An answerTiming is what is left to time of a Produce once its answer is written.
type answerTiming struct{ arrived, acknowledged time.Duration }

// timeStages counts the stages of the request's slowest batch, up to its acknowledgement.
// It reports false if none was acknowledged.
func (p *produce) timeStages() (answerTiming, bool) {
	var slowest *producePart
	for i := range p.parts {
		if part := &p.parts[i]; part.Fault == nil && (slowest == nil || part.Times.Acknowledged > slowest.Times.Acknowledged) {
			slowest = part
		}
	}
	if slowest == nil {
		return answerTiming{}, false
	}
	// Each time is the start of a turn, and another shard's may have begun before this one's.
	staged := max(slowest.Times.Staged, p.arrived)
	durable := max(slowest.Times.Durable, staged)
	acknowledged := max(slowest.Times.Acknowledged, durable)

	latency := &p.conn.shard.counters.Produce
	latency.Queue.Observe(staged - p.arrived)
	latency.Sync.Observe(durable - staged)
	if slowest.AcksAll {
		latency.Replication.Observe(acknowledged - durable)
	}
	return answerTiming{p.arrived, acknowledged}, true
}

func (t answerTiming) end(latency *stats.ProduceLatency, now time.Duration) {
	now = max(now, t.acknowledged)
	latency.Send.Observe(now - t.acknowledged)
	latency.Total.Observe(now - t.arrived)
}

// count is called once for each request, as it is answered.
func (p *produce) count() {
	c, counters := p.conn, &p.conn.shard.counters
	for i := range p.req.Partitions {
		if code := p.req.Partitions[i].ErrorCode; code != 0 {
			counters.Fail(p.header.Key, code)
			break
		}
	}
	switch timing, ok := p.timeStages(); {
	case !ok:
	case p.req.Acks == 0:
		timing.end(&counters.Produce, timing.acknowledged)
	default:
		c.out.timings = append(c.out.timings, timing)
	}
}
