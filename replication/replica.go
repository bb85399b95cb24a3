package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Replica is this node's copy of one partition.
type Replica struct {
	manager *Manager
	index   int // In manager.ordered.

	assignment Assignment
	self       Member
	fate       fate

	log   *engine.Log // Nil if it is missing.
	dir   [16]byte
	wiped bool // The log is deleted, and another will take its place.

	standing   standing
	audit      audit
	relocation *relocation // Nil unless the log is wanted in another directory.

	// It has at most one role, which lasts for one leader epoch.
	leader   *leader
	follower *follower

	// highWatermark is the offset below which records are committed. It falls only when
	// the log is replaced, or is truncated after a forced election or a rewind.
	highWatermark engine.Offset
	// stableEnd is the last stable offset: below it every transaction has ended. It is
	// at most highWatermark.
	stableEnd engine.Offset
	// doubted says that a crash may have cost the log, or the one that it copied, its last commit.
	doubted bool

	intake intake
	// copied are the frames that hold a follower's batches until they are durable.
	copied   []copiedPart
	audience audience
}

// A fate is whether a replica is still wanted.
type fate uint8

const (
	assigned fate = iota
	moved         // To other nodes.
	deleted       // With its topic.
)

// newReplica takes up the log that the shard has of a partition, if it has one.
func newReplica(m *Manager, a *Assignment) *Replica {
	r := &Replica{manager: m, index: len(m.ordered)}
	r.standing = standing{replica: r, strays: len(m.shelves.logs[a.ID]) > 1}
	r.audit.replica, r.intake.replica = r, r
	r.adopt(m.shelves.find(a.ID, a.member(m.cfg.Node).Dir))
	r.doubted = r.log != nil
	return r
}

func (r *Replica) adopt(log *engine.Log) {
	if log == nil {
		return
	}
	r.attach(log)
	r.wiped, r.highWatermark = false, log.Committed()
	r.stableEnd = log.StableEnd(r.highWatermark)
}

func (r *Replica) attach(log *engine.Log) {
	r.log, r.dir = log, log.Dir().ID()
	log.Policy, log.OnChange, log.OnStaged = r.assignment.Policy, r.update, r.staged
}

func (r *Replica) assign(a Assignment) {
	r.assignment, r.self = a, a.member(r.manager.cfg.Node)
	r.doubted = r.doubted || !r.self.InSync && !r.self.Eligible
	if r.log != nil {
		r.log.Policy = a.Policy
	}
	if l := r.leader; l != nil && l.epoch == a.LeaderEpoch {
		l.reassigned()
	}
	r.update()
}

// update acts on whatever has changed in the log, the queues, the links or the assignment.
func (r *Replica) update() {
	if r.relocation != nil {
		r.relocation.step()
	}
	r.standing.step()
	if r.log == nil {
		return
	}
	r.assumeRole()
	if r.owedRewind() != nil {
		r.obeyRewinds()
		r.assumeRole()
	}
	r.intake.appendArrived()
	if r.follower != nil {
		r.follower.step()
	}
	r.releaseCopied()
	r.moveHighWatermark()
	if r.leader != nil {
		r.leader.tellFollowers()
	} else if r.follower != nil {
		r.follower.tellLeader()
	}
	r.intake.answerAppended()
	r.audience.tell(r)
}

// assumeRole ends a role whose time is over, and takes up the one that is due.
func (r *Replica) assumeRole() {
	a := &r.assignment
	free := (!r.manager.resigned || len(a.Replicas) == 1) && r.owedRewind() == nil
	// A new partition's leader answers for it at once, but holds batches back until it is recorded.
	fresh := !r.self.recorded() && r.hasLog() && r.log.Err() == nil
	lead := free && a.Leader == r.self.Node && (fresh || r.intact())
	follow := free && r.anotherLeads() && r.whole() && !r.self.Lost

	if l := r.leader; l != nil && (!lead || l.epoch != a.LeaderEpoch) {
		r.leader = nil
		l.stop()
	}
	if f := r.follower; f != nil && (!follow || !f.current()) {
		r.follower = nil
		f.stop()
	}
	if lead && r.leader == nil {
		r.leader = newLeader(r)
		r.intake.awaitTurnedAway()
	}
	if follow && r.follower == nil {
		r.follower = newFollower(r)
	}
}

func (r *Replica) moveHighWatermark() {
	if r.log.Truncating() {
		return
	}
	switch {
	case r.leader != nil:
		r.highWatermark = max(r.highWatermark, r.leader.committedEnd())
	case r.follower != nil:
		r.highWatermark = max(r.highWatermark, r.follower.marks.highWatermark)
	}
	r.highWatermark = max(min(r.highWatermark, r.log.DurableEnd()), r.log.Start())
	r.stableEnd = r.log.StableEnd(r.highWatermark)
	r.doubted = r.doubted && !r.holdsAllCommitted()
	// A lone replica's follows from its log, and is not worth a checkpoint.
	if len(r.assignment.Replicas) > 1 && r.whole() {
		r.log.NoteCommitted(r.highWatermark)
	}
}

func (r *Replica) staged() {
	r.intake.timeStaged()
	if r.leader != nil {
		r.leader.feedFollowers()
	}
}

func (r *Replica) tick() {
	r.audit.tick()
	r.standing.tick()
	if r.relocation != nil {
		r.relocation.tick()
	}
	if r.leader != nil {
		r.leader.tick()
		r.intake.expireProduces()
	}
}

func (r *Replica) hasLog() bool { return r.log != nil && !r.wiped && r.fate == assigned }

// whole reports whether the log is the recorded one, and works.
func (r *Replica) whole() bool {
	return r.hasLog() && r.log.Err() == nil && (r.dir == r.self.Dir || r.relocation.copyOnRecord())
}

// intact reports whether the log may be read and changed now.
func (r *Replica) intact() bool { return r.whole() && !r.self.Lost && !r.log.Truncating() }

func (r *Replica) anotherLeads() bool {
	return r.assignment.Leader != NoLeader && r.assignment.Leader != r.self.Node
}

// BelowMinInSync reports whether too few replicas are in sync for anything to be committed.
func (r *Replica) BelowMinInSync() bool { return r.assignment.inSync() < r.assignment.MinInSync }

// compactedElsewhere is the offset below which every other replica is known to have compacted.
func (r *Replica) compactedElsewhere() engine.Offset {
	switch {
	case r.leader != nil:
		return r.leader.compactedElsewhere()
	case r.follower != nil:
		return r.follower.marks.compacted
	}
	return 0
}

// CheckLeader says why r cannot serve a client that believes in the given leader
// epoch (KIP-320), or nil. A client that names no epoch passes a negative one.
func (r *Replica) CheckLeader(epoch batch.Epoch) *kerr.Error {
	if code := r.checkEpoch(epoch); code != nil {
		return code
	}
	if r.leader == nil {
		return kerr.NotLeaderForPartition
	}
	return nil
}

func (r *Replica) checkEpoch(epoch batch.Epoch) *kerr.Error {
	switch current := r.assignment.LeaderEpoch; {
	case r.log.Err() != nil:
		return r.storageError()
	case epoch >= 0 && epoch < current:
		return kerr.FencedLeaderEpoch
	case epoch > current:
		return kerr.UnknownLeaderEpoch
	}
	return nil
}

// storageError is what a client hears when the log has failed it.
func (r *Replica) storageError() *kerr.Error {
	switch {
	case r.fate == deleted:
		return kerr.UnknownTopicOrPartition
	case r.fate == moved || r.wiped:
		return kerr.NotLeaderForPartition
	}
	return kerr.KafkaStorageError
}

// Usage is what a replica takes of a disk.
type Usage struct {
	Dir              *engine.Dir
	Bytes, Footprint int64 // See engine.Log.
	Lag              int64 // The committed offsets that it is known to lack.
}

// ID names the replica's partition.
func (r *Replica) ID() engine.LogID { return r.assignment.ID }

// Usage describes the replica's log.
func (r *Replica) Usage() Usage {
	u := Usage{Dir: r.log.Dir(), Bytes: r.log.Size(), Footprint: r.log.Footprint()}
	if r.follower != nil {
		u.Lag = int64(max(0, r.follower.marks.highWatermark-r.log.End()))
	}
	return u
}
