package stats

import (
	"time"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio/tally"
)

// A Snapshot is one node at about one moment. It is its caller's own.
type Snapshot struct {
	Node  int32
	Ready bool // Clients can produce.
	// Serving is false while the node starts and once it has stopped. All below is empty then.
	Serving bool

	Counters
	// Topics has the traffic of each topic that exists and has had some through this node.
	Topics map[metadata.TopicID]Topic
	Load
	ConnectionLimit int

	Loops   []Loop // The shards, and then the control loop.
	Dirs    []Dir
	Cluster Cluster
	Quorum  Quorum
}

// A Topic is one topic's part of a node's traffic.
type Topic struct {
	Name string
	Traffic
}

// Load is what a node holds now.
type Load struct {
	Connections int
	// Memory is for requests and answers in flight. Starved connections are waiting for some.
	MemoryUsed, MemoryLimit, Starved int
	// Moves are replicas on their way to another directory.
	Moves       int
	BytesToMove int64
}

// Add counts all that other has.
func (l *Load) Add(other Load) {
	l.Connections += other.Connections
	l.MemoryUsed += other.MemoryUsed
	l.MemoryLimit += other.MemoryLimit
	l.Starved += other.Starved
	l.Moves += other.Moves
	l.BytesToMove += other.BytesToMove
}

// A Loop is one event loop.
type Loop struct {
	Name string
	// Lag is how long the loop took to get to the sampler's task. If it is Stuck it has yet to,
	// and its part of the snapshot is the last that it gave.
	Lag   time.Duration
	Stuck bool
	Turns tally.Latency // How long each ran, which is how long it kept new events waiting.
}

// A Dir is one data directory.
type Dir struct {
	Path   string
	Failed bool
	// Size and Free are its filesystem's. They are zero if that has never said.
	Size, Free int64
	Holdings
}

// Holdings is what some shards keep in one directory, and what they have done there.
type Holdings struct {
	Replicas int
	LogBytes int64
	Full     bool // Some log is being refused space.
	Commits  engine.CommitStats
	Scrub    engine.ScrubReport
}

// Add counts all that other has.
func (h *Holdings) Add(other *Holdings) {
	h.Replicas += other.Replicas
	h.LogBytes += other.LogBytes
	h.Full = h.Full || other.Full
	h.Commits.Add(&other.Commits)

	s, more := &h.Scrub, &other.Scrub
	s.Bytes, s.Passes, s.Found = s.Bytes+more.Bytes, s.Passes+more.Passes, s.Found+more.Found
	s.Rebuilt, s.Blemished = s.Rebuilt+more.Rebuilt, s.Blemished+more.Blemished
	if s.Oldest.IsZero() || !more.Oldest.IsZero() && more.Oldest.Before(s.Oldest) {
		s.Oldest = more.Oldest
	}
}

// Quorum is the state of the metadata log. Only its leader knows more than Leader.
type Quorum struct {
	Leader int32 // -1 if this node knows of none.

	Term, Commit        uint64
	Voters, VotersHeard int // The latter have answered lately.
}
