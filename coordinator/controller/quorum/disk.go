package quorum

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/raftlog"
	"millrace/netio"
)

const (
	// maxHeld is the number of messages waiting for the disk at which the node stops
	// taking Raft's. Their senders try again.
	maxHeld   = 1024
	fullRetry = 250 * time.Millisecond
)

// A StorageError is a failure of the log's file.
type StorageError struct {
	Path string
	Err  error
}

func (e StorageError) Error() string {
	return fmt.Sprintf("cannot use the metadata log %s: %v", e.Path, e.Err)
}

func (e StorageError) Unwrap() error { return e.Err }

// disk does one job at a time. All that Raft asks for meanwhile joins the next write.
type disk struct {
	*view
	owner   diskOwner
	file    *raftlog.File
	storage storage

	busy, closed bool
	// ticks is for how long the job, or a write that finds no space, has been going on.
	ticks int

	asked   *pb.HardState // The newest that Raft has asked to store.
	commit  uint64        // The durable commit index.
	current *write
	next    write
	retry   netio.Timer

	// snapshotFloor is a size that the entries must pass before a snapshot is tried again
	// unasked. It is zero unless the last one found no space.
	snapshotFloor int64
}

// A diskOwner hears what has become of the writes.
type diskOwner interface {
	// stored gets the messages that waited for a write.
	stored(then []*pb.Message)
	// restored gets the state in a leader's snapshot, once that is durable.
	restored(state)
	// abandoned says that a write which no other node has seen found no space.
	abandoned()
	fail(error)
}

// A write is what must be durable before some messages may go.
type write struct {
	state    *pb.HardState // Nil if there is nothing to do.
	vote     bool          // It changes the term or the vote.
	snapshot *pb.Snapshot
	entries  []*pb.Entry
	then     []*pb.Message

	restored state // From snapshot.
	refused  bool  // By a full disk.
}

func (d *disk) init(v *view, owner diskOwner) {
	d.view, d.owner, d.file, d.retry.Fire = v, owner, raftlog.New(v.cfg.Sys.FS(), v.cfg.Dir, v.cfg.MakeRoom), v.poke
}

// opened takes up a file whose snapshot is the applied state.
func (d *disk) opened() {
	hard, _, _ := d.file.Storage.InitialState()
	d.storage, d.commit = storage{MemoryStorage: d.file.Storage, applied: &d.applied, index: d.Applied()}, hard.GetCommit()
}

// beginWrites and dropWrites bracket the life of one Raft node.
func (d *disk) beginWrites() { d.asked, _, _ = d.storage.InitialState() }

func (d *disk) dropWrites() {
	d.next, d.current = write{}, nil
	d.cfg.Loop.StopTimer(&d.retry)
}

func (d *disk) close() {
	d.closed = true
	d.run(d.file.Close, d.failOn)
}

// add merges a MsgStorageAppend into the next write.
func (d *disk) add(m *pb.Message) {
	w := &d.next
	if m.Term != nil {
		w.vote = w.vote || m.GetTerm() != d.asked.GetTerm() || m.GetVote() != d.asked.GetVote()
		d.asked = &pb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Commit}
	}
	if m.GetSnapshot() != nil {
		w.snapshot, w.entries = m.GetSnapshot(), nil
	}
	if entries := m.GetEntries(); len(entries) > 0 {
		w.entries = slices.DeleteFunc(w.entries, func(e *pb.Entry) bool { return e.GetIndex() >= entries[0].GetIndex() })
		w.entries = append(w.entries, entries...)
	}
	w.state, w.then = d.asked, append(w.then, m.GetResponses()...)
}

// hold keeps a message back until the next write is durable.
func (d *disk) hold(m *pb.Message) { d.next.then = append(d.next.then, m) }

func (d *disk) crowded() bool { return len(d.next.then) >= maxHeld }

// voteInDoubt reports whether a crash could still take back the term or the vote.
func (d *disk) voteInDoubt() bool { return d.next.vote || d.current != nil && d.current.vote }

// rosterInDoubt reports whether a crash would bring back an older roster. Its voters may
// be gone, and without them Raft could not find out that the change was committed.
func (d *disk) rosterInDoubt() bool {
	return min(d.Roster().Edition.Index, d.Applied()) > d.commit
}

func (d *disk) tick() {
	if d.busy || d.current != nil {
		d.ticks++
	}
}

// run does work in a job, which has the file meanwhile, and then on the loop.
func (d *disk) run(work func() error, then func(error)) {
	var err error
	d.busy = true
	d.cfg.Loop.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work() }, Done: func() {
		d.busy = false
		if then(err); d.current == nil {
			d.ticks = 0
		}
		d.poke()
	}})
}

func (d *disk) failOn(err error) {
	if err != nil {
		d.owner.fail(StorageError{d.file.Path(), err})
	}
}

// startWrite reports whether it found something to do.
func (d *disk) startWrite() bool {
	switch {
	case d.busy || d.retry.Pending():
		return false
	case d.current != nil:
	case !d.stopping && d.snapshotDue():
		d.takeSnapshot()
		return true
	case d.next.state == nil && len(d.next.then) == 0 && !d.rosterInDoubt():
		return false
	default:
		d.current, d.next = new(d.next), write{}
		d.current.state = d.asked
	}
	if w := d.current; w.vote || w.snapshot != nil || len(w.entries) > 0 || d.rosterInDoubt() {
		d.run(func() error { return d.persist(w) }, d.persisted)
	} else { // At most the commit index moved, which Raft can work out again.
		d.complete(w)
	}
	return true
}

// persist runs in a job.
func (d *disk) persist(w *write) (err error) {
	frame := raftlog.NewFrame(w.state, w.entries)
	if frame.Snapshot = w.snapshot; w.snapshot == nil {
		return d.file.Append(frame)
	}
	if w.restored, err = restore(w.snapshot); err != nil {
		return err
	}
	if w.refused && d.cfg.MakeRoom != nil {
		d.cfg.MakeRoom()
	}
	return d.file.Replace(frame)
}

func (d *disk) persisted(err error) {
	w := d.current
	switch {
	case w == nil: // The node has failed meanwhile.
	case errors.Is(err, raftlog.ErrFull):
		d.diskFull(w, err)
	case err != nil:
		d.failOn(err)
	default:
		if d.commit = w.state.GetCommit(); w.refused {
			d.cfg.Logger.Info("the metadata log has space again")
		}
		d.complete(w)
	}
}

func (d *disk) complete(w *write) {
	d.current = nil
	d.store(w)
	d.owner.stored(w.then)
}

// store shows Raft what has become durable.
func (d *disk) store(w *write) {
	if w.snapshot != nil {
		d.failOn(d.storage.ApplySnapshot(w.snapshot))
		d.storage.index = w.restored.at.Index
		d.owner.restored(w.restored)
	}
	d.failOn(errors.Join(d.storage.Append(w.entries), d.storage.SetHardState(w.state)))
}

// diskFull has a member keep trying. A lone node can do better, since nobody else has seen the write.
func (d *disk) diskFull(w *write, err error) {
	if !w.refused {
		d.cfg.Logger.Warn("this node's metadata cannot change until disk space is freed", "path", d.file.Path(), "err", err)
	}
	if w.refused = true; !d.Alone() {
		d.cfg.Loop.After(&d.retry, fullRetry)
		return
	}
	d.owner.abandoned()
}
