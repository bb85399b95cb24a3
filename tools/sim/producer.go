package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// window is the requests that an idempotent producer may have in flight.
	window = 5
	// backoff is a client's pause before it connects again.
	backoff = 20 * time.Millisecond
	// requestTimeout is how long a cluster's clients wait for an answer.
	requestTimeout = 2 * time.Second
)

// A Producer is an idempotent client that works in the background. It pipelines,
// puts several partitions in a request, and retries through any fault until every
// batch is acknowledged. An error that no retry could cure fails the test.
type Producer struct {
	Codec Codec
	// Retries counts the times that it had to start over on a new connection.
	Retries int
	// LongestWait is the longest time from a Send to its acknowledgement.
	LongestWait time.Duration

	cluster   *Cluster
	id        int64
	sequences map[*Partition]int32
	pending   []*pendingBatch // Unacknowledged, in the order given.

	leaders  map[*Partition]*Broker // As it last heard.
	failures int                    // In a row.
	lastErr  error
	broker   *Broker
	conn     *Conn
	inFlight int
	resting  bool
}

type pendingBatch struct {
	partition *Partition
	values    []string
	raw       []byte
	queued    time.Duration
	sent      bool // On the current connection.
	stale     bool // It went to a leader that had a successor.
}

// NewProducerID asks the cluster for an id that it has never given out.
func (c *Cluster) NewProducerID() int64 {
	c.t.Helper()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.Version = 4
	answer := c.Contact().Ask(req).(*kmsg.InitProducerIDResponse)
	c.check(kerr.ErrorForCode(answer.ErrorCode))
	if slices.Contains(c.producerIDs, answer.ProducerID) {
		c.failf("producer id %d was given out twice", answer.ProducerID)
	}
	c.producerIDs = append(c.producerIDs, answer.ProducerID)
	return answer.ProducerID
}

// NewProducer returns a Producer with an id of its own.
func (c *Cluster) NewProducer() *Producer {
	c.t.Helper()
	return &Producer{cluster: c, id: c.NewProducerID(), sequences: map[*Partition]int32{}, leaders: map[*Partition]*Broker{}}
}

// Send queues the values as one batch.
func (pr *Producer) Send(p *Partition, values ...string) {
	raw := p.Encode(Batch{Values: values, Codec: pr.Codec, From: &Origin{Producer: pr.id, Sequence: pr.sequences[p]}})
	pr.sequences[p] += int32(len(values))
	pr.pending = append(pr.pending, &pendingBatch{partition: p, values: values, raw: raw, queued: pr.cluster.Elapsed()})
	pr.cluster.After(0, pr.pump) // Later, so that batches sent together share requests.
}

// Pending is the number of batches that await an acknowledgement.
func (pr *Producer) Pending() int { return len(pr.pending) }

// Flush waits until every batch is acknowledged.
func (pr *Producer) Flush() {
	pr.cluster.t.Helper()
	if !pr.cluster.Within(Patience, func() bool { return len(pr.pending) == 0 }) {
		pr.cluster.failf("gave up waiting for %s to acknowledge a batch of producer %d: %v", pr.pending[0].partition, pr.id, pr.lastErr)
	}
}

func (pr *Producer) leaderOf(p *Partition) *Broker {
	if pr.leaders[p] == nil {
		pr.leaders[p], _ = p.hearsay()
	}
	return pr.leaders[p]
}

// pump sends what it can. It talks to one leader at a time: that of its oldest batch.
func (pr *Producer) pump() {
	pr.pending = slices.DeleteFunc(pr.pending, func(b *pendingBatch) bool { return b.partition.state != live })
	if pr.resting || len(pr.pending) == 0 {
		return
	}
	if leader := pr.leaderOf(pr.pending[0].partition); pr.inFlight == 0 && (pr.conn == nil || pr.conn.closed || leader != pr.broker) {
		pr.hangUp()
		pr.broker, pr.conn = leader, leader.Dial()
	}
	for pr.inFlight < window && pr.sendRequest() {
		pr.inFlight++
	}
}

// sendRequest sends the first unsent batch of each partition, if there is any.
func (pr *Producer) sendRequest() bool {
	var batches []*pendingBatch
	for _, b := range pr.pending {
		samePartition := func(other *pendingBatch) bool { return other.partition == b.partition }
		if !b.sent && pr.leaderOf(b.partition) == pr.broker && !slices.ContainsFunc(batches, samePartition) {
			b.sent, b.stale, batches = true, b.partition.deposed(pr.broker), append(batches, b)
		}
	}
	if len(batches) == 0 {
		return false
	}
	slices.SortFunc(batches, func(a, b *pendingBatch) int { return slices.Compare(a.partition.topic.ID[:], b.partition.topic.ID[:]) })
	req, conn := batches[0].partition.ProduceRequest(AcksAll, batches[0].raw), pr.conn
	for _, b := range batches[1:] {
		b.partition.addTo(req, b.raw)
	}
	conn.startWithin(requestTimeout, req, func(call *Call) {
		if conn == pr.conn {
			pr.answered(call, batches)
		}
	})
	return true
}

func (pr *Producer) answered(call *Call, batches []*pendingBatch) {
	pr.inFlight--
	if call.Answer == nil {
		pr.lastErr = ErrNoAnswer
		pr.startOver()
		return
	}
	failed := false
	for _, b := range batches {
		switch _, err := b.partition.Outcome(call.Answer, b.values...); {
		case err == nil:
			pr.pending = slices.DeleteFunc(pr.pending, func(other *pendingBatch) bool { return other == b })
			pr.failures, pr.LongestWait = 0, max(pr.LongestWait, pr.cluster.Elapsed()-b.queued)
		case kerr.IsRetriable(err) || b.partition.state != live || b.stale && outOfSequence(err):
			failed, pr.lastErr = true, err
		default:
			// Every earlier batch is acknowledged, so not even a sequence error is excusable.
			pr.cluster.failf("%s refused a good batch from producer %d: %v\n%s", b.partition, pr.id, err, messagesOf(call.Answer))
		}
	}
	if failed {
		pr.startOver()
	}
	pr.pump()
}

// outOfSequence reports whether err may come from a replica that lacks earlier batches.
func outOfSequence(err error) bool {
	return isAny(err, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID)
}

// backoffAfter grows in a cluster, where a failover would otherwise cost a hundred tries.
func (c *Cluster) backoffAfter(failures int) time.Duration {
	if !c.replicated() {
		return backoff
	}
	return backoff * time.Duration(min(failures, 8))
}

func (pr *Producer) startOver() {
	pr.hangUp()
	pr.Retries++
	pr.resting = true
	pr.failures++
	pr.cluster.After(pr.cluster.backoffAfter(pr.failures), func() {
		clear(pr.leaders)
		pr.resting = false
		pr.pump()
	})
}

func (pr *Producer) hangUp() {
	for _, b := range pr.pending {
		b.sent = false
	}
	if conn := pr.conn; conn != nil {
		pr.conn, pr.inFlight = nil, 0
		conn.Close()
	}
}

func messagesOf(answer kmsg.Response) (messages []string) {
	for _, topic := range answer.(*kmsg.ProduceResponse).Topics {
		for _, p := range topic.Partitions {
			if p.ErrorMessage != nil {
				messages = append(messages, *p.ErrorMessage)
			}
		}
	}
	return messages
}
