package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// An intake takes a replica's produced batches from their arrival to their answer. This file
// gets them into the log, and acknowledge.go answers them. A marker (markers.go) and a
// conditional append (mirror.go) wait in the same line, under rules of their own.
//
// It outlasts the replica's roles, since the log may still be reading a deposed leader's batches.
type intake struct {
	replica *Replica

	// A batch passes through these in turn.
	arrived     produceQueue // In order of arrival, and not yet in the log.
	appended    produceQueue // In the log, and not yet durable.
	replicating produceQueue // Durable here, and not yet committed.

	refusals refusals
}

// appendArrived empties the queue up to a batch that is still on a worker, or
// that the log has no room for yet.
func (in *intake) appendArrived() {
	for p := in.arrived.head; p != nil && p.checked; p = in.arrived.head {
		if p.Fault == nil && in.parkUnenlisted(p) {
			continue
		}
		if p.Fault == nil && !in.tryAppend(p) {
			return
		}
		in.arrived.pop()
		if p.Fault != nil {
			p.fail(p.Fault)
		} else {
			in.appended.push(p)
		}
	}
}

// tryAppend reports whether it settled p, with offsets or with a Fault. Every
// check that depends on the partition's state is made in the turn that appends.
func (in *intake) tryAppend(p *Produce) bool {
	switch {
	case p.marker != nil:
		return in.tryAppendMarker(p)
	case p.Conditional != nil:
		return in.tryAppendConditional(p)
	}
	return in.tryAppendRecords(p)
}

// tryAppendRecords is tryAppend for a producer's or a coordinator's batch.
func (in *intake) tryAppendRecords(p *Produce) bool {
	if p.Fault = in.admit(p); p.Fault != nil {
		return true
	}
	if in.replica.assignment.Writer != Producers {
		p.Fault = in.refuseProducer()
		return true
	}
	first, refusal := in.checkSequence(p)
	if refusal != nil && in.replica.mayHandOver() {
		return in.awaitFollowers(p)
	}
	// A gap in the sequence is likely to be the batch that was barred just before.
	if p.Barred != nil && first == nil && (refusal == nil || refusal.Err == kerr.OutOfOrderSequenceNumber) {
		p.Fault = p.Barred
		return true
	}
	if refusal != nil {
		p.Fault = in.excuseGap(refusal)
		return true
	}
	if first != nil {
		in.place(p, *first)
		return true
	}
	room, refusal := in.roomFor(p, len(p.Batch))
	if p.Fault = refusal; refusal != nil {
		in.postpone(p.Batch, refusal.Err)
		return true
	}
	if room {
		in.append(p)
	}
	return room
}

func (in *intake) admit(p *Produce) *batch.Fault {
	r := in.replica
	switch f := in.admitWrite(); {
	case f != nil:
		if r.CheckLeader(engine.NoEpoch) != nil {
			in.turnAway(p.Batch)
		}
		return f
	case int64(len(p.Batch)) > r.log.Policy.SegmentBytes:
		return batch.Faultf(kerr.RecordListTooLarge, "the batch has %d bytes, and segment.bytes is %d", len(p.Batch), r.log.Policy.SegmentBytes)
	case len(p.Batch) > maxBatchBytes:
		return tooLarge(p.Batch)
	}
	return nil
}

// admitWrite says why the replica can append nothing at all, or nil.
func (in *intake) admitWrite() *batch.Fault {
	r := in.replica
	switch code := r.CheckLeader(engine.NoEpoch); {
	case code != nil:
		return batch.NewFault(code)
	case r.assignment.LeaderEpoch < r.log.LatestEpoch():
		return batch.Faultf(kerr.KafkaStorageError, "%s has records of leader epoch %d, so the metadata, at epoch %d, is older than the data", r.log, r.log.LatestEpoch(), r.assignment.LeaderEpoch)
	}
	return nil
}

func tooLarge(b batch.Batch) *batch.Fault {
	return batch.Faultf(kerr.MessageTooLarge, "the batch has %d bytes, and none may have more than %d", len(b), maxBatchBytes)
}

func (in *intake) checkSequence(p *Produce) (first *engine.Stored, _ *batch.Fault) {
	r := in.replica
	if p.AddsPartition && p.Batch.Transactional() {
		if f := r.log.CheckOpening(p.Batch); f != nil {
			return nil, f
		}
	}
	return r.log.CheckSequence(p.Batch)
}

// roomFor reports whether a batch of p can be appended now. A fault is one that its producer will retry.
func (in *intake) roomFor(p *Produce, size int) (bool, *batch.Fault) {
	r := in.replica
	if code := in.cannotCommit(kerr.NotEnoughReplicas); code != nil && p.AcksAll {
		return false, in.replicationFault(code)
	}
	switch room, err := r.log.Room(size); {
	case err != nil:
		return false, batch.Faultf(kerr.KafkaStorageError, "%v", err)
	case room && r.self.recorded() && !r.mayHandOver():
		return true, nil
	case p.overdue():
		return false, batch.Faultf(kerr.RequestTimedOut, "%s is still waiting for its disk, for the controller to record it, or after a restart for its followers", r.log)
	}
	return false, nil
}

func (in *intake) append(p *Produce) {
	r := in.replica
	if r.assignment.Rules.AppendTime {
		p.Batch.Stamp(r.manager.loop.Now().UnixMilli())
	}
	p.StoredRecords, p.StoredBytes = int(p.Batch.Count()), len(p.Batch)
	in.place(p, r.log.Append(p.Batch, r.assignment.LeaderEpoch))
}

// place notes where p's batch is. A retry gets the place of the first copy, and
// like it is answered only once that is committed.
func (in *intake) place(p *Produce, at engine.Stored) {
	r := in.replica
	p.BaseOffset, p.end, p.epoch, p.AppendTime = at.Base, at.Next, r.assignment.LeaderEpoch, -1
	p.Times.Staged, p.unstaged = r.manager.loop.Elapsed(), p.end > r.log.Staged()
	if r.assignment.Rules.AppendTime {
		p.AppendTime = at.MaxTimestamp
	}
}
