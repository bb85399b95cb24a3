package replication

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Replica is this node's copy of one partition.
type Replica struct {
	manager    *Manager
	log        *engine.Log
	assignment Assignment

	// highWatermark is the offset below which records are committed. It never falls.
	highWatermark engine.Offset

	arrived  produceQueue // In order of arrival, and not yet in the log.
	appended produceQueue // In the log, and not yet answered.

	watchers []*Watcher
	told     visibleState // What the watchers last heard.
}

// visibleState is what a Watcher may be waiting for.
type visibleState struct {
	highWatermark, start, recordedStart engine.Offset
	epoch                               batch.Epoch
	refusal                             *kerr.Error
}

func newReplica(m *Manager, log *engine.Log) *Replica {
	r := &Replica{manager: m, log: log}
	log.OnChange = r.update
	return r
}

func (r *Replica) assign(a Assignment) {
	r.assignment, r.log.Policy = a, a.Policy
	r.update()
}

// update acts on whatever has changed in the log, the queue or the assignment.
func (r *Replica) update() {
	r.appendArrived()
	r.highWatermark = max(r.highWatermark, r.committedEnd())
	r.answerAppended()

	now := visibleState{r.highWatermark, r.log.Start(), r.log.RecordedStart(), r.assignment.LeaderEpoch, r.CheckLeader(engine.NoEpoch)}
	if now == r.told {
		return
	}
	if now.refusal == kerr.KafkaStorageError && r.told.refusal != now.refusal {
		r.manager.cfg.Offline(r.log.ID())
	}
	r.told = now
	// Backwards, because a watcher may stop itself.
	for i := len(r.watchers) - 1; i >= 0; i-- {
		r.watchers[i].OnChange()
	}
}

// committedEnd is the offset below which every in-sync replica is known to have
// the log on disk. Nothing is known of any replica but this one.
func (r *Replica) committedEnd() engine.Offset {
	if len(r.assignment.ISR) != 1 || r.assignment.ISR[0] != r.manager.cfg.Node || r.belowMinInSync() {
		return r.log.Start()
	}
	return r.log.DurableEnd()
}

func (r *Replica) belowMinInSync() bool {
	a := &r.assignment
	return len(a.ISR) < min(a.MinInSync, len(a.Replicas))
}

// CheckLeader says why r cannot serve a client that believes in the given leader
// epoch (KIP-320), or nil. A client that names no epoch passes a negative one.
func (r *Replica) CheckLeader(epoch batch.Epoch) *kerr.Error {
	if err := r.log.Err(); err != nil {
		return storageError(err)
	}
	switch a := &r.assignment; {
	case epoch >= 0 && epoch < a.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case epoch > a.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	case a.Leader != r.manager.cfg.Node:
		return kerr.NotLeaderForPartition
	}
	return nil
}

func storageError(err error) *kerr.Error {
	if errors.Is(err, engine.ErrDeleted) {
		return kerr.UnknownTopicOrPartition
	}
	return kerr.KafkaStorageError
}
