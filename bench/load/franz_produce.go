package load

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// parcelRecords is the most records that share one reading of the clock.
	parcelRecords = 64
	// franzWindowBytes bounds the unacknowledged values of all producers together.
	franzWindowBytes = 64 << 20
	// franzMinBatchBytes is the least batch limit that franz-go accepts.
	franzMinBatchBytes = 512
)

// A franzProducer is one stock franz-go client.
type franzProducer struct {
	*feed
	client *kgo.Client
	window int           // The most unacknowledged records.
	freed  chan struct{} // Signalled when a parcel comes back.
	acked  tally         // franz-go calls promises one at a time.

	mu          sync.Mutex
	outstanding int
	idle        []*parcel // A stack, so that the one still in cache is used next.
}

// A parcel is the reusable memory of a span that franz-go holds.
type parcel struct {
	producer *franzProducer
	promise  func(*kgo.Record, error) // answered, bound once.
	records  []kgo.Record
	span     span
	answers  int
	failed   bool
}

func newFranzProducer(ctx context.Context, r *run, index int) (producer, error) {
	f, err := newFeed(ctx, r, index, 0) // The client does the lingering.
	if err != nil {
		return nil, err
	}
	p := &franzProducer{feed: f, freed: make(chan struct{}, 1)}
	p.window = min(r.cfg.InFlight*f.requestBatches()*r.batchRecords,
		max(r.batchRecords, franzWindowBytes/r.cfg.Connections/r.cfg.RecordSize))
	if p.client, err = connectFranz(ctx, &r.cfg, p.options()); err != nil {
		return nil, err
	}
	if r.cfg.idempotent() {
		ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
		defer cancel()
		_, _, err = p.client.ProducerID(ctx)
	}
	return p, err
}

// connectFranz returns a client that has reached a broker and closes with ctx.
func connectFranz(ctx context.Context, cfg *Config, options []kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(clientOptions(cfg, options...)...)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, client.Close)
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	return client, client.Ping(ctx)
}

func (p *franzProducer) options() []kgo.Opt {
	cfg := &p.cfg
	// franz-go counts a length prefix too, and refuses a record above the limit.
	batchBytes := max(franzMinBatchBytes, max(cfg.BatchBytes, batchSize(1, cfg.RecordSize))+8)
	acks := map[Acks]kgo.Acks{AcksAll: kgo.AllISRAcks(), AcksLeader: kgo.LeaderAck(), AcksNone: kgo.NoAck()}
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(cfg.Topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(acks[cfg.Acks]),
		kgo.ProducerLinger(cfg.Linger),
		kgo.ProducerBatchCompression(cfg.Compression.codec()),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.BrokerMaxWriteBytes(int32(max(cfg.RequestBytes, batchBytes) + 1024)), // With room for headers.
		kgo.ProduceRequestTimeout(cfg.Timeout),
		kgo.MaxBufferedRecords(p.window + parcelRecords), // Our window fills first.
		kgo.StopProducerOnDataLossDetected(),
	}
	if !cfg.idempotent() {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(cfg.InFlight))
	}
	return options
}

func (p *franzProducer) produce(ctx context.Context) error {
	for p.more() {
		if err := p.await(); err != nil {
			return err
		}
		room, err := p.awaitRoom(ctx, 1)
		if err != nil {
			return err
		}
		p.readClock()
		p.send(p.take(min(room, parcelRecords)))
	}
	_, err := p.awaitRoom(ctx, p.window)
	return err
}

// awaitRoom waits until the window has room for want records, and returns its room.
func (p *franzProducer) awaitRoom(ctx context.Context, want int) (int, error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		room := p.window - p.outstanding
		p.mu.Unlock()
		if room >= want {
			return room, nil
		}
		select {
		case <-p.freed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

func (p *franzProducer) send(s span) {
	pc := p.parcelFor(s)
	partition := p.data.partitionOf(s.first.stream())
	timestamp := p.start.Add(s.taken).Truncate(time.Millisecond) // Or franz-go reads the clock for each.
	for i := range s.count {
		r := &pc.records[i]
		p.values.fill(r.Value, s.first+recordID(i), p.due(s, i))
		r.Partition, r.Timestamp = partition, timestamp
		p.client.Produce(context.Background(), r, pc.promise)
	}
}

func (p *franzProducer) parcelFor(s span) *parcel {
	var pc *parcel
	p.mu.Lock()
	p.outstanding += s.count
	if last := len(p.idle) - 1; last >= 0 {
		pc, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if pc == nil {
		pc = &parcel{producer: p}
		pc.promise = pc.answered
	}
	if len(pc.records) < s.count {
		size := p.cfg.RecordSize
		pc.records = make([]kgo.Record, max(s.count, min(2*len(pc.records), parcelRecords)))
		values := make([]byte, len(pc.records)*size)
		for i := range pc.records {
			pc.records[i].Value = values[i*size:][:size]
		}
	}
	pc.span, pc.answers = s, 0
	return pc
}

// answered times a whole span by its last record, which can only overstate.
func (pc *parcel) answered(r *kgo.Record, err error) {
	p := pc.producer
	if err != nil && !pc.failed {
		pc.failed = true
		p.fail(fmt.Errorf("producer %d: partition %d: %w", p.producer, r.Partition, err))
	}
	if pc.answers++; pc.answers < pc.span.count || pc.failed {
		return
	}
	p.acknowledge(&p.acked, pc.span, p.elapsed())
	p.mu.Lock()
	p.outstanding -= pc.span.count
	p.idle = append(p.idle, pc)
	p.mu.Unlock()
	select {
	case p.freed <- struct{}{}:
	default:
	}
}
