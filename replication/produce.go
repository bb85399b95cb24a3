package replication

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Produce is one batch on its way into a partition. The replica holds it, and
// may change the batch's bytes, from Replica.Produce until Done starts.
type Produce struct {
	Batch batch.Batch // As the client sent it, unchecked.
	// AcksAll waits for every in-sync replica's disk, and not only the leader's.
	AcksAll   bool
	AllowZstd bool
	// TransactionalID is the request's. AddsPartition says that the producer leaves it to
	// the broker to add the partition to its transaction.
	TransactionalID string
	AddsPartition   bool
	// Barred, unless nil, refuses the batch if it is not one that the log has already.
	Barred *batch.Fault
	// Conditional, unless nil, makes this a conditional append. It needs AcksAll.
	Conditional *Conditional
	// Timeout bounds the wait for other nodes. Zero is no bound.
	Timeout time.Duration
	// Done may run before Replica.Produce returns.
	Done func()

	// The outcome. With a Fault, the others are -1.
	Fault      *batch.Fault
	BaseOffset engine.Offset
	AppendTime int64 // -1 unless the topic uses log append time.
	LogStart   engine.Offset
	// What a worker spent on the batch, and the bytes by which recompression made it larger.
	Worked time.Duration
	Grew   int
	// What the log took, even if a Fault followed. It takes nothing of a retry that it has already.
	StoredRecords, StoredBytes int
	// Times are set unless there is a Fault.
	Times ProduceTimes

	replica   *Replica
	next      *Produce // In the replica's queue.
	nextCheck *Produce // In the check pool's queue.
	marker    *Marker  // What Batch holds, if it is one.
	checked   bool
	unstaged  bool // It has its offsets, and waits for a round of the group commit.
	rewritten int  // The size of Batch, if the check pool allocated it.
	arrival   time.Duration
	epoch     batch.Epoch
	end       engine.Offset
}

// ProduceTimes say, by Loop.Elapsed, when a batch's write to this node's disk began, when it
// ended, and when the batch was acknowledged.
type ProduceTimes struct{ Staged, Durable, Acknowledged time.Duration }

// Produce checks a batch, appends it behind those that arrived before it, and
// calls p.Done when it is acknowledged or refused.
func (r *Replica) Produce(p *Produce) {
	p.replica, p.Fault, p.rewritten, p.arrival = r, nil, 0, r.manager.loop.Elapsed()
	p.StoredRecords, p.StoredBytes = 0, 0
	if code := r.CheckLeader(engine.NoEpoch); code != nil {
		if p.Conditional == nil {
			r.turnAway(p.Batch)
		}
		p.fail(fault(code))
		return
	}
	r.arrived.push(p)
	r.manager.checks.check(p)
}

func (p *Produce) rules() batch.Rules {
	rules := p.replica.assignment.Rules
	rules.Now, rules.AllowZstd = p.replica.manager.loop.Now().UnixMilli(), p.AllowZstd
	return rules
}

// appendArrived empties the queue up to a batch that is still on a worker, or
// that the log has no room for yet.
func (r *Replica) appendArrived() {
	for p := r.arrived.head; p != nil && p.checked; p = r.arrived.head {
		if p.Fault == nil && r.parkUnenlisted(p) {
			continue
		}
		if p.Fault == nil && !r.tryAppend(p) {
			return
		}
		r.arrived.pop()
		if p.Fault != nil {
			p.fail(p.Fault)
		} else {
			r.appended.push(p)
		}
	}
}

// tryAppend reports whether it settled p, with offsets or with a Fault. Every
// check that depends on the partition's state is made in the turn that appends.
func (r *Replica) tryAppend(p *Produce) bool {
	if p.marker != nil {
		return r.tryAppendMarker(p)
	}
	if p.Conditional != nil {
		return r.tryAppendConditional(p)
	}
	if p.Fault = r.admit(p); p.Fault != nil {
		return true
	}
	if r.assignment.Writer != Producers {
		p.Fault = r.refuseProducer()
		return true
	}
	first, refusal := r.checkSequence(p)
	// A gap in the sequence is likely to be the batch that was barred just before.
	if p.Barred != nil && first == nil && (refusal == nil || refusal.Err == kerr.OutOfOrderSequenceNumber) {
		p.Fault = p.Barred
		return true
	}
	if refusal != nil {
		p.Fault = r.excuseGap(refusal)
		return true
	}
	if first != nil {
		r.place(p, *first)
		return true
	}
	room, refusal := r.roomFor(p, len(p.Batch))
	if p.Fault = refusal; refusal != nil {
		r.postpone(p.Batch, refusal.Err)
		return true
	}
	if room {
		r.append(p)
	}
	return room
}

func (r *Replica) checkSequence(p *Produce) (first *engine.Stored, _ *batch.Fault) {
	if p.AddsPartition && p.Batch.Transactional() {
		if f := r.log.CheckOpening(p.Batch); f != nil {
			return nil, f
		}
	}
	return r.log.CheckSequence(p.Batch)
}

func (r *Replica) append(p *Produce) {
	if r.assignment.Rules.AppendTime {
		p.Batch.Stamp(r.manager.loop.Now().UnixMilli())
	}
	p.StoredRecords, p.StoredBytes = int(p.Batch.Count()), len(p.Batch)
	r.place(p, r.log.Append(p.Batch, r.assignment.LeaderEpoch))
}

// roomFor reports whether a batch of p can be appended now. A fault is one that its producer will retry.
func (r *Replica) roomFor(p *Produce, size int) (bool, *batch.Fault) {
	if code := r.cannotCommit(kerr.NotEnoughReplicas); code != nil && p.AcksAll {
		return false, r.replicationFault(code)
	}
	switch room, err := r.log.Room(size); {
	case err != nil:
		return false, faultf(kerr.KafkaStorageError, "%v", err)
	case room && r.self.recorded():
		return true, nil
	case p.overdue():
		return false, faultf(kerr.RequestTimedOut, "%s is still waiting for its disk, or for the controller to record it", r.log)
	}
	return false, nil
}

// cannotCommit says why it is no use to wait for the high watermark, or nil.
func (r *Replica) cannotCommit(tooFew *kerr.Error) *kerr.Error {
	switch {
	case r.BelowMinInSync():
		return tooFew
	case r.leader.stranded():
		return kerr.NotLeaderForPartition
	}
	return nil
}

func (r *Replica) replicationFault(code *kerr.Error) *batch.Fault {
	if a := &r.assignment; r.BelowMinInSync() {
		return faultf(code, "%s has %d in-sync replicas, and min.insync.replicas is %d", r.log, a.inSync(), a.MinInSync)
	}
	return fault(code)
}

func (p *Produce) overdue() bool {
	return p.Timeout > 0 && p.replica.manager.loop.Elapsed()-p.arrival >= p.Timeout
}

func (r *Replica) admit(p *Produce) *batch.Fault {
	switch f := r.admitWrite(); {
	case f != nil:
		if r.CheckLeader(engine.NoEpoch) != nil {
			r.turnAway(p.Batch)
		}
		return f
	case int64(len(p.Batch)) > r.log.Policy.SegmentBytes:
		return faultf(kerr.RecordListTooLarge, "the batch has %d bytes, and segment.bytes is %d", len(p.Batch), r.log.Policy.SegmentBytes)
	case len(p.Batch) > maxBatchBytes:
		return tooLarge(p.Batch)
	}
	return nil
}

// admitWrite says why the replica can append nothing at all, or nil.
func (r *Replica) admitWrite() *batch.Fault {
	switch code := r.CheckLeader(engine.NoEpoch); {
	case code != nil:
		return fault(code)
	case r.assignment.LeaderEpoch < r.log.LatestEpoch():
		return faultf(kerr.KafkaStorageError, "%s has records of leader epoch %d, so the metadata, at epoch %d, is older than the data", r.log, r.log.LatestEpoch(), r.assignment.LeaderEpoch)
	}
	return nil
}

func tooLarge(b batch.Batch) *batch.Fault {
	return faultf(kerr.MessageTooLarge, "the batch has %d bytes, and none may have more than %d", len(b), maxBatchBytes)
}

// place notes where p's batch is. A retry gets the place of the first copy, and
// like it is answered only once that is committed.
func (r *Replica) place(p *Produce, at engine.Stored) {
	p.BaseOffset, p.end, p.epoch, p.AppendTime = at.Base, at.Next, r.assignment.LeaderEpoch, -1
	p.Times.Staged, p.unstaged = r.manager.loop.Elapsed(), p.end > r.log.Staged()
	if r.assignment.Rules.AppendTime {
		p.AppendTime = at.MaxTimestamp
	}
}

// Refuse sets the outcome of a Produce that never reached a replica. It does not call Done.
func (p *Produce) Refuse(code *kerr.Error) {
	p.StoredRecords, p.StoredBytes = 0, 0
	p.setFault(fault(code))
}

func (p *Produce) setFault(f *batch.Fault) {
	p.Fault, p.BaseOffset, p.AppendTime, p.LogStart = f, -1, -1, -1
}

func (p *Produce) fail(f *batch.Fault) {
	p.setFault(f)
	p.finish()
}

func (p *Produce) finish() {
	p.replica.manager.checks.release(p)
	p.replica, p.Batch = nil, nil
	p.Done()
}

func fault(code *kerr.Error) *batch.Fault { return &batch.Fault{Err: code, Record: -1} }

func faultf(code *kerr.Error, message string, args ...any) *batch.Fault {
	return &batch.Fault{Err: code, Message: fmt.Sprintf(message, args...), Record: -1}
}

type produceQueue struct{ head, tail *Produce }

func (q *produceQueue) push(p *Produce) {
	p.next = nil
	if q.head == nil {
		q.head = p
	} else {
		q.tail.next = p
	}
	q.tail = p
}

func (q *produceQueue) pop() { q.head = q.head.next }

// prepend moves all of front ahead of what q holds.
func (q *produceQueue) prepend(front *produceQueue) {
	if front.head == nil {
		return
	}
	if q.head == nil {
		q.tail = front.tail
	}
	front.tail.next, q.head = q.head, front.head
	*front = produceQueue{}
}
