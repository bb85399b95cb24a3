package member

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// What the producer may hold before it makes the tasks wait.
const (
	maxUnsentRecords = 16 << 10
	maxUnsentBytes   = 8 << 20
)

// A transaction names what a producer has open.
type transaction struct {
	id       string // Empty at least once.
	producer int64
	epoch    int16
}

// A producer writes outputs and changelogs. After any failure it is replaced, not repaired:
// its successor has the same transactional id, so it settles what was left open, and fences what is still under way.
type producer struct {
	client  *kgo.Client
	txn     transaction
	timeout time.Duration

	// ctx is nil until a record is produced. It ends when the broker would time the transaction out.
	ctx    context.Context
	cancel context.CancelFunc

	failure atomic.Pointer[error] // The first.
	promise func(*kgo.Record, error)
}

func newProducer(ctx context.Context, cfg *Config, topics *layout, txnID string) (*producer, error) {
	opts := []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchMaxBytesFn(topics.maxBatchBytes),
		kgo.MaxBufferedBytes(max(maxUnsentBytes, topics.largestBatch())),
		kgo.StopProducerOnDataLossDetected(),
	}
	if txnID != "" {
		opts = append(opts, kgo.TransactionalID(txnID), kgo.TransactionTimeout(cfg.SessionTimeout))
	}
	client, err := newClient(cfg, opts...)
	if err != nil {
		return nil, err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			return nil, failed("starting the producer (keep Config.SessionTimeout within the broker's transaction.max.timeout.ms)", err)
		}
		return nil, failed("starting the producer", err)
	}
	p := &producer{client: client, txn: transaction{id: txnID}, timeout: cfg.SessionTimeout}
	p.promise = p.produced
	return p, nil
}

func (p *producer) transactional() bool { return p.txn.id != "" }

// open reports whether anything was produced since the last end.
func (p *producer) open() bool { return p.ctx != nil }

func (p *producer) begin() {
	p.ctx, p.cancel = context.WithTimeout(context.Background(), p.timeout)
	if !p.transactional() {
		return
	}
	err := p.client.BeginTransaction()
	if err == nil {
		// Offsets are sent under this epoch. Should the client take another meanwhile, which aborts, they are refused.
		p.txn.producer, p.txn.epoch, err = p.client.ProducerID(p.ctx)
	}
	if err != nil {
		p.fail(failed("beginning a transaction", err))
	}
}

// produce takes the record. It waits while the buffer is full; a failure shows in err and flush.
func (p *producer) produce(r *kgo.Record) {
	if !p.open() {
		p.begin()
	}
	p.client.Produce(p.ctx, r, p.promise)
}

func (p *producer) produced(r *kgo.Record, err error) {
	if err != nil && p.err() == nil {
		p.fail(failed(fmt.Sprintf("writing to %s-%d", r.Topic, r.Partition), err))
	}
}

func (p *producer) fail(err error) { p.failure.CompareAndSwap(nil, &err) }

func (p *producer) err() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// flush succeeds once every record so far is acknowledged.
func (p *producer) flush() error {
	if p.open() && p.err() == nil {
		if err := p.client.Flush(p.ctx); err != nil {
			p.fail(failed("writing within Config.SessionTimeout", err))
		}
	}
	return p.err()
}

// end commits what was flushed. If it fails, the outcome is unknown.
func (p *producer) end(ctx context.Context) error {
	if !p.open() {
		return nil
	}
	if p.transactional() {
		if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return failed("committing a transaction", err)
		}
	}
	p.cancel()
	p.ctx = nil
	return nil
}

func (p *producer) close() {
	if p.open() {
		p.cancel()
	}
	p.client.Close()
}
