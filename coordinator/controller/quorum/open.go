package quorum

import (
	"errors"
	"fmt"
	"io/fs"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
)

func (n *Node) open() {
	id := raftlog.Identity{RaftID: n.newID(), Node: n.cfg.Node}
	var loaded state
	n.disk.run(func() (err error) {
		loaded, err = n.disk.load(id)
		return err
	}, func(err error) { n.opened(loaded, err) })
}

// load runs in a job. A node that will look for others first stores its Raft id, in a
// log of no cluster: whoever lists that id must find it here after a crash.
func (d *disk) load(id raftlog.Identity) (s state, err error) {
	f := d.file
	err = f.Open(func() (err error) {
		s, err = d.check()
		return err
	}, d.cfg.Logger)
	missing, alone := errors.Is(err, fs.ErrNotExist), len(d.cfg.Founders) <= 1 && d.cfg.Join == ""
	switch {
	case !missing && (err != nil || f.Cluster != ""):
		return s, err
	case alone && !d.cfg.Fresh:
		return s, fmt.Errorf("it is missing, though this node has run before. Is its disk mounted? %s", raftlog.RestoreAdvice)
	case alone:
		id.Cluster = d.cfg.Cluster
		s = firstState(foundingRoster([]link.Card{{Node: id.Node, RaftID: id.RaftID, Addr: d.cfg.Addr}}))
		return s, f.Create(id, s.firstFrame())
	case missing:
		return s, f.Create(id, &pb.Message{Snapshot: new(pb.Snapshot)})
	}
	return s, nil
}

func (d *disk) check() (state, error) {
	f := d.file
	switch {
	case f.Node != d.cfg.Node || f.Cluster != d.cfg.Cluster && f.Cluster != "" && !d.cfg.Fresh:
		return state{}, fmt.Errorf("it belongs to node %d of cluster %q, not to node %d of cluster %q. Check --node-id and --data-dir",
			f.Node, f.Cluster, d.cfg.Node, d.cfg.Cluster)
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

// create swaps the log of no cluster for a member's.
func (n *Node) create(cluster string, roster Roster) {
	id, s := n.self, firstState(roster)
	id.Cluster = cluster
	n.disk.run(func() error { return n.disk.file.Create(id, s.firstFrame()) }, func(err error) { n.opened(s, err) })
}

func (n *Node) opened(s state, err error) {
	if n.disk.failOn(err); n.stopping {
		return
	}
	if n.self = n.disk.file.Identity; n.self.Cluster == "" {
		n.seeker.start(n.disk.file.Path())
		return
	}
	n.seeker.stop()
	n.applied = s
	n.disk.opened()
	n.startRaft()
	n.followRoster(Roster{})
	if n.advance(); n.cfg.Addr == "" && !n.Alone() {
		n.fail(fmt.Errorf("this node is one of a cluster of %d, so it needs --peer-listen", len(n.Roster().Members)))
	}
	n.seeker.checkFlags()
}

func (n *Node) startRaft() {
	err := n.core.start()
	if n.disk.failOn(err); err == nil {
		n.disk.beginWrites()
		n.election.begin()
	}
	n.poke()
}

func (n *Node) dropRaft() {
	n.core.stop()
	n.disk.dropWrites()
}
