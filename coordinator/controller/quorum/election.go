package quorum

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/netio"
)

// stagger parts the campaigns of voters that have all seen their leader die.
const stagger = 20 * time.Millisecond

// election is a follower's clock. Raft's own is never ticked: it takes its randomness
// from outside netio, runs on during a slow write, and cannot be hurried.
type election struct {
	*view
	core *core
	disk *disk

	leader     int32
	leaderless int // Ticks.

	silence int // Ticks since the leader spoke.
	wait    int // Ticks until the next campaign.
	ballots int // Elections in a row that brought no leader.
	term    uint64
	// yielded says that it has put off its campaign for another's, which it does only
	// once between two of its own.
	yielded bool
	soon    netio.Timer
}

func (e *election) init(c *core, d *disk) {
	e.view, e.core, e.disk, e.leader, e.soon.Fire = c.view, c, d, Nobody, e.campaignIfLeaderless
}

// begin has a new Raft node campaign at its first tick.
func (e *election) begin() { e.wait = 1 }

// rest is a leader's tick. Once deposed, it soon campaigns again.
func (e *election) rest() { e.wait, e.silence = 2, 0 }

func (e *election) stop() { e.cfg.Loop.StopTimer(&e.soon) }

// noteLeader returns the node that has just ceased to be the leader, or Nobody.
func (e *election) noteLeader() (former int32) {
	former, leader := e.leader, e.core.leader()
	if leader == former {
		return Nobody
	}
	if e.leader, e.leaderless = leader, 0; leader != Nobody && !e.Alone() {
		e.ballots = 0
		e.cfg.Logger.Info("the metadata quorum has a leader", "node", leader, "term", e.core.term())
	}
	return former
}

// putOff draws the wait for an election timeout. It grows while elections fail, since
// the voters' disks may need longer than that.
func (e *election) putOff() {
	ticks := e.timing.Election << min(max(e.ballots-1, 0), 3)
	e.wait = ticks + 1 + int(e.random()%uint64(ticks))
}

func (e *election) tick() {
	if e.leader == Nobody {
		e.leaderless++
	}
	if e.silence++; e.silence >= e.timing.Election {
		_ = e.core.raft.ForgetLeader() // That ends its lease. It cannot fail.
	}
	if e.disk.ticks > 0 { // It would make a poor leader, or its vote has yet to leave.
		return
	}
	if e.wait--; e.wait <= 0 {
		e.campaign()
	}
}

// campaign starts with a pre-vote, which disturbs nobody, so it is soon tried again. A
// node that cannot win stays out, or others would yield to it.
func (e *election) campaign() {
	e.wait, e.yielded = 1+int(e.random()%2), false
	if e.member().Voter && e.Applied() > 0 && e.ReachesMajority() {
		_ = e.core.raft.Campaign() // It cannot fail.
		e.poke()
	}
}

// campaignIfOnlyVoter needs no clock, as there is nobody to wait for.
func (e *election) campaignIfOnlyVoter() bool {
	if !e.member().Voter || e.Roster().Voters() > 1 || e.stopping || !e.core.is(raft.StateFollower) {
		return false
	}
	e.campaign()
	return e.core.raft.HasReady()
}

// died ends the lease of a dead leader, and has the voters campaign one after another.
func (e *election) died(p *link.Peer) {
	e.poke()
	if !e.core.running() || e.core.leader() != p.Node {
		return
	}
	_ = e.core.raft.ForgetLeader()
	ahead := e.Roster().count(func(m Member) bool { return m.Voter && m.Node < e.cfg.Node && m.Node != p.Node })
	e.yielded = false
	e.cfg.Loop.After(&e.soon, time.Duration(ahead)*stagger+stagger/4)
}

func (e *election) campaignIfLeaderless() {
	if e.core.is(raft.StateFollower) && e.core.leader() == Nobody && !e.yielded && !e.disk.voteInDoubt() && e.disk.ticks == 0 {
		e.campaign()
	}
}

// ignores reports whether Raft is to be kept from an answer to a pre-vote.
func (e *election) ignores(m *pb.Message) bool {
	return m.GetType() == pb.MsgPreVoteResp && (e.yielded && !m.GetReject() || m.GetTerm() == 0)
}

// heard follows each message that Raft has taken.
func (e *election) heard(m *pb.Message) {
	kind := m.GetType()
	switch status := e.core.raft.BasicStatus(); {
	case status.GetTerm() != e.term:
		e.term, e.silence = status.GetTerm(), 0
		e.ballots++
		e.putOff()
	case status.Lead == m.GetFrom() && (kind == pb.MsgApp || kind == pb.MsgHeartbeat || kind == pb.MsgSnap):
		if e.ballots = 0; e.silence > 0 || e.wait <= e.timing.Election {
			e.putOff()
		}
		e.silence, e.yielded = 0, false
	}
}

// notePreVotes avoids a split vote: a node that backs another's campaign puts off its
// own. Of two that back each other, the one with the higher Raft id does.
func (e *election) notePreVotes(responses []*pb.Message) {
	for _, m := range responses {
		backs := m.GetType() == pb.MsgPreVoteResp && !m.GetReject() && m.GetTo() != e.self.RaftID
		if backs && !e.yielded && (!e.core.is(raft.StatePreCandidate) || m.GetTo() < e.self.RaftID) {
			e.yielded = true
			e.putOff()
		}
	}
}
