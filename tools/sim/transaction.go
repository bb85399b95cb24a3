package sim

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Fate is how a transaction ends.
type Fate uint8

// The values of Fate.
const (
	Undecided Fate = iota
	Committed
	Aborted
)

func (f Fate) String() string { return [...]string{"undecided", "committed", "aborted"}[f] }

// A Transaction is the history of one transaction. Everything that a client sees of it
// is evidence of its fate: the answer to EndTxn, a record that is delivered or hidden, a
// marker, an offset. All the evidence must agree. That one rule forbids an aborted read,
// a lost write, a partial transaction, and offsets that part from their records.
type Transaction struct {
	// Requests are all that its producer has sent for it, in order.
	Requests []kmsg.Request

	by      *Transactor
	name    string
	began   time.Duration
	offsets []pendingOffset

	asked    Fate // What EndTxn has asked for. A commit stays, whatever is asked after it.
	fate     Fate
	evidence string
}

type pendingOffset struct {
	history *offsetHistory
	change  *change
}

func (tx *Transaction) String() string { return tx.name }

func (tx *Transaction) decide(fate Fate, evidence string) {
	c := tx.by.cluster
	switch {
	case fate == tx.fate:
		return
	case tx.fate != Undecided:
		c.failf("%s is both committed and aborted: %s, but %s", tx, tx.evidence, evidence)
	case fate == Committed && tx.asked != Committed:
		c.failf("%s was never asked to commit, but %s", tx, evidence)
	case fate == Aborted && tx.asked != Aborted && !tx.by.mayBeEnded():
		c.failf("%s was aborted without cause: %s", tx, evidence)
	}
	c.detailf("%s is %v: %s", tx, fate, evidence)
	tx.fate, tx.evidence = fate, evidence
	for _, o := range tx.offsets {
		if fate == Committed {
			o.history.end(o.change, nil)
		}
	}
}

// witness is decide for what a partition has done with one of the transaction's records.
func (r *sentRecord) witness(fate Fate, p *Partition, deed string) {
	if r.in.fate != fate {
		r.in.decide(fate, fmt.Sprintf("%s %s its record %v at offset %d", p, deed, r, r.offset))
	}
}

// fate is Committed for a record outside any transaction.
func (r *sentRecord) fate() Fate {
	if r.in == nil {
		return Committed
	}
	return r.in.fate
}
