package replication

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
)

const (
	// After a pause of waitTicks, batches are refused where they would wait, so that they hold
	// up no link or connection. After pauseTicks the move is given up, if it still can be.
	waitTicks  = 5
	pauseTicks = 50
)

// A relocation takes a replica's log to another of the node's directories.
//
// The one step that counts is the cluster's record of the directory. It is asked for while
// the two logs are equal and neither takes a batch, so after a crash whichever is on record
// has all that was acknowledged, and the other is a stray. A request holds for one partition
// epoch. Once the assignment shows another, its outcome is known and it can have no later one.
type relocation struct {
	replica *Replica

	wanted *engine.Store // The log's own, if the move has been called off.
	move   *engine.Move  // Nil until the way is clear.
	paused int           // Ticks.

	asked  Report // The last request, if it has a State.
	waited int    // Ticks since then.
}

// Relocate asks that a partition's log be kept in a directory, in place of any earlier wish.
// If the shard has no such log yet, it says so, and remembers the wish for when it has.
func (m *Manager) Relocate(id engine.LogID, dir *engine.Dir) *kerr.Error {
	i := slices.IndexFunc(m.stores, func(s *engine.Store) bool { return s.Dir() == dir })
	r := m.replicas[id]
	switch {
	case i < 0 || dir.Err() != nil || m.resigned:
		return kerr.KafkaStorageError
	case r == nil || !r.hasLog() || r.self.Lost && r.anotherLeads():
		m.shelves.prefer(id, m.stores[i])
		return kerr.ReplicaNotAvailable
	case r.log.Err() != nil || r.self.Lost || r.log.Dir() != dir && !r.relocation.boundFor(dir) && !dir.Fits(r.log.Size()):
		return kerr.KafkaStorageError
	}
	if r.relocation == nil {
		r.relocation = &relocation{replica: r}
	}
	r.relocation.wanted = m.stores[i]
	r.update()
	return nil
}

// boundFor is false of a nil relocation.
func (c *relocation) boundFor(dir *engine.Dir) bool { return c != nil && c.wanted.Dir() == dir }

// SetMoveRate limits the bytes a second that the whole node copies between its directories.
func (m *Manager) SetMoveRate(rate int64) { m.mover.SetRate(rate) }

// Future describes the copy that a move is making of the replica's log, if there is a move.
func (r *Replica) Future() (_ Usage, moving bool) {
	switch c := r.relocation; {
	case c == nil:
		return Usage{}, false
	case c.move == nil:
		return Usage{Dir: c.wanted.Dir(), Lag: int64(r.log.End() - r.log.Start())}, true
	default:
		bytes, lag := c.move.Progress()
		return Usage{Dir: c.move.Copy().Dir(), Bytes: bytes, Footprint: bytes, Lag: lag}, true
	}
}

// Moves counts the replicas that are moving between directories, and the bytes left to copy.
func (m *Manager) Moves() (count int, bytesLeft int64) {
	for r := range m.Replicas() {
		if future, moving := r.Future(); moving {
			count, bytesLeft = count+1, bytesLeft+r.log.Size()-future.Bytes
		}
	}
	return count, bytesLeft
}

// step does what the two logs and the assignment, as they are now, call for. It may end the relocation.
func (c *relocation) step() {
	if c.move != nil {
		c.steer()
	}
	if c.replica.relocation == c && c.move == nil {
		c.begin()
	}
	c.replica.manager.upkeep.keepTicking()
}

func (c *relocation) begin() {
	r, m := c.replica, c.replica.manager
	switch {
	case !r.hasLog() || r.log.Err() != nil || r.self.Lost || r.log.Dir() == c.wanted.Dir() || m.resigned:
		r.relocation = nil
	case r.whole() && !r.standing.strays && !m.shelves.clearing(r.ID()):
		*c = relocation{replica: r, wanted: c.wanted, move: m.mover.Begin(r.log, c.wanted)}
		c.move.MayPause = m.cfg.Controller.Reachable
		m.shelves.add(c.move.Copy())
		m.cfg.Logger.Info("moving a replica", "partition", r.log.String(), "from", r.log.Dir().Path(), "to", c.wanted.Dir().Path(), "bytes", r.log.Size())
	}
}

func (c *relocation) steer() {
	r := c.replica
	switch target := c.move.Copy().Dir(); {
	case r.fate != assigned:
		c.abandon(nil)
	case c.awaitsRecord() || r.manager.closed && c.copyOnRecord():
		if r.manager.resigned {
			c.move.Refuse()
		}
	case c.copyOnRecord() && target.Err() != nil && r.log.Err() == nil && !r.self.Lost:
		c.askForRecord(r.log.Dir()) // The old log is still as good, and its disk works.
	case c.copyOnRecord():
		c.finish()
	case c.wanted.Dir() != target || r.manager.resigned:
		c.abandon(nil)
	case c.obstacle() != nil:
		c.abandon(c.obstacle())
	case c.move.Ready():
		c.askForRecord(target)
	}
}

func (c *relocation) obstacle() error {
	switch r := c.replica; {
	case c.move.Err() != nil:
		return c.move.Err()
	case !r.whole() || r.self.Lost:
		return errors.New("the replica is offline")
	case c.paused >= pauseTicks && !c.move.Ready():
		return errors.New("a disk is too slow to finish it")
	}
	return nil
}

func (c *relocation) awaitsRecord() bool {
	return c.asked.State != 0 && c.asked.PartitionEpoch == c.replica.assignment.PartitionEpoch
}

// copyOnRecord reports whether the cluster has recorded a move that the replica has not
// finished. It is false of a nil relocation.
func (c *relocation) copyOnRecord() bool {
	return c != nil && c.move != nil && c.move.Ready() && c.replica.self.Dir == c.move.Copy().Dir().ID()
}

func (c *relocation) askForRecord(dir *engine.Dir) {
	r, m := c.replica, c.replica.manager
	c.waited, c.asked = 0, Report{
		ID: r.ID(), BrokerEpoch: m.links.peers[r.self.Node].Epoch, State: Moved, Dir: dir.ID(), PartitionEpoch: r.assignment.PartitionEpoch,
	}
	m.cfg.Controller.Report(c.asked)
}

func (c *relocation) finish() {
	r, old, move := c.replica, c.replica.log, c.move
	move.Finish()
	c.move = nil
	r.attach(move.Copy())
	r.manager.shelves.delete(old)
	r.manager.cfg.Logger.Info("moved a replica", "partition", r.log.String(), "from", old.Dir().Path(), "to", r.log.Dir().Path())
}

// abandon ends the move. It keeps the wish, which may be for another directory by now, unless there is a cause.
func (c *relocation) abandon(cause error) {
	r, move := c.replica, c.move
	move.Cancel()
	c.move = nil
	r.manager.shelves.delete(move.Copy())
	if cause != nil {
		r.relocation = nil
		r.manager.cfg.Logger.Warn("gave up moving a replica, which stays where it was", "partition", r.log.String(), "to", move.Copy().Dir().Path(), "cause", cause)
	}
}

func (c *relocation) tick() {
	if c.move != nil && c.move.Paused() {
		if c.paused++; c.paused == waitTicks {
			c.move.Refuse()
		}
		if c.waited++; c.waited >= repeatTicks && c.awaitsRecord() {
			c.waited = 0
			c.replica.manager.cfg.Controller.Report(c.asked)
		}
	}
	c.replica.update()
}
