package sim_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

// A doubtStorm befalls a partition after one replica's last commit has rotted.
type doubtStorm struct {
	*stage
	replicas []*sim.Broker
	// holders have every record, undamaged, and the partition has never gone on without them while they were away.
	holders []*sim.Broker
	away    map[*sim.Broker]time.Duration // When each was last seen down or fenced.
}

// forfeit reports whether the partition has gone on without any holder, which may lose the records.
func (s *doubtStorm) forfeit() bool {
	for _, b := range s.holders {
		if !b.Running() || s.fenced(b) {
			s.away[b] = s.Elapsed()
		}
	}
	return len(s.holders) == 0
}

// passedOver reports whether b has lost its claim to lead, with reason. A leader may hear late of its return.
func (s *doubtStorm) passedOver(b *sim.Broker) bool {
	return !s.p.InSync(b) && !slices.Contains(s.p.State().Eligible, b.ID) && (s.fenced(b) || s.Elapsed()-s.away[b] < 50*time.Millisecond)
}

func TestARottedLastCommitIsLostOnlyWithoutItsHolders(t *testing.T) {
	sim.Seeds(t, 20, func(t *testing.T, seed uint64) {
		replicas := 3 + int(seed%2)
		allButOne := sim.Settings{"min.insync.replicas": strconv.Itoa(replicas - 1)}
		s := &doubtStorm{stage: newStageOf(t, seed, replicas, patient, allButOne), away: map[*sim.Broker]time.Duration{}}
		s.replicas = s.Others(s.controller)
		s.rot()
		s.OnChange = func(*sim.Partition, metadata.Partition) { s.holders = slices.DeleteFunc(s.holders, s.passedOver) }
		for range 25 {
			s.strike()
			if s.Within(time.Duration(1<<s.Rand().IntN(12))*time.Millisecond, s.forfeit) {
				return
			}
		}
		if !s.Until(s.forfeit, s.heal) {
			wantWhole(t, s.Cluster)
		}
	})
}

// rot has batches acknowledged, perhaps with a follower away, and damages a member's copy in a power cut.
func (s *doubtStorm) rot() {
	s.p.Produce(sim.AcksAll, "a")
	members := slices.Clone(s.replicas)
	if away := s.Rand().IntN(3); away > 0 {
		s.remove(members[away])
		members = slices.Delete(members, away, away+1)
		s.awaitISR(members...)
	}
	victim, values := members[s.Rand().IntN(len(members))], s.Values(10, 1000)
	s.commitTogetherOn(victim, values)
	s.holders = slices.DeleteFunc(members, func(b *sim.Broker) bool { return b == victim })
	victim.PowerCut()
	for _, b := range s.holders {
		if s.Rand().IntN(2) == 0 {
			b.PowerCut()
		}
	}
	rotLast(victim, values[len(values)-1])
	for _, b := range s.replicas {
		b.Settings = b.Settings.With(tinyFetches)
	}
}

// remove stops a node, or cuts it off, so that it returns without a restart.
func (s *doubtStorm) remove(b *sim.Broker) {
	if s.Rand().IntN(2) == 0 {
		b.Stop()
		return
	}
	for _, other := range s.Others(b) {
		s.Separate(b, other)
	}
}

// heal ends with a commit, since a leader in doubt looks settled, and may yet hand over.
func (s *doubtStorm) heal() {
	s.Heal()
	s.StartAll()
	s.Settle()
	s.p.Produce(sim.AcksAll, "z")
}

func (s *doubtStorm) strike() {
	i := s.Rand().IntN(len(s.replicas))
	switch b, dice := s.replicas[i], s.Rand().IntN(10); {
	case dice == 0:
		s.Heal()
	case dice < 3:
		s.Separate(b, s.replicas[(i+1)%len(s.replicas)])
	case dice == 3:
		s.p.StartProduce(sim.AcksAll, s.Value(100))
	case !b.Running():
		wantErr(s.t, "the start", b.Launch(), nil)
	case dice < 7:
		b.PowerCut()
	}
}
