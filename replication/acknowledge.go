package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
)

// timeStaged notes the batches that a round has just taken.
func (r *Replica) timeStaged() {
	for p := r.appended.head; p != nil && p.end <= r.log.Staged(); p = p.next {
		if p.unstaged {
			p.Times.Staged, p.unstaged = r.manager.loop.Elapsed(), false
		}
	}
}

// answerAppended answers the batches whose fate is known, and passes those that need
// the followers on to replicating. None leaves while the log may still read its bytes.
func (r *Replica) answerAppended() {
	for p := r.appended.head; p != nil; p = r.appended.head {
		durable := p.end <= r.log.DurableEnd()
		if !durable && r.log.Busy() {
			break
		}
		r.appended.pop()
		p.Times.Durable = r.manager.loop.Elapsed()
		switch {
		case !durable:
			p.fail(fault(r.storageError()))
		case p.epoch != r.assignment.LeaderEpoch:
			p.fail(fault(kerr.NotLeaderForPartition))
		case p.AcksAll:
			r.replicating.push(p)
		default:
			p.acknowledge()
		}
	}
	r.answerReplicating()
}

// answerReplicating acknowledges only within the leader epoch that took a batch. In a
// later one, the high watermark may pass the same offsets with other records in them.
func (r *Replica) answerReplicating() {
	for p := r.replicating.head; p != nil; p = r.replicating.head {
		var code *kerr.Error
		switch {
		case p.epoch != r.assignment.LeaderEpoch:
			code = kerr.NotLeaderForPartition
		case p.end <= r.highWatermark:
		case r.leader == nil:
			code = r.CheckLeader(engine.NoEpoch)
		default:
			if code = r.cannotCommit(kerr.NotEnoughReplicasAfterAppend); code == nil {
				return
			}
		}
		if r.replicating.pop(); code != nil {
			p.fail(r.replicationFault(code))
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
func (r *Replica) expireProduces() {
	var waiting, overdue produceQueue
	for p := r.replicating.head; p != nil; p = r.replicating.head {
		if r.replicating.pop(); p.overdue() {
			overdue.push(p)
		} else {
			waiting.push(p)
		}
	}
	r.replicating = waiting
	for p := overdue.head; p != nil; p = overdue.head {
		overdue.pop()
		p.fail(faultf(kerr.RequestTimedOut, "a replica of %s did not store the batch in time", r.log))
	}
	if r.arrived.head != nil {
		r.update()
	}
}
