package quorum

import (
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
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

// disk does one job at a time. All that Raft asks for meanwhile joins the next write.
type disk struct {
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

// voteInDoubt reports whether a crash could still take back the term or the vote.
func (d *disk) voteInDoubt() bool { return d.next.vote || d.current != nil && d.current.vote }

// rosterInDoubt reports whether a crash would bring back an older roster. Its voters may
// be gone, and without them Raft could not find out that the change was committed.
func (n *Node) rosterInDoubt() bool {
	return min(n.Roster().Edition.Index, n.Applied()) > n.disk.commit
}

// Stalled reports whether a write has been going on, or finding no space, for an election
// timeout. A lone node has no ticks to tell that by.
func (n *Node) Stalled() bool { return n.disk.ticks >= n.timing.Election }

func (n *Node) tickDisk() {
	if n.disk.busy || n.disk.current != nil {
		n.disk.ticks++
	}
}

// run does work in a job, which has the file meanwhile, and then on the loop.
func (n *Node) run(work func() error, then func(error)) {
	var err error
	n.disk.busy = true
	n.cfg.Loop.Go(&netio.Job{Class: netio.Persist, Work: func() { err = work() }, Done: func() {
		n.disk.busy = false
		if then(err); n.disk.current == nil {
			n.disk.ticks = 0
		}
		n.poke()
	}})
}

func (n *Node) failOn(err error) {
	if err != nil {
		n.failStorage(err)
	}
}

// startWrite reports whether it found something to do.
func (n *Node) startWrite() bool {
	d := &n.disk
	switch {
	case d.busy || d.retry.Pending():
		return false
	case d.current != nil:
	case !n.stopping && n.snapshotDue():
		n.takeSnapshot()
		return true
	case d.next.state == nil && len(d.next.then) == 0 && !n.rosterInDoubt():
		return false
	default:
		d.current, d.next = new(d.next), write{}
		d.current.state = d.asked
	}
	if w := d.current; w.vote || w.snapshot != nil || len(w.entries) > 0 || n.rosterInDoubt() {
		n.run(func() error { return n.persist(w) }, n.persisted)
	} else { // At most the commit index moved, which Raft can work out again.
		n.complete(w)
	}
	return true
}

// persist runs in a job.
func (n *Node) persist(w *write) (err error) {
	frame := raftlog.NewFrame(w.state, w.entries)
	if frame.Snapshot = w.snapshot; w.snapshot == nil {
		return n.file.Append(frame)
	}
	if w.restored, err = restore(w.snapshot); err != nil {
		return err
	}
	if w.refused && n.cfg.MakeRoom != nil {
		n.cfg.MakeRoom()
	}
	return n.file.Replace(frame)
}

func (n *Node) persisted(err error) {
	w := n.disk.current
	switch {
	case w == nil: // The node has failed meanwhile.
	case errors.Is(err, raftlog.ErrFull):
		n.diskFull(w, err)
	case err != nil:
		n.failStorage(err)
	default:
		if n.disk.commit = w.state.GetCommit(); w.refused {
			n.cfg.Logger.Info("the metadata log has space again")
		}
		n.complete(w)
	}
}

func (n *Node) complete(w *write) {
	n.disk.current = nil
	n.store(w)
	n.deliver(w.then)
}

// store shows Raft what has become durable.
func (n *Node) store(w *write) {
	if w.snapshot != nil {
		before := n.Roster()
		n.failOn(n.storage.ApplySnapshot(w.snapshot))
		n.applied, n.storage.index = w.restored, w.restored.at.Index
		n.followRoster(before)
	}
	n.failOn(errors.Join(n.storage.Append(w.entries), n.storage.SetHardState(w.state)))
}

// diskFull has a member keep trying. A lone node can do better, since nobody else has
// seen the write: it drops the Raft node that believes in it, and says that it failed.
func (n *Node) diskFull(w *write, err error) {
	if !w.refused {
		n.cfg.Logger.Warn("this node's metadata cannot change until disk space is freed", "path", n.file.Path(), "err", err)
	}
	if w.refused = true; !n.Alone() {
		n.cfg.Loop.After(&n.disk.retry, fullRetry)
		return
	}
	n.dropRaft()
	n.cfg.Full()
}

// storage is the durable log, as Raft reads it.
type storage struct {
	*raft.MemoryStorage
	node  *Node
	index uint64 // Of the snapshot.
	// wanted says that a follower is waiting for a newer snapshot.
	wanted bool
}

// Snapshot withholds one that may not list its recipient, who would ignore it.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	if s.wanted = s.node.Roster().Edition.Index > s.index; s.wanted {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return s.MemoryStorage.Snapshot()
}

// InitialState matches what has been applied, where Raft takes up. For a lone node that starts
// it anew, that may be past the stored commit index, and past changes to the snapshot's roster.
func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	hard, members, err := s.MemoryStorage.InitialState()
	if applied := s.node.applied; applied.at.Index > s.index {
		members = applied.roster.confState()
	}
	return &pb.HardState{Term: new(hard.GetTerm()), Vote: new(hard.GetVote()), Commit: new(max(hard.GetCommit(), s.node.Applied()))}, members, err
}
