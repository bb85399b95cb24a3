package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// produceVersion is the oldest that allows zstd.
	produceVersion = 7
	// writeBytes of requests are worth a write, even if more are ready.
	writeBytes       = 64 << 10
	answerBufferSize = 4 << 10
)

// A leanProducer pipelines Produce requests to the leaders of its partitions.
// It never retries: any error fails the run.
type leanProducer struct {
	batchWriter
	links   map[string]*link // By address.
	batches int              // The most in a request.
	acks    int16
}

// A link is a connection and its window. Each request in flight holds one slice
// of spans, which goes round from free to unanswered and back.
type link struct {
	*leanConn
	free, unanswered chan []span
	acked            tally
}

func newLeanProducer(ctx context.Context, r *run, index int) (producer, error) {
	f, err := newFeed(ctx, r, index, r.cfg.Linger)
	if err != nil {
		return nil, err
	}
	f.groupByLeader()
	p := &leanProducer{
		batchWriter: batchWriter{feed: f, producerID: -1, epoch: -1},
		links:       make(map[string]*link), batches: f.requestBatches(),
		acks: map[Acks]int16{AcksAll: -1, AcksLeader: 1, AcksNone: 0}[r.cfg.Acks],
	}
	if p.compressor, err = kgo.DefaultCompressor(r.cfg.Compression.codec()); err != nil {
		return nil, err
	}
	for _, id := range f.streams {
		if err := p.connect(ctx, r.leaders[r.data.partitionOf(id.stream())]); err != nil {
			return nil, err
		}
	}
	if r.cfg.idempotent() {
		err = r.admin.retry(ctx, p.initProducerID)
	}
	return p, err
}

// groupByLeader makes neighbours of the streams that can share a request.
func (f *feed) groupByLeader() {
	leader := func(id recordID) string { return f.leaders[f.data.partitionOf(id.stream())] }
	slices.SortStableFunc(f.streams, func(a, b recordID) int { return cmp.Compare(leader(a), leader(b)) })
}

func (p *leanProducer) connect(ctx context.Context, addr string) error {
	if p.links[addr] != nil {
		return nil
	}
	conn, err := dialLean(ctx, p.run, addr, answerBufferSize)
	if err != nil {
		return err
	}
	l := &link{leanConn: conn, free: make(chan []span, p.cfg.InFlight), unanswered: make(chan []span, p.cfg.InFlight)}
	for range p.cfg.InFlight {
		l.free <- nil
	}
	p.links[addr] = l
	return nil
}

func (p *leanProducer) initProducerID(ctx context.Context) error {
	l := p.nextLink()
	deadline, _ := ctx.Deadline()
	if err := l.SetDeadline(deadline); err != nil {
		return err
	}
	if err := l.send(kmsg.NewPtrInitProducerIDRequest()); err != nil {
		return err
	}
	var resp kmsg.InitProducerIDResponse
	l.beginResponse()
	if err := resp.ReadFrom(l.bytes(l.left)); l.err != nil || err != nil {
		return fmt.Errorf("getting a producer id: %w", cmp.Or(l.err, err))
	}
	p.producerID, p.epoch = resp.ProducerID, resp.ProducerEpoch
	return cmp.Or(kerr.ErrorForCode(resp.ErrorCode), l.SetDeadline(time.Time{}))
}

func (p *leanProducer) nextLink() *link { return p.links[p.leaders[p.partition()]] }

func (p *leanProducer) produce(ctx context.Context) error {
	var readers sync.WaitGroup
	for _, l := range p.links {
		readers.Go(func() {
			if err := p.readAnswers(l); err != nil {
				p.fail(fmt.Errorf("producer %d: %w", p.producer, err))
			}
		})
	}
	err := p.writeRequests(ctx)
	if err != nil {
		// Failing closes the connections, which the readers may be waiting on.
		p.fail(fmt.Errorf("producer %d: %w", p.producer, err))
	}
	for _, l := range p.links {
		close(l.unanswered)
	}
	readers.Wait()
	return err
}

func (p *leanProducer) writeRequests(ctx context.Context) error {
	for p.more() {
		if err := p.await(); err != nil {
			return err
		}
		l := p.nextLink()
		var spans []span
		select {
		case spans = <-l.free:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.readClock()
		l.unanswered <- p.appendRequest(l, spans[:0])
		// Requests share a write only if the next one can follow at once.
		if p.more() && p.ready() && p.nextLink() == l && len(l.free) > 0 && len(l.out) < writeBytes && p.acks != 0 {
			continue
		}
		if err := l.flush(); err != nil {
			return err
		}
	}
	return nil
}

// appendRequest adds a request with the batches that are ready for l.
func (p *leanProducer) appendRequest(l *link, spans []span) []span {
	for len(spans) < p.batches && p.ready() && (len(p.links) == 1 || p.nextLink() == l) {
		spans = append(spans, p.take(math.MaxInt))
	}
	request := l.beginRequest(kmsg.Produce, produceVersion)
	l.out = kbin.AppendNullableString(l.out, nil) // Transactional id.
	l.out = kbin.AppendInt16(l.out, p.acks)
	l.out = kbin.AppendInt32(l.out, int32(p.cfg.Timeout.Milliseconds()))
	l.out = kbin.AppendArrayLen(l.out, 1)
	l.out = kbin.AppendString(l.out, p.cfg.Topic)
	l.out = kbin.AppendArrayLen(l.out, len(spans))
	for _, s := range spans {
		l.out = kbin.AppendInt32(l.out, p.data.partitionOf(s.first.stream()))
		batch := l.beginLength()
		l.out = p.appendBatch(l.out, s)
		l.endLength(batch)
	}
	l.endLength(request)
	return spans
}

func (p *leanProducer) readAnswers(l *link) error {
	for spans := range l.unanswered {
		if p.acks == 0 {
			l.arrived = p.elapsed()
		} else if err := l.readAnswer(len(spans)); err != nil {
			return err
		}
		for _, s := range spans {
			p.acknowledge(&l.acked, s, l.arrived)
		}
		l.free <- spans
	}
	return nil
}

// readAnswer reads a response that must accept so many batches.
func (l *link) readAnswer(batches int) error {
	l.beginResponse()
	err := l.eachPartition(func(partition int32) error {
		batches--
		if code := l.int16(); code != 0 {
			return fmt.Errorf("partition %d: %w", partition, kerr.ErrorForCode(code))
		}
		l.bytes(3 * 8) // Base offset, append time and log start.
		return nil
	})
	if err != nil {
		return err
	}
	if batches != 0 {
		return fmt.Errorf("%w: it does not answer for each batch once", errMalformed)
	}
	l.int32() // Throttle time.
	return l.endResponse()
}
