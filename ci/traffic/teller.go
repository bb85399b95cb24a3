package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/history"
	"millrace/ci/node"
)

// Teller.java has the same numbers.
const (
	ordersPerTransaction = 8
	// transactionTimeout is shorter than some faults.
	transactionTimeout = 5 * time.Second
	// One in abortOdds transactions is aborted, and one in desertOdds is left open.
	abortOdds, desertOdds = 5, 200
)

var errDeserted = errors.New("deserted")

// A teller is one application through all of its starts. As Kafka asks of it, it starts
// again after any error, from the group's offsets.
type teller struct {
	*Books
	id   int32
	name string
	// desk is part of the transactional id. A teller that moves to another leaves its
	// open transaction to the timeout; one that stays fences it.
	desk    atomic.Int32
	commits atomic.Int64
	begun   int32
	errors  map[string]int // Under the books' lock.
}

func (t *teller) transactionalID() string {
	return t.named(fmt.Sprintf("teller-%d-%d", t.id, t.desk.Load()))
}

func (t *teller) conclude(id history.TransactionID, outcome history.Outcome) {
	t.Conclude(id, outcome)
	if outcome == history.Committed {
		t.commits.Add(1)
	}
}

func (t *teller) countError(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.errors[kind]++
}

func (t *teller) franz(opts ...kgo.Opt) func(context.Context) {
	opts = append(opts, kgo.ConsumerGroup(t.named(BankGroup)), kgo.ConsumeTopics(t.named(Orders)), kgo.Balancers(kgo.RangeBalancer()),
		kgo.SessionTimeout(6*time.Second), kgo.HeartbeatInterval(promptly), kgo.FetchMaxWait(promptly), kgo.MetadataMinAge(promptly),
		kgo.TransactionTimeout(transactionTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	opts = append(opts, t.cluster.Options()...)
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			t.recoverFrom(t.work(ctx, append(opts, kgo.TransactionalID(t.transactionalID()))))
		}
	}
}

func (t *teller) recoverFrom(err error) {
	code, coded := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
	case errors.Is(err, errDeserted):
		t.desk.Add(rand.Int32N(2))
	case coded:
		t.countError(code.Message)
	default:
		t.countError("without a code")
	}
}

// work runs one client until an error, or between two transactions once ctx has ended.
func (t *teller) work(ctx context.Context, opts []kgo.Opt) error {
	session, err := kgo.NewGroupTransactSession(opts...)
	if err != nil {
		t.fail(err)
		return err
	}
	defer session.Close()
	for pause(ctx, rand.N(5*orderInterval)) {
		fetches := session.PollRecords(ctx, ordersPerTransaction)
		t.fail(dataLoss(fetches))
		if fetches.NumRecords() == 0 {
			continue
		}
		if err := t.transact(session, fetches.Records()); err != nil {
			return err
		}
	}
	return nil
}

func (t *teller) transact(session *kgo.GroupTransactSession, orders []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(t.t.Context(), node.Patience)
	defer cancel()
	if err := session.Begin(); err != nil {
		return err
	}
	t.begun++
	id := history.TransactionID{Teller: t.id, Number: t.begun}
	if err := session.ProduceSync(ctx, t.postings(id, orders)...).FirstErr(); err != nil {
		return err
	}
	if rand.N(desertOdds) == 0 {
		return errDeserted
	}
	if rand.N(abortOdds) == 0 {
		_, err := session.End(ctx, kgo.TryAbort)
		return err
	}
	t.conclude(id, history.InDoubt)
	committed, err := session.End(ctx, kgo.TryCommit)
	switch {
	case committed:
		t.conclude(id, history.Committed)
	case err == nil: // The group was rebalancing.
		t.conclude(id, history.Aborted)
	}
	return err
}

func (t *teller) postings(id history.TransactionID, orders []*kgo.Record) (records []*kgo.Record) {
	for _, r := range orders {
		var from, to, amount int32
		_, err := fmt.Sscanf(string(r.Value), orderFormat, &from, &to, &amount)
		t.fail(err)
		order := history.Order{Queue: r.Partition, Offset: r.Offset}
		records = append(records,
			t.Intend(history.Posting{Transaction: id, Order: order, Account: from, Amount: -amount}),
			t.Intend(history.Posting{Transaction: id, Order: order, Account: to, Amount: amount}))
	}
	return records
}
