package sim_test

import (
	"syscall"
	"testing"
	"time"

	"millrace/coordinator/settings"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

// giveDisks makes a storm one in which replicas move between disks, and single disks die.
func (s *clusterStorm) giveDisks() *clusterStorm {
	s.manyDisks = true
	for _, b := range s.Brokers {
		b.Dirs = []string{disk1, disk2}
		b.Settings[settings.MoveRateKey] = pick(s.rand, "30000", "300000", "1GiB")
	}
	return s
}

// beginMoves has replicas on the move for as long as there is other trouble.
func (s *clusterStorm) beginMoves() {
	s.After(s.upTo(pick(s.rand, 20*time.Millisecond, 400*time.Millisecond)), s.beginMoves)
	if s.work.busy {
		s.relocate()
	}
}

func (s *clusterStorm) relocate() {
	p := s.partition()
	if s.bank != nil && s.rand.IntN(3) == 0 {
		p = s.bankPartition()
	}
	b := pick(s.rand, p.Leader(), pick(s.rand, p.Replicas()...), pick(s.rand, s.Brokers...))
	dir := pick(s.rand, b.Dirs...)
	s.Notef("move %s to %s of %s", p, dir, b)
	b.Try(p.RelocateRequest(dir))
	s.press(p)
}

func (s *clusterStorm) diskTroubles() []func() {
	if !s.manyDisks {
		return nil
	}
	return []func(){s.loseOneDisk, s.loseOneDisk, s.loseOneDisk, s.loseOneDisk}
}

// loseOneDisk spares the metadata. The disk comes back with what it held, at a restart.
func (s *clusterStorm) loseOneDisk() {
	if s.harm.destroyed {
		return
	}
	b := s.victim()
	dir := b.Dirs[1]
	s.Notef("%s of %s dies", dir, b)
	fault := b.Inject(simio.Fault{Ops: pick(s.rand, simio.Sync, simio.Changes|simio.Open|simio.Read), Path: dir, Err: syscall.EIO, Skip: s.rand.IntN(6)})
	s.harm.wounded = true
	s.harm.failing[b]++
	if s.rand.IntN(2) == 0 { // Long enough for its replicas to be given up.
		s.pass(3*time.Second + s.upTo(time.Second))
	}
	s.later(func() {
		s.Notef("%s of %s returns", dir, b)
		fault.Lift()
		if s.harm.failing[b]--; fault.Hits() > 0 {
			s.crashNode(b)
		}
	})
}

func (s *clusterStorm) finishMoves() {
	if s.manyDisks {
		s.AwaitOneCopyOfEach()
	}
}

func runDiskStorm(t *testing.T, seed uint64) (trace uint64) {
	s := newClusterStorm(t, seed).giveDisks()
	if seed%4 == 0 {
		return s.run(s.openBank, s.beginMoves)
	}
	return s.run(s.beginMoves)
}

func TestMovesAndDeadDisksLoseNothingInAStorm(t *testing.T) {
	sim.Seeds(t, 4, func(t *testing.T, seed uint64) { runDiskStorm(t, seed) })
}

func TestSameSeedGivesSameTraceWithMoves(t *testing.T) {
	sim.FewSeeds(t, func(t *testing.T, seed uint64) {
		want(t, "the second run's trace", runDiskStorm(t, seed), runDiskStorm(t, seed))
	})
}
