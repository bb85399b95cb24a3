package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

// A raftLog joins a Raft node to its file. It does one piece of work at a time:
// while busy, none of its methods may be called, and the job has the file.
type raftLog struct {
	loop   *netio.Loop
	logger *slog.Logger
	file   logFile
	// apply gets each committed entry, once and in order.
	apply func(*pb.Entry) error
	// finished is called at the end of every job, with its error.
	finished func(error)

	// node is nil at first, and after a full disk refused what it took for written.
	node    *raft.RawNode
	applied uint64
	busy    bool
	// snapshotFloor is a size that the file must pass before a snapshot is tried again.
	snapshotFloor int64
}

// run does work in a job. If that succeeds, it calls then, unless nil, on the loop.
func (r *raftLog) run(work, then func() error) {
	var err error
	r.busy = true
	r.loop.Go(&netio.Job{
		Class: netio.Persist,
		Work:  func() { err = work() },
		Done: func() {
			r.busy = false
			if err == nil && then != nil {
				err = then()
			}
			r.finished(err)
		},
	})
}

// restore returns the image that the log's entries apply to.
func (r *raftLog) restore() (*metadata.Image, error) {
	snapshot, err := r.file.storage.Snapshot()
	if err != nil {
		return nil, err
	}
	r.applied = snapshot.GetMetadata().GetIndex()
	image, err := metadata.Restore(snapshot.GetData())
	if err != nil {
		return nil, unreadable(fmt.Errorf("its snapshot: %w", err))
	}
	return image, nil
}

// start makes a node from what is durable, as a restart of the process would. An
// only voter has nobody to wait for or to send heartbeats to, so it campaigns at
// once and needs no clock.
func (r *raftLog) start() (err error) {
	r.node, err = raft.NewRawNode(&raft.Config{
		ID:                        r.file.raftID,
		Storage:                   r.file.storage,
		Applied:                   r.applied,
		ElectionTick:              10,
		HeartbeatTick:             1,
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           16,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		Logger:                    newRaftLogger(r.logger),
	})
	if err != nil {
		return err
	}
	return r.node.Campaign()
}

// leads reports whether this node leads and has applied all of its log, so that
// the next entry will meet exactly the present image.
func (r *raftLog) leads() bool {
	_, last := indexRange(r.file.storage)
	return r.node.BasicStatus().RaftState == raft.StateLeader && r.applied == last
}

// A position names one entry, for ever.
type position struct{ term, index uint64 }

// propose offers an entry. It needs leads, and no Ready waiting.
func (r *raftLog) propose(data []byte) (position, error) {
	return position{r.node.BasicStatus().GetTerm(), r.applied + 1}, r.node.Propose(data)
}

// advance takes the node's next Ready: it persists first, and acts afterwards.
func (r *raftLog) advance() error {
	ready := r.node.Ready()
	state := ready.HardState
	if raft.IsEmptyHardState(state) {
		state, _, _ = r.file.storage.InitialState()
	}
	if !ready.MustSync { // At most the commit index moved, which Raft can work out again.
		return r.act(ready, state)
	}
	r.run(
		func() error { return r.file.append(newFrame(state, ready.Entries)) },
		func() error { return r.act(ready, state) },
	)
	return nil
}

func (r *raftLog) act(ready raft.Ready, state *pb.HardState) error {
	if err := errors.Join(r.file.storage.Append(ready.Entries), r.file.storage.SetHardState(state)); err != nil {
		return err
	}
	r.node.Advance(ready) // First, since applying may end the controller and drop the node.
	for _, entry := range ready.CommittedEntries {
		if err := r.apply(entry); err != nil {
			return unreadable(fmt.Errorf("entry %d: %w", entry.GetIndex(), err))
		}
		r.applied = entry.GetIndex()
	}
	return nil
}

// maxReplayed bounds the entries that a start applies. Their bytes say little of
// the work: a registration is tiny, and touches every partition that its node leads.
const maxReplayed = 256

// snapshotDue reports whether the entries are too many or have outgrown threshold.
// They must also outgrow the last snapshot, or a large image would be rewritten for
// every few changes.
func (r *raftLog) snapshotDue(threshold int64) bool {
	first, _ := indexRange(r.file.storage)
	if r.applied < first || r.file.end <= r.snapshotFloor {
		return false
	}
	grown := r.file.end - r.file.snapshotEnd
	return r.applied-first >= maxReplayed || grown >= max(threshold, r.file.snapshotEnd-firstFrame)
}

// snapshot replaces the applied entries with image, which must be their result.
func (r *raftLog) snapshot(image *metadata.Image) {
	r.run(func() error {
		err := r.compact(image.Snapshot())
		r.snapshotFloor = 0
		if errors.Is(err, errFull) {
			r.logger.Warn("no room for a metadata snapshot; the log grows meanwhile", "err", err)
			r.snapshotFloor = r.file.end + headroom
			return nil
		}
		return err
	}, nil)
}

// compact runs in a job. The storage is the job's, since the node rests meanwhile.
func (r *raftLog) compact(image []byte) error {
	storage := r.file.storage
	state, members, _ := storage.InitialState()
	term, err := storage.Term(r.applied)
	if err != nil {
		return err
	}
	first := newFrame(state, nil)
	first.Snapshot = &pb.Snapshot{Data: image, Metadata: &pb.SnapshotMetadata{Index: new(r.applied), Term: &term, ConfState: members}}
	if _, last := indexRange(storage); last > r.applied {
		if first.Entries, err = storage.Entries(r.applied+1, last+1, math.MaxUint64); err != nil {
			return err
		}
	}
	if err := r.file.replace(first); err != nil {
		return err
	}
	if _, err := storage.CreateSnapshot(r.applied, members, image); err != nil {
		return err
	}
	return storage.Compact(r.applied)
}
