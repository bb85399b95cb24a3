package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// timeStaged notes the batches that a round has just taken.
func (in *intake) timeStaged() {
	r := in.replica
	for p := in.appended.head; p != nil && p.end <= r.log.Staged(); p = p.next {
		if p.unstaged {
			p.Times.Staged, p.unstaged = r.manager.loop.Elapsed(), false
		}
	}
}

// answerAppended answers the batches whose fate is known, and passes those that need
// the followers on to replicating. None leaves while the log may still read its bytes.
func (in *intake) answerAppended() {
	r := in.replica
	for p := in.appended.head; p != nil; p = in.appended.head {
		durable := p.end <= r.log.DurableEnd()
		if !durable && r.log.Busy() {
			break
		}
		in.appended.pop()
		p.Times.Durable = r.manager.loop.Elapsed()
		switch {
		case !durable:
			p.fail(batch.NewFault(r.storageError()))
		case p.epoch != r.assignment.LeaderEpoch:
			p.fail(batch.NewFault(kerr.NotLeaderForPartition))
		case p.AcksAll:
			in.replicating.push(p)
		default:
			p.acknowledge()
		}
	}
	in.answerReplicating()
}

// answerReplicating acknowledges only within the leader epoch that took a batch. In a
// later one, the high watermark may pass the same offsets with other records in them.
func (in *intake) answerReplicating() {
	r := in.replica
	for p := in.replicating.head; p != nil; p = in.replicating.head {
		var code *kerr.Error
		switch {
		case p.epoch != r.assignment.LeaderEpoch:
			code = kerr.NotLeaderForPartition
		case p.end <= r.highWatermark:
		case r.leader == nil:
			code = r.CheckLeader(engine.NoEpoch)
		default:
			if code = in.cannotCommit(kerr.NotEnoughReplicasAfterAppend); code == nil {
				return
			}
		}
		if in.replicating.pop(); code != nil {
			p.fail(in.replicationFault(code))
		} else {
			p.acknowledge()
		}
	}
}

func (p *Produce) acknowledge() {
	p.LogStart, p.Times.Acknowledged = p.replica.log.Start(), p.replica.manager.loop.Elapsed()
	if c := p.Conditional; c != nil {
		c.End, c.Epoch, p.Fault = p.end, p.epoch, c.refusal
	}
	p.finish()
}

// expireProduces fails the batches that have waited too long for other nodes. One that is
// in the log may still be committed.
func (in *intake) expireProduces() {
	r := in.replica
	var waiting, overdue produceQueue
	for p := in.replicating.head; p != nil; p = in.replicating.head {
		if in.replicating.pop(); p.overdue() {
			overdue.push(p)
		} else {
			waiting.push(p)
		}
	}
	in.replicating = waiting
	for p := overdue.head; p != nil; p = overdue.head {
		overdue.pop()
		p.fail(batch.Faultf(kerr.RequestTimedOut, "a replica of %s did not store the batch in time", r.log))
	}
	if in.arrived.head != nil {
		r.update()
	}
}

// cannotCommit says why it is no use to wait for the high watermark, or nil.
func (in *intake) cannotCommit(tooFew *kerr.Error) *kerr.Error {
	r := in.replica
	switch {
	case r.BelowMinInSync():
		return tooFew
	case r.leader.stranded():
		return kerr.NotLeaderForPartition
	}
	return nil
}

func (in *intake) replicationFault(code *kerr.Error) *batch.Fault {
	r := in.replica
	if a := &r.assignment; r.BelowMinInSync() {
		return batch.Faultf(code, "%s has %d in-sync replicas, and min.insync.replicas is %d", r.log, a.inSync(), a.MinInSync)
	}
	return batch.NewFault(code)
}
