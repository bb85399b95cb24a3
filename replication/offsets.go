package replication

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/netio"
)

// An EpochOffset is an offset and a leader epoch. Both are -1 when there is none.
type EpochOffset struct {
	Epoch  batch.Epoch
	Offset engine.Offset
}

var undefined = EpochOffset{engine.NoEpoch, -1}

// A Listed is an offset that a client looked up. Timestamp is -1 unless the
// lookup was by time.
type Listed struct {
	EpochOffset
	Timestamp int64
}

// NotFound is the answer to a lookup that matches no record.
var NotFound = Listed{undefined, -1}

// Earliest is the log start.
func (r *Replica) Earliest() Listed { return r.listed(r.log.Start(), -1) }

// Latest is the high watermark.
func (r *Replica) Latest() (Listed, *kerr.Error) {
	if code := r.checkHighWatermark(); code != nil {
		return NotFound, code
	}
	return Listed{EpochOffset{r.assignment.LeaderEpoch, r.highWatermark}, -1}, nil
}

// Stable is the last stable offset.
func (r *Replica) Stable() (Listed, *kerr.Error) {
	if code := r.checkHighWatermark(); code != nil {
		return NotFound, code
	}
	return Listed{EpochOffset{r.assignment.LeaderEpoch, r.stableEnd}, -1}, nil
}

// checkHighWatermark fails while a new leader's may be below its predecessor's (KIP-207).
func (r *Replica) checkHighWatermark() *kerr.Error {
	switch {
	case r.leader == nil:
		return r.CheckLeader(engine.NoEpoch)
	case r.highWatermark < r.leader.epochStart:
		return kerr.OffsetNotAvailable
	case r.mayHandOver():
		return kerr.OffsetNotAvailable
	}
	return nil
}

func (r *Replica) listed(offset engine.Offset, timestamp int64) Listed {
	epoch := r.assignment.LeaderEpoch
	if offset < r.log.End() {
		epoch = r.log.EpochAt(offset)
	}
	return Listed{EpochOffset{epoch, offset}, timestamp}
}

// AtTime finds the first committed record whose timestamp is at least the given one.
func (r *Replica) AtTime(timestamp int64, done func(Listed, *kerr.Error)) {
	r.atTime(timestamp, r.log.Start(), done)
}

func (r *Replica) atTime(timestamp int64, from engine.Offset, done func(Listed, *kerr.Error)) {
	log, epoch, unsure := r.log, r.assignment.LeaderEpoch, r.checkHighWatermark()
	r.log.SeekTime(timestamp, from, r.highWatermark, func(m *engine.Match, err error) {
		switch {
		case epoch != r.assignment.LeaderEpoch:
			done(NotFound, kerr.NotLeaderForPartition)
		case err != nil && log != r.log: // It has moved to another directory.
			r.atTime(timestamp, from, done)
		case errors.Is(err, engine.ErrBusy):
			done(NotFound, kerr.RequestTimedOut) // Clients retry this.
		case err != nil:
			done(NotFound, r.storageError())
		case m == nil:
			done(NotFound, unsure)
		default:
			done(r.listed(m.Offset, m.Timestamp), nil)
		}
	})
}

// Newest finds the first record with the greatest timestamp (KIP-734). That
// record may not be committed yet, so it waits for what has been appended.
func (r *Replica) Newest(timeout time.Duration, done func(Listed, *kerr.Error)) {
	timestamp, end := r.log.MaxTimestamp(), r.log.End()
	r.await(func() bool { return r.highWatermark >= end }, timeout, func(code *kerr.Error) {
		if code != nil || timestamp < 0 {
			done(NotFound, code)
			return
		}
		r.atTime(timestamp, 0, done) // As in Kafka, a deleted record counts while its segment stays.
	})
}

// EpochEnd says where a leader epoch ends (KIP-101, KIP-279), to a client that believes in the current one.
func (r *Replica) EpochEnd(current, epoch batch.Epoch) (EpochOffset, *kerr.Error) {
	if code := r.CheckLeader(current); code != nil {
		return undefined, code
	}
	if r.mayHandOver() {
		return undefined, kerr.NotLeaderForPartition
	}
	return r.epochEnd(epoch), nil
}

func (r *Replica) epochEnd(epoch batch.Epoch) EpochOffset {
	switch current := r.assignment.LeaderEpoch; {
	case epoch < 0 || epoch > current:
		return undefined
	case epoch == current:
		return EpochOffset{current, r.log.End()}
	}
	found, end := r.log.EpochEnd(epoch)
	return EpochOffset{found, end}
}

// DeleteBefore raises the log start to offset, or to the high watermark if offset
// is -1. done gets the new start once that is durable on every in-sync replica, or -1 and an error.
func (r *Replica) DeleteBefore(offset engine.Offset, timeout time.Duration, done func(engine.Offset, *kerr.Error)) {
	code := r.CheckLeader(engine.NoEpoch)
	switch {
	case code != nil:
	case !r.assignment.Deletable:
		code = kerr.PolicyViolation
	case offset == -1 || offset > r.highWatermark:
		if code = r.checkHighWatermark(); code == nil && offset != -1 {
			code = kerr.OffsetOutOfRange
		}
		offset = r.highWatermark
	case offset < 0:
		code = kerr.OffsetOutOfRange
	}
	if code != nil {
		done(-1, code)
		return
	}
	r.log.Trim(offset)
	r.update()
	start := r.log.Start()
	r.await(func() bool { return r.agreedStart() >= start }, timeout, func(code *kerr.Error) {
		if code != nil {
			start = -1
		}
		done(start, code)
	})
}

// A wait holds a request until a condition on its replica is met, the leader
// epoch ends or time runs out.
type wait struct {
	replica *Replica
	epoch   batch.Epoch
	met     func() bool
	done    func(*kerr.Error)
	watcher Watcher
	timer   netio.Timer
}

func (r *Replica) await(met func() bool, timeout time.Duration, done func(*kerr.Error)) {
	w := &wait{replica: r, epoch: r.assignment.LeaderEpoch, met: met, done: done}
	w.watcher.OnChange, w.timer.Fire = w.check, func() { w.end(kerr.RequestTimedOut) }
	w.watcher.Watch(r)
	r.manager.loop.After(&w.timer, timeout)
	w.check()
}

func (w *wait) check() {
	if w.epoch != w.replica.assignment.LeaderEpoch {
		w.end(kerr.NotLeaderForPartition)
	} else if code := w.replica.CheckLeader(w.epoch); code != nil || w.met() {
		w.end(code)
	}
}

func (w *wait) end(code *kerr.Error) {
	w.watcher.Stop()
	w.replica.manager.loop.StopTimer(&w.timer)
	w.done(code)
}
