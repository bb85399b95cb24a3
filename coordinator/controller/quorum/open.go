package quorum

import (
	"errors"
	"fmt"
	"io/fs"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
)

func (n *Node) open() {
	id := raftlog.Identity{RaftID: n.newID(), Node: n.cfg.Node}
	var loaded state
	n.run(func() (err error) {
		loaded, err = n.load(id)
		return err
	}, func(err error) { n.opened(loaded, err) })
}

// load runs in a job. A node that will look for others first stores its Raft id, in a
// log of no cluster: whoever lists that id must find it here after a crash.
func (n *Node) load(id raftlog.Identity) (s state, err error) {
	f := n.file
	err = f.Open(func() (err error) {
		s, err = n.check()
		return err
	}, n.cfg.Logger)
	missing, alone := errors.Is(err, fs.ErrNotExist), len(n.cfg.Founders) <= 1 && n.cfg.Join == ""
	switch {
	case !missing && (err != nil || f.Cluster != ""):
		return s, err
	case alone && !n.cfg.Fresh:
		return s, fmt.Errorf("it is missing, though this node has run before. Is its disk mounted? %s", raftlog.RestoreAdvice)
	case alone:
		id.Cluster = n.cfg.Cluster
		s = firstState(foundingRoster([]link.Card{{Node: id.Node, RaftID: id.RaftID, Addr: n.cfg.Addr}}))
		return s, f.Create(id, s.firstFrame())
	case missing:
		return s, f.Create(id, &pb.Message{Snapshot: new(pb.Snapshot)})
	}
	return s, nil
}

func (n *Node) check() (state, error) {
	f := n.file
	switch {
	case f.Node != n.cfg.Node || f.Cluster != n.cfg.Cluster && f.Cluster != "" && !n.cfg.Fresh:
		return state{}, fmt.Errorf("it belongs to node %d of cluster %q, not to node %d of cluster %q. Check --node-id and --data-dir",
			f.Node, f.Cluster, n.cfg.Node, n.cfg.Cluster)
	case f.Cluster == "":
		return state{}, nil
	}
	return stored(f)
}

// stored returns the state that a log's entries apply to.
func stored(f *raftlog.File) (state, error) {
	snapshot, _ := f.Storage.Snapshot() // A MemoryStorage cannot fail.
	s, err := restore(snapshot)
	if err != nil {
		return s, raftlog.Unreadable(err)
	}
	return s, nil
}

func (n *Node) opened(s state, err error) {
	if n.failOn(err); n.stopping {
		return
	}
	if n.self = n.file.Identity; n.self.Cluster == "" {
		n.seek()
		return
	}
	n.seeker.stop()
	n.storage = storage{MemoryStorage: n.file.Storage, node: n, index: s.at.Index}
	hard, _, _ := n.file.Storage.InitialState()
	n.applied, n.disk.commit = s, hard.GetCommit()
	n.startRaft()
	n.followRoster(Roster{})
	if n.advance(); n.cfg.Addr == "" && !n.Alone() {
		n.fail(fmt.Errorf("this node is one of a cluster of %d, so it needs --peer-listen", len(n.Roster().Members)))
	}
	n.checkFlags()
}

// startRaft makes a Raft node from what is durable, as a restart of the process would.
func (n *Node) startRaft() {
	var err error
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        n.self.RaftID,
		Storage:                   &n.storage,
		Applied:                   n.Applied(),
		AsyncStorageWrites:        true,
		ElectionTick:              n.timing.Election,
		HeartbeatTick:             1,
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           64,
		MaxInflightBytes:          8 << 20,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    newRaftLogger(n.cfg.Logger),
	})
	if n.failOn(err); err == nil {
		n.disk.asked, _, _ = n.storage.InitialState()
		n.election.wait = 1
	}
	n.poke()
}

func (n *Node) dropRaft() {
	n.raft, n.proposed, n.disk.next, n.disk.current = nil, Position{}, write{}, nil
	n.cfg.Loop.StopTimer(&n.disk.retry)
}
