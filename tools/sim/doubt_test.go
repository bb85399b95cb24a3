package sim_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// tinyFetches bring a follower one batch of 1,000 bytes at a time.
var tinyFetches = sim.Settings{"replica.fetch.bytes": "1KiB", "replica.fetch.pipeline.depth": "1"}

// restartInDoubt brings the first node back as the leader, without a value that its followers have, and out of their reach.
func (s *stage) restartInDoubt(lost string) {
	s.t.Helper()
	for _, b := range s.Others(s.controller) {
		b.PowerCut()
	}
	rotLast(s.first, lost)
	s.cutOff(s.first)
	s.StartAll()
	want(s.t, "the leader", s.p.State().Leader, s.first.ID)
}

func TestALeaderInDoubtBlamesNoProducerForTheGapThatItMade(t *testing.T) {
	staged(t, patient, minTwo, func(t *testing.T, s *stage) {
		id, lost := s.NewProducerID(), s.Value(100)
		_, err := s.p.TryProduce(sim.AcksAll, sim.Batch{Values: []string{lost}, From: &sim.Origin{Producer: id}})
		wantErr(t, "the first batch", err, nil)
		s.restartInDoubt(lost)

		next := sim.Batch{Values: []string{"next"}, From: &sim.Origin{Producer: id, Sequence: 1}}
		hasty := s.p.ProduceRequest(sim.AcksAll, s.p.Encode(next))
		hasty.TimeoutMillis = 500
		_, err = s.p.Outcome(s.first.Ask(hasty), next.Values...)
		wantErr(t, "the batch after the lost one", err, kerr.RequestTimedOut)

		s.Heal()
		s.Eventually("the retry", func() error {
			_, err := s.p.TryProduce(sim.AcksAll, next)
			return err
		})
		s.Settle()
		s.p.WantOnEveryReplica(lost, "next")
	})
}

func TestALeaderInDoubtTellsNoMirrorWhereItsLogEnds(t *testing.T) {
	stagedTarget(t, patient, func(t *testing.T, s *stage, m target) {
		lost := s.Value(100)
		m.append(0, m.plain(0, lost))
		s.restartInDoubt(lost)

		probe, next := s.first.Dial().Start(m.request(0)), s.first.Dial().Start(m.request(1, m.plain(1, "next")))
		wantUnanswered(t, s.Cluster, probe)
		wantUnanswered(t, s.Cluster, next)
		s.Heal()
		s.RunUntil("the answers", func() bool { return probe.Done && next.Done })
		want(t, "the end", m.probe(), 1)
	})
}

// Before Fetch 11, clients do not expect OFFSET_NOT_AVAILABLE, and pass it on to their users.
func TestALeaderInDoubtGivesAnOldConsumerAnErrorThatItRetries(t *testing.T) {
	staged(t, patient, minTwo, func(t *testing.T, s *stage) {
		lost := s.Value(100)
		s.p.Produce(sim.AcksAll, lost)
		s.restartInDoubt(lost)

		for version, code := range []*kerr.Error{kerr.NotLeaderForPartition, kerr.OffsetNotAvailable} {
			req := sim.FetchRequest(s.p.At(1))
			req.Version = int16(10 + version)
			answer := s.first.Ask(req).(*kmsg.FetchResponse).Topics[0].Partitions[0]
			wantErr(t, "a fetch behind the lost record", kerr.ErrorForCode(answer.ErrorCode), code)
		}
	})
}

func TestALeaderInDoubtAdmitsNoCopyOfItsLog(t *testing.T) {
	staged(t, patient, minTwo, func(t *testing.T, s *stage) {
		s.p.Produce(sim.AcksAll, "a")
		for _, other := range s.Others(s.second) {
			s.Separate(s.second, other)
		}
		s.awaitISR(s.first, s.third)
		last := rotInAnOutage(s.Cluster, s.p, s.first, s.third)
		s.Heal()
		s.Separate(s.first, s.third)
		s.StartAll()
		s.RunFor(3 * time.Second)
		want(t, "the copy was admitted", s.p.InSync(s.second), false)

		s.first.PowerCut()
		s.Heal()
		s.RunFor(4 * time.Second)
		s.first.Start()
		s.Settle()
		s.p.WantOnEveryReplica("a", last)
	})
}

// leadAloneInDoubt leaves the second node down and eligible, with a value that the first has lost. The third is down and behind.
func (s *stage) leadAloneInDoubt() (last string) {
	s.third.Stop()
	s.awaitISR(s.first, s.second)
	last = rotInAnOutage(s.Cluster, s.p, s.first, s.second)
	wantLeaderless(s.t, s.Cluster, s.p)
	s.first.Start()
	s.awaitISR(s.first)
	return last
}

func TestALeaderInDoubtAdmitsNobodyBeforeAnEligibleFollowerThatIsUp(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		last := s.leadAloneInDoubt()
		s.RunFor(10 * time.Second)
		s.Separate(s.first, s.second)
		s.second.Start()
		s.third.Start()
		s.RunFor(2 * time.Second)
		s.Heal()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}

func TestALeaderInDoubtAwaitsAnHeirThatDiedDuringTheHandOver(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		last := s.leadAloneInDoubt()
		wantErr(t, "the start", s.second.Launch(), nil)
		s.RunUntil("the hand-over", func() bool { return s.Logged("since a follower has records") })
		s.Separate(s.first, s.controller)
		s.second.Kill()
		s.RunUntil("the heir to be fenced", func() bool { return s.fenced(s.second) })
		s.Heal()
		s.RunFor(10 * time.Second)

		s.Separate(s.first, s.second)
		s.second.Start()
		s.third.Start()
		s.RunFor(2 * time.Second)
		s.Heal()
		s.Settle()
		s.p.WantOnEveryReplica(last)
	})
}

func (s *stage) fenced(b *sim.Broker) bool {
	registered, _ := s.controller.Image().Broker(b.ID)
	return registered.Fenced
}

// The joiner never restarts. It leaves the ISR below its minimum, so the others stay eligible.
func TestACopyOfALogInDoubtIsInDoubt(t *testing.T) {
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		s := newStageOf(t, seed, 4, nil, sim.Settings{"min.insync.replicas": "3"})
		joiner := s.Node(5)
		s.p.Produce(sim.AcksAll, "a")
		for _, other := range s.Others(joiner) {
			s.Separate(joiner, other)
		}
		s.awaitISR(s.first, s.second, s.third)
		last := rotInAnOutage(s.Cluster, s.p, s.first, s.second, s.third)
		wantLeaderless(t, s.Cluster, s.p)
		s.Heal()
		s.first.Start()
		s.awaitISR(s.first, joiner)
		s.first.Stop()
		s.awaitISR(joiner)

		s.second.Start()
		s.RunFor(3 * time.Second)
		s.StartAll()
		s.Settle()
		s.p.WantOnEveryReplica("a", last)
	})
}

func TestALeaderInDoubtGivesUpOnAnEligibleFollowerThatItCannotReach(t *testing.T) {
	staged(t, nil, minTwo, func(t *testing.T, s *stage) {
		s.third.Stop()
		s.awaitISR(s.first, s.second)
		s.p.Produce(sim.AcksAll, "a")
		s.Separate(s.first, s.second)
		s.awaitISR(s.first)
		s.first.Kill()
		s.second.Pause() // Or it would take over.
		wantLeaderless(t, s.Cluster, s.p)
		s.first.Start()
		s.second.Resume()
		s.third.Start()
		s.awaitISR(s.first, s.third)
		s.p.Produce(sim.AcksAll, "b")
	})
}

// A leader that has restarted too tells it of a high watermark that only follows its own progress.
func TestAFollowerThatHasRegainedPartOfItsLastCommitStaysInDoubt(t *testing.T) {
	for name, outage := range map[string]bool{"it crashed alone": false, "all crashed": true} {
		t.Run(name, func(t *testing.T) {
			staged(t, patient, minTwo, func(t *testing.T, s *stage) {
				values := s.Values(40, 1000)
				s.commitTogetherOn(s.second, values)
				down := []*sim.Broker{s.second}
				if outage {
					down = s.Others(s.controller)
				}
				for _, b := range down {
					b.PowerCut()
				}
				rotLast(s.second, values[1])
				s.second.Settings = s.second.Settings.With(tinyFetches)
				for _, b := range down {
					wantErr(t, "the start", b.Launch(), nil)
				}

				s.RunUntil("a part to be back", func() bool { return s.second.Started() && holds(s.second, values[20]) })
				s.first.PowerCut()
				want(t, "it has all", holds(s.second, values[39]), false)
				s.RunUntil("another leader", func() bool { return s.p.State().Leader != s.first.ID })
				s.RunFor(time.Second)
				s.first.Start()
				s.Settle()
				s.p.WantOnEveryReplica(values...)
			})
		})
	}
}

// commitTogetherOn has a batch acknowledged for each value. All but the first share b's last commit.
func (s *stage) commitTogetherOn(b *sim.Broker, values []string) {
	s.t.Helper()
	lift, conn := onData(b, stalled), s.first.Dial()
	var calls []*sim.Call
	for _, value := range values {
		calls = append(calls, conn.Start(s.p.ProduceRequest(sim.AcksAll, s.p.Encode(batchOf(value)))))
		s.RunFor(5 * time.Millisecond)
	}
	lift()
	for i, call := range calls {
		s.RunUntil("an answer", func() bool { return call.Done })
		_, err := s.p.Outcome(call.Answer, values[i])
		wantErr(s.t, "a batch", err, nil)
	}
}

func holds(b *sim.Broker, value string) bool {
	return slices.ContainsFunc(b.Files("/journals/"), func(file string) bool { return bytes.Contains(b.ReadFile(file), []byte(value)) })
}
