package quota

import "time"

const (
	// maxHold is how long a request waits for its turn before it is let in ahead of it. It is
	// well within clients' request timeouts; the rest of the wait is told as throttle time.
	maxHold = 10 * time.Second
	// MaxAdvance is how far ahead of its turn a request may be let in. Producers give up on
	// records after as long as this, so a deeper debt would serve no honest client.
	MaxAdvance = 2 * time.Minute
)

// An account is one connection's dealings with one budget. The zero value has no limit.
type account struct {
	ledger *Ledger
	key    key
	budget *budget // Nil until it is first needed.

	turn      time.Duration // When the request that is queued may begin.
	paidAt    time.Duration // When this connection's charges are paid for.
	inherited time.Duration // The pause that others had left unserved when it came.
}

func (a *account) limited() bool { return a.ledger != nil }

func (a *account) open(now time.Duration) {
	if a.limited() && a.budget == nil {
		a.budget = a.ledger.find(now, a.key)
		a.inherited = time.Duration(a.budget.abandoned.Load())
	}
}

// charge returns when amount begins to be paid for.
func (a *account) charge(now time.Duration, amount float64) time.Duration {
	if !a.limited() {
		return now
	}
	for {
		a.open(now)
		if begins, ok := a.budget.charge(now, cost(amount, a.key.Rate)); ok {
			return begins
		}
		a.budget = nil
	}
}

// owe charges amount, and has the connection pause until that is paid for.
func (a *account) owe(now time.Duration, amount float64) (begins time.Duration) {
	if begins = a.charge(now, amount); a.limited() {
		a.paidAt = begins + cost(amount, a.key.Rate)
	}
	return begins
}

// queue takes the next place in the budget's line.
func (a *account) queue(now time.Duration, amount float64) {
	begins := a.owe(now, amount)
	a.turn = max(min(begins, now+maxHold), begins-MaxAdvance)
}

// correct changes the last charge by amount, and keeps its place in the line.
func (a *account) correct(now time.Duration, amount float64) {
	if a.limited() {
		a.charge(now, amount)
		a.paidAt = max(a.paidAt, now-burst) + cost(amount, a.key.Rate)
	}
}

// close leaves the rest of the pause to whoever connects next, since that may be the same client.
func (a *account) close(now time.Duration) {
	if a.budget != nil && a.paidAt > now {
		a.budget.abandon(a.paidAt)
	}
}
