package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// A session is a fetch session (KIP-227) over three partitions, driven by hand.
type session struct {
	*sim.Cluster
	t         *testing.T
	conn      *sim.Conn
	ps        []*sim.Partition
	id, epoch int32
}

func openSession(t *testing.T) *session {
	c := sim.New(t, sim.Config{})
	s := &session{Cluster: c, t: t, conn: c.Broker().Dial(), ps: c.CreateTopic("orders", 3).Partitions}
	s.wantListed(sim.FetchRequest(s.ps[0].At(0), s.ps[1].At(0), s.ps[2].At(0)), 0, 1, 2)
	want(t, "a session was opened", s.id != 0, true)
	return s
}

func (s *session) ask(req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	answer := s.conn.Ask(req).(*kmsg.FetchResponse)
	if answer.ErrorCode == 0 {
		s.id, s.epoch = answer.SessionID, s.epoch+1
	}
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

func (s *session) wantListed(req *kmsg.FetchRequest, partitions ...int32) *kmsg.FetchResponse {
	s.t.Helper()
	answer, err := s.ask(req)
	wantErr(s.t, "the fetch", err, nil)
	var listed []int32
	for _, topic := range answer.Topics {
		for _, p := range topic.Partitions {
			listed = append(listed, p.Partition)
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, partitions) {
		s.t.Fatalf("the answer lists partitions %v, want %v", listed, partitions)
	}
	return answer
}

func TestSessionListsOnlyWhatChanged(t *testing.T) {
	s := openSession(t)
	s.wantListed(sim.FetchRequest())
	s.ps[1].Produce(sim.AcksAll, "a", "b")
	for range 2 { // Until the client says that it has moved on.
		want(t, "records", len(s.ps[1].At(0).In(s.wantListed(sim.FetchRequest(), 1)).Records), 2)
	}
	s.wantListed(sim.FetchRequest(s.ps[1].At(2)))

	_, err := s.ps[1].DeleteRecords(1)
	wantErr(t, "DeleteRecords", err, nil)
	want(t, "the new start", s.ps[1].At(2).In(s.wantListed(sim.FetchRequest(), 1)).Start, 1)
	s.wantListed(sim.FetchRequest())
}

func TestSessionLongPollIsWokenByAPartitionThatItDidNotName(t *testing.T) {
	s := openSession(t)
	producer := s.NewProducer()
	s.After(time.Second, func() { producer.Send(s.ps[2], "a") })
	began := s.Elapsed()
	s.wantListed(longPoll(time.Minute, 1), 2)
	wantAbout(t, "the long poll", s.Elapsed()-began, time.Second)
}

func TestSessionForgetsAndAddsPartitions(t *testing.T) {
	s := openSession(t)
	forget := sim.FetchRequest()
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: s.ps[0].Topic().ID, Partitions: []int32{0, 1}}}
	s.wantListed(forget)
	for _, p := range s.ps {
		p.Produce(sim.AcksAll, "a")
	}
	s.wantListed(sim.FetchRequest(), 2)
	s.wantListed(sim.FetchRequest(s.ps[0].At(0), s.ps[2].At(1)), 0)
}

func TestSessionTakesTurnsWhenTheAnswerIsFull(t *testing.T) {
	s := openSession(t)
	for _, p := range s.ps {
		fill(s.Cluster, p, 5, 1000)
	}
	offsets, moved := make([]int64, len(s.ps)), []sim.Position{}
	for range len(s.ps) + 1 { // Shards take turns, and within each its partitions do.
		req := sim.FetchRequest(moved...)
		req.MaxBytes, moved = 1500, nil
		answer, _ := s.ask(req)
		for i, p := range s.ps {
			if n := len(p.At(offsets[i]).In(answer).Records); n > 0 {
				offsets[i] += int64(n)
				moved = append(moved, p.At(offsets[i]))
			}
		}
	}
	want(t, "a partition was starved", slices.Contains(offsets, 0), false)
}

func TestSessionRefusesABadEpochOrID(t *testing.T) {
	s := openSession(t)
	s.epoch++
	_, err := s.ask(sim.FetchRequest())
	wantErr(t, "a wrong epoch", err, kerr.InvalidFetchSessionEpoch)
	s.epoch--
	s.wantListed(sim.FetchRequest())

	s.id++
	_, err = s.ask(sim.FetchRequest())
	wantErr(t, "an unknown session", err, kerr.FetchSessionIDNotFound)
}

func TestSessionEndsWhenItsClientClosesIt(t *testing.T) {
	s := openSession(t)
	id, epoch := s.id, s.epoch
	s.epoch = -1
	s.wantListed(sim.FetchRequest(s.ps[0].At(0)), 0)
	want(t, "the session of a closing fetch", s.id, 0)

	s.id, s.epoch = id, epoch
	_, err := s.ask(sim.FetchRequest())
	wantErr(t, "the closed session", err, kerr.FetchSessionIDNotFound)
}
