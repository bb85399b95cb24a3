package sim_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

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
