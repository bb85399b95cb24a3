package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"millrace/broker/stats"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio"
	"millrace/netio/tally"
)

const (
	// samplePatience is how long a sample waits for a loop or a disk.
	samplePatience = time.Second
	// voterSilence is how long a voter may go unheard and still count as in touch.
	voterSilence = 5 * time.Second
)

// A Sampler takes snapshots of a node. It may be used from any goroutines, but not on a loop.
// It costs nothing between samples.
type Sampler struct {
	node *Node

	mu      sync.Mutex
	shards  []*probe[shardSample]
	control *probe[tally.Latency]
	quorum  *probe[stats.Quorum]
	spaces  []*probe[dirSpace] // By directory.

	surveyed *metadata.Image
	cluster  stats.Cluster
}

// A shardSample is a copy of one shard's figures.
type shardSample struct {
	counters stats.Counters
	topics   map[metadata.TopicID]stats.Topic
	load     stats.Load
	turns    tally.Latency
	holdings []stats.Holdings // By directory.
}

type dirSpace struct{ free, size int64 }

// NewSampler may be called at any time in the node's life.
func (n *Node) NewSampler() *Sampler { return &Sampler{node: n} }

// Sample waits a second at most for the loops and the disks, and less if ctx ends.
func (s *Sampler) Sample(ctx context.Context) *stats.Snapshot {
	n := s.node
	snap := &stats.Snapshot{Node: n.cfg.NodeID, Ready: n.Ready() == nil, Serving: n.Serving(), Quorum: stats.Quorum{Leader: -1}}
	if !snap.Serving {
		return snap
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, samplePatience)
	defer cancel()
	if s.control == nil {
		s.makeProbes()
	}
	s.askAll(ctx)
	s.addDirs(snap)
	s.addLoops(snap)
	if image := n.Image(); image != s.surveyed {
		s.surveyed, s.cluster = image, stats.Survey(image, n.cfg.NodeID)
	}
	snap.Cluster, snap.ConnectionLimit = s.cluster, n.cfg.maxConnections()
	if snap.Quorum.Leader = n.controller.Leader(); snap.Quorum.Leader == n.cfg.NodeID && s.quorum.last.Voters > 0 {
		snap.Quorum = s.quorum.last
	}
	return snap
}

// Serving reports whether the node has started, and has not stopped.
func (n *Node) Serving() bool {
	select {
	case <-n.Done():
		return false
	default:
		return n.lifecycle.serving.Load()
	}
}

func (s *Sampler) makeProbes() {
	n := s.node
	for _, shard := range n.shards {
		s.shards = append(s.shards, loopProbe(shard.loop, shard.sample))
	}
	s.control = loopProbe(n.control, n.control.Turns)
	s.quorum = &probe[stats.Quorum]{clock: n.control.Clock, ask: func(answer func(stats.Quorum)) {
		post(n.control, func() { n.sampleQuorum(answer) })
	}}
	for _, dir := range n.storage.Dirs() {
		s.spaces = append(s.spaces, &probe[dirSpace]{clock: n.control.Clock, ask: func(answer func(dirSpace)) {
			go func() { answer(spaceOf(dir)) }() // Not in a job, where a hung disk would take a loop's worker.
		}})
	}
}

func loopProbe[T any](loop *netio.Loop, read func() T) *probe[T] {
	return &probe[T]{clock: loop.Clock, ask: func(answer func(T)) { post(loop, func() { answer(read()) }) }}
}

func (s *Sampler) askAll(ctx context.Context) {
	type question interface {
		send()
		await(context.Context)
	}
	all := []question{s.control, s.quorum}
	for _, p := range s.shards {
		all = append(all, p)
	}
	for _, p := range s.spaces {
		all = append(all, p)
	}
	for _, q := range all {
		q.send()
	}
	for _, q := range all {
		q.await(ctx)
	}
}

func (s *Sampler) addDirs(snap *stats.Snapshot) {
	for i, dir := range s.node.storage.Dirs() {
		space := s.spaces[i].last
		snap.Dirs = append(snap.Dirs, stats.Dir{Path: s.node.dirPaths[i], Failed: dir.Err() != nil, Size: space.size, Free: space.free})
	}
}

func (s *Sampler) addLoops(snap *stats.Snapshot) {
	snap.Topics = map[metadata.TopicID]stats.Topic{}
	for i, p := range s.shards {
		part := &p.last
		snap.Counters.Add(&part.counters)
		snap.Load.Add(part.load)
		for id, t := range part.topics {
			t.Add(snap.Topics[id].Traffic)
			snap.Topics[id] = t
		}
		for dir := range part.holdings {
			snap.Dirs[dir].Add(&part.holdings[dir])
		}
		snap.Loops = append(snap.Loops, stats.Loop{Name: fmt.Sprintf("shard-%d", i), Lag: p.took, Stuck: p.stuck(), Turns: part.turns})
	}
	// A shard that has heard of a topic's deletion has dropped its part, and the others' would pass for a fall.
	image := s.node.Image()
	maps.DeleteFunc(snap.Topics, func(id metadata.TopicID, _ stats.Topic) bool { return image.TopicByID(id) == nil })
	snap.Loops = append(snap.Loops, stats.Loop{Name: "control", Lag: s.control.took, Stuck: s.control.stuck(), Turns: s.control.last})
}

// sample runs on the shard's loop.
func (s *shard) sample() shardSample {
	out := shardSample{
		topics: make(map[metadata.TopicID]stats.Topic, len(s.traffic)), turns: s.loop.Turns(), holdings: s.sampleHoldings(),
		load: stats.Load{Connections: len(s.conns), MemoryUsed: s.memory.used(), MemoryLimit: s.memory.limit, Starved: len(s.memory.waiting)},
	}
	out.load.Moves, out.load.BytesToMove = s.replicas.Moves()
	out.counters.Add(&s.counters)
	out.counters.ConnectionsRefused = s.complaints.total
	out.counters.LoginsFailed, out.counters.Denials = s.audit.Totals()
	for id, traffic := range s.traffic {
		if t := s.topics.byID[id]; t != nil {
			out.topics[id] = stats.Topic{Name: t.Name, Traffic: *traffic}
		}
	}
	return out
}

func (s *shard) sampleHoldings() []stats.Holdings {
	dirs := s.node.storage.Dirs()
	all := make([]stats.Holdings, len(dirs))
	for _, store := range s.node.storage.Stores(s.index) { // A directory that was dead at the start has none.
		i := slices.Index(dirs, store.Dir())
		all[i] = stats.Holdings{Replicas: store.Len(), Full: store.Full(), Commits: store.CommitStats(), Scrub: store.Scrubbed()}
		for l := range store.Logs() {
			all[i].LogBytes += l.Size()
		}
	}
	return all
}

// spaceOf is zero for a filesystem that does not say.
func spaceOf(dir *engine.Dir) dirSpace {
	free, size, err := dir.Space()
	if err != nil {
		return dirSpace{}
	}
	return dirSpace{free, size}
}

// sampleQuorum runs on the control loop. It answers with nothing unless this node leads.
func (n *Node) sampleQuorum(answer func(stats.Quorum)) {
	if n.controller.Leader() != n.cfg.NodeID || n.lifecycle.stopping {
		answer(stats.Quorum{})
		return
	}
	n.controller.DescribeQuorum(n.control, func(q controller.Quorum, _ *metadata.Error) {
		voters := slices.DeleteFunc(q.Members, func(m controller.QuorumMember) bool { return !m.Voter })
		out := stats.Quorum{Leader: q.Leader, Term: q.Term, Commit: q.Commit, Voters: len(voters)}
		for _, m := range voters {
			if m.Node == q.Leader || n.control.Now().Sub(m.LastHeard) < voterSilence {
				out.VotersHeard++
			}
		}
		answer(out)
	})
}
