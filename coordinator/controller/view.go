package controller

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// view is what the controller shows of itself.
type view struct {
	cluster, waiting atomic.Pointer[string]
	missing          []int32
}

func text(p *atomic.Pointer[string]) string {
	if s := p.Load(); s != nil {
		return *s
	}
	return ""
}

// ClusterID is empty until the node has founded or joined a cluster. Like Leader and
// Waiting, it may be called on any thread.
func (c *Controller) ClusterID() string { return text(&c.view.cluster) }

// Leader is the node that leads the metadata log, or -1 if none is known.
func (c *Controller) Leader() int32 { return c.leader.Load() }

// Waiting says what a starting node waits for. Once the node has registered it is empty,
// but for while a member's disk is stalled or full.
func (c *Controller) Waiting() string { return text(&c.view.waiting) }

func (c *Controller) updateView() {
	v := &c.view
	if leader := c.quorum.Leader(); c.leader.Swap(leader) != leader {
		c.calls.leaderChanged(leader)
	}
	if c.ClusterID() != c.quorum.Cluster() {
		v.cluster.Store(new(c.quorum.Cluster()))
	}
	switch {
	case c.quorum.Stalled():
		v.waiting.Store(new("the metadata log's disk is full, or is not finishing a write"))
	case !c.serving:
		v.waiting.Store(new(c.awaited()))
	default:
		v.waiting.Store(nil)
	}
	if missing := c.quorum.Missing(); !slices.Equal(missing, v.missing) {
		if v.missing = missing; c.cfg.Missing != nil && c.closed == nil {
			c.cfg.Missing(missing)
		}
	}
}

func (c *Controller) awaited() string {
	switch seeking := c.quorum.Seeking(); {
	case seeking != nil:
		return seeking.Error()
	case c.Leader() == quorum.Nobody && !c.quorum.ReachesMajority():
		return fmt.Sprintf("no quorum: most of the %d voters must be up, and this node cannot reach %s", c.quorum.Roster().Voters(), c.unreached())
	case c.Leader() == quorum.Nobody:
		return "no quorum yet: the voters are electing a leader"
	case !c.registration.asked:
		return fmt.Sprintf("copying the metadata from node %d", c.Leader())
	}
	return "registering"
}

func (c *Controller) unreached() string {
	var names []string
	for _, node := range c.quorum.Missing() {
		name := fmt.Sprint("node ", node)
		if p := c.quorum.Peer(node); p != nil && p.Refusal != "" {
			name += " (" + p.Refusal + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// A wait is first logged after firstNote, and then every noteInterval.
const firstNote, noteInterval = 2 * time.Second, 10 * time.Second

func (c *Controller) logWait() {
	t, waited := c.quorum.Timing(), c.ticks
	if c.serving {
		waited = c.quorum.Leaderless()
	}
	if waited%t.Ticks(noteInterval) != t.Ticks(firstNote) {
		return
	}
	if c.serving {
		c.cfg.Logger.Warn("metadata cannot change", "cause", c.awaited())
	} else {
		c.cfg.Logger.Info("not ready yet", "cause", c.awaited())
	}
}

// A Quorum is the metadata log's members, as its leader sees them.
type Quorum struct {
	Leader       int32
	Term, Commit uint64
	Members      []QuorumMember
}

// A QuorumMember is a voter or a learner. A time is zero if the leader has none.
type QuorumMember struct {
	Node   int32
	RaftID uint64
	Addr   string
	Voter  bool
	// Match is the last entry that it is known to have on disk.
	Match                   uint64
	LastHeard, LastCaughtUp time.Time
}

// DescribeQuorum asks the leader, from any loop. done runs on that loop.
func (c *Controller) DescribeQuorum(from *netio.Loop, done func(Quorum, *metadata.Error)) {
	call := &call{describe: true, weight: 1}
	call.done = func(a answer) {
		c.loop.Send(from, &netio.Task{Run: func() { done(a.quorum, a.err) }})
	}
	from.Send(c.loop, &netio.Task{Run: func() { c.calls.admit(call) }})
}

func (c *Controller) describeQuorum() answer {
	if !c.quorum.Leads() {
		return answer{err: metadata.Errorf(kerr.KafkaStorageError, "the metadata log's disk is full")}
	}
	commit, members := c.quorum.Describe()
	q := Quorum{Leader: c.cfg.Broker.ID, Term: c.quorum.Term(), Commit: commit}
	for _, m := range members {
		q.Members = append(q.Members, QuorumMember{m.Node, m.RaftID, m.Addr, m.Voter, m.Match, m.LastHeard, m.LastCaughtUp})
	}
	return answer{quorum: q}
}
