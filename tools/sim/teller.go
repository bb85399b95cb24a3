package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Teller carries out its orders in the background, through any fault. After a fatal
// error it starts again as an application would: a new producer, and the group's offset.
type Teller struct {
	// Producer is the one that it has now.
	Producer *Transactor
	// Plan is asked once for each transfer, and may add to the producer's transaction.
	Plan func(*Transactor) Plan
	// Commits, Aborts and Restarts count what it has been through.
	Commits, Aborts, Restarts int

	bank  *Bank
	cfg   TransactorConfig
	order Position // The next.
	quota int      // The transactions that it has yet to end, or -1.
	busy  bool
}

// A Plan is how a teller deals with one order.
type Plan struct {
	Fate Fate
	// It waits for Before, then asks for the fate, and once it has that, waits for After.
	Before, After time.Duration
}

// NewTeller gives the next partition of the queue a teller, which is idle until Work.
func (b *Bank) NewTeller(cfg TransactorConfig) *Teller {
	te := &Teller{bank: b, cfg: cfg, order: b.queue.Partitions[len(b.Tellers)].At(NoOffset)}
	te.Plan = func(*Transactor) Plan { return Plan{Fate: Committed} }
	b.Tellers = append(b.Tellers, te)
	return te
}

// Forever is the quota of a teller that works until it is given another.
const Forever = -1

// Work has it go on until it has ended that many more transactions as it had planned.
func (te *Teller) Work(quota int) {
	if te.quota = quota; !te.busy {
		te.next()
	}
}

// Finish waits until every teller is idle.
func (b *Bank) Finish() {
	b.cluster.t.Helper()
	b.cluster.RunUntil("the tellers to finish", func() bool { return !slices.ContainsFunc(b.Tellers, func(te *Teller) bool { return te.busy }) })
}

// Abandon has the teller start again, if it has work to do. Its producer lives on as a zombie,
// and goes through with its plan, unless the caller kills it.
func (te *Teller) Abandon() (zombie *Transactor) {
	zombie, te.Producer = te.Producer, nil
	te.Restarts++
	te.next()
	return zombie
}

func (te *Teller) next() {
	switch te.busy = te.quota != 0; {
	case !te.busy:
	case te.Producer == nil:
		te.Producer, te.order.Offset = te.bank.cluster.NewTransactor(te.cfg), NoOffset
		te.Producer.init(te.then(te.next))
	case te.order.Offset == NoOffset:
		te.findOrder()
	default:
		te.transfer()
	}
}

// then makes the callback of a step of the present producer's. One that has been abandoned
// takes no further step.
func (te *Teller) then(step func()) func(error) {
	t := te.Producer
	return func(err error) {
		switch {
		case t != te.Producer:
			t.Kill()
		case t.fatal != nil:
			te.Abandon()
		case err != nil:
			t.end(Aborted, te.then(te.spoilt))
		default:
			step()
		}
	}
}

func (te *Teller) spoilt() {
	te.Aborts++
	te.after(backoff)
}

func (te *Teller) after(d time.Duration) {
	next := te.then(te.next)
	te.bank.cluster.After(d, func() { next(nil) })
}

func (te *Teller) findOrder() {
	g, t := te.bank.Group, te.Producer
	l := &link{of: g.subject}
	g.fetchOffsets(stableOutsider)(l, func(answer kmsg.Response, err error) {
		switch l.close(); {
		case t != te.Producer:
		case err == nil && !l.stale:
			te.order.Offset = max(0, g.offsetsIn(answer)[te.order.Partition.Index])
			te.next()
		case err == nil || transient(err):
			te.after(5 * backoff)
		default:
			g.cluster.failf("%s refused a fetch of its offsets: %v", g, err)
		}
	})
}

func (te *Teller) transfer() {
	t := te.Producer
	te.bank.Transfer(t, te.order)
	plan := te.Plan(t)
	done := te.then(func() { te.ended(plan) })
	te.bank.cluster.After(plan.Before, func() { t.end(plan.Fate, done) })
}

func (te *Teller) ended(plan Plan) {
	if plan.Fate == Committed {
		te.Commits++
		te.order.Offset++
	} else {
		te.Aborts++
	}
	if te.quota > 0 {
		te.quota--
	}
	te.after(plan.After)
}
