package quota

import (
	"math"
	"sync/atomic"
	"time"
)

// burst is how much unused time a budget saves up.
const burst = time.Second

// These keep sums from overflowing, whatever the rate. What is charged beyond maxDebt is
// lost, so that lies further than deposits, which are given back, can reach.
const (
	maxCost = 30 * 24 * time.Hour
	maxDebt = 1000 * maxCost
)

// retired is the paidAt of a budget that the ledger has dropped.
const retired = math.MaxInt64

// A budget is in debt while paidAt lies in the future.
type budget struct {
	paidAt atomic.Int64
	// abandoned is the latest time until which a connection, now gone, was to pause.
	abandoned atomic.Int64
}

func newBudget() *budget {
	b := new(budget)
	b.paidAt.Store(math.MinInt64)
	return b
}

// charge adds a cost, which is negative for a refund, and returns when it begins to be
// paid for. It fails on a retired budget.
func (b *budget) charge(now, cost time.Duration) (begins time.Duration, ok bool) {
	for {
		paidAt := b.paidAt.Load()
		if paidAt == retired {
			return 0, false
		}
		begins = max(time.Duration(paidAt), now-burst)
		if cost == 0 || b.paidAt.CompareAndSwap(paidAt, int64(min(begins+cost, now+maxDebt))) {
			return begins, true
		}
	}
}

func (b *budget) abandon(until time.Duration) {
	for old := b.abandoned.Load(); int64(until) > old && !b.abandoned.CompareAndSwap(old, int64(until)); {
		old = b.abandoned.Load()
	}
}

// retire succeeds if the budget is as good as new.
func (b *budget) retire(now time.Duration) bool {
	paidAt := b.paidAt.Load()
	return time.Duration(paidAt) <= now-burst && b.paidAt.CompareAndSwap(paidAt, retired)
}

// cost is the time that amount takes at a rate per second.
func cost(amount, rate float64) time.Duration {
	return time.Duration(max(min(amount/rate*float64(time.Second), float64(maxCost)), -float64(maxCost)))
}
