package replication

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Serial orders the transactions of one transactional id, and is above 0. The first protocol
// version keeps a producer's epoch from one transaction to the next, so only the serial
// tells a late message from a current one.
type Serial int64

// AnySerial is that of an operator's marker, which ends whatever transaction is open.
const AnySerial Serial = math.MaxInt64

// An Enlistment asks whether a partition is part of a producer's transaction (KIP-890).
type Enlistment struct {
	TransactionalID string
	ProducerID      int64
	ProducerEpoch   int16
	Partition       engine.LogID
	// Add makes it so, as in the second protocol version.
	Add bool
}

// Overtaken says why an enlistment that the coordinator has granted is void, if it is.
// ended is the latest of the producer's transactions whose marker came meanwhile, or zero.
func (e Enlistment) Overtaken(granted, ended Serial) *kerr.Error {
	switch {
	case granted <= ended:
		return kerr.InvalidTxnState
	case ended > 0 && !e.Add:
		// The epoch does not tell which of the two the write is for. If it is for the
		// later, and the marker was only a duplicate, the producer will send it again.
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// Coordinators are the transaction coordinators, wherever they run.
type Coordinators interface {
	// Enlist calls done later, and within a bounded time.
	Enlist(e Enlistment, done func(Serial, *kerr.Error))
}

// An enlistment is what a leader knows of a producer's transaction beside what the log
// does. It begins with the first batch, which waits for the coordinator, and ends with the
// marker. Without it a late batch would open a transaction that nobody ends.
type enlistment struct {
	Enlistment
	leader *leader
	serial Serial // Zero until the coordinator has agreed.

	// These are for the wait, which holds up no other producer.
	parked produceQueue
	ended  Serial // The latest whose marker has been appended meanwhile.
	// earlier is the enlistment, of another epoch, that stays in force if this one is refused.
	earlier *enlistment
}

// latest is the newest transaction that is known to have begun.
func (e *enlistment) latest() Serial {
	if e.earlier != nil {
		return e.earlier.serial
	}
	return e.serial
}

func (e *enlistment) covers(p *Produce) bool {
	return e.ProducerEpoch == p.Batch.ProducerEpoch() && e.TransactionalID == p.TransactionalID
}

// parkUnenlisted takes the first batch that has arrived out of line, if it is a
// transaction's and cannot be appended on what is known. It reports whether it did.
func (in *intake) parkUnenlisted(p *Produce) bool {
	r := in.replica
	b, l := p.Batch, r.leader
	if p.Conditional != nil || !b.Transactional() || b.Control() || r.assignment.Writer != Producers || r.CheckLeader(engine.NoEpoch) != nil {
		return false
	}
	e := l.enlistments[b.ProducerID()]
	switch {
	case e != nil && e.serial == 0:
	case e != nil && e.covers(p), r.log.InTransaction(b.ProducerID(), b.ProducerEpoch()):
		return false
	default:
		e = l.enlist(p)
	}
	in.arrived.pop()
	e.parked.push(p)
	return true
}

func (l *leader) enlist(p *Produce) *enlistment {
	r, id := l.replica, p.Batch.ProducerID()
	e := &enlistment{Enlistment: Enlistment{p.TransactionalID, id, p.Batch.ProducerEpoch(), r.ID(), p.AddsPartition}, leader: l}
	if l.enlistments == nil {
		l.enlistments = map[int64]*enlistment{}
	}
	e.earlier, l.enlistments[id] = l.enlistments[id], e
	r.manager.cfg.Coordinators.Enlist(e.Enlistment, e.answered)
	return e
}

// answered puts the parked batches back at the head of the line.
func (e *enlistment) answered(serial Serial, code *kerr.Error) {
	l, r := e.leader, e.leader.replica
	if r.leader != l {
		return
	}
	if code = cmp.Or(code, e.Overtaken(serial, e.ended)); code == nil {
		e.serial, e.earlier = serial, nil
	} else {
		if delete(l.enlistments, e.ProducerID); e.latest() > e.ended {
			l.enlistments[e.ProducerID] = e.earlier
		}
		e.refuseParked(code)
	}
	r.intake.arrived.prepend(&e.parked)
	r.update()
}

func (e *enlistment) refuseParked(code *kerr.Error) {
	r, f := e.leader.replica, e.fault(code)
	retried := f.Err.Retriable || f.Err == kerr.ConcurrentTransactions
	for p := e.parked.head; p != nil; p = p.next {
		if !e.covers(p) {
			continue
		}
		p.Fault = f
		if first, refusal := r.intake.checkSequence(p); retried && first == nil && refusal == nil {
			r.intake.postpone(p.Batch, kerr.NotEnoughReplicas)
		}
	}
}

// refuseAllParked is for a leader that steps down.
func (l *leader) refuseAllParked() {
	for _, id := range slices.Sorted(maps.Keys(l.enlistments)) {
		parked := &l.enlistments[id].parked
		for p := parked.head; p != nil; p = p.next {
			l.replica.intake.turnAway(p.Batch)
			p.Fault = batch.NewFault(kerr.NotLeaderForPartition)
		}
		l.replica.intake.arrived.prepend(parked)
	}
}

// fault words a coordinator's refusal in the codes that a producer expects of a partition.
func (e *enlistment) fault(code *kerr.Error) *batch.Fault {
	switch {
	case code == kerr.ProducerFenced:
		return batch.NewFault(kerr.InvalidProducerEpoch)
	case code == kerr.InvalidTxnState, code == kerr.TransactionAbortable:
		return batch.Faultf(code, "%s is not part of a transaction of producer %d", e.leader.replica.log, e.ProducerID)
	case code == kerr.ConcurrentTransactions && e.Add:
		return batch.NewFault(code)
	case code == kerr.ConcurrentTransactions, code.Retriable:
		return batch.Faultf(kerr.NotEnoughReplicas, "cannot check the transaction with its coordinator: %s", code.Message)
	}
	return batch.NewFault(code)
}
