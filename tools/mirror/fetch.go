package mirror

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
)

const (
	oldestFetch = 10 // The first with zstd.
	fetchByID   = 13 // From here a recreated topic cannot pass for the old one.
	magicAt     = 16 // In every message format.
)

// Why fetched bytes cannot be copied.
var (
	ErrOldFormat = errors.New("the records are in a message format from before Kafka 0.11")
	ErrMalformed = errors.New("the records are not a well-formed batch")
)

// Fetched is a stretch of a partition, committed or not, as it is stored.
type Fetched struct {
	// Batches are whole, and the first may begin below the offset that was asked for.
	Batches                          Batches
	Start, LastStable, HighWatermark int64
}

// Batches are whole batches, end to end.
type Batches []byte

// All yields each.
func (bs Batches) All() iter.Seq[batch.Batch] {
	return func(yield func(batch.Batch) bool) {
		for rest := bs; len(rest) > 0; {
			size := batch.Batch(rest).Size()
			if !yield(batch.Batch(rest[:size:size])) {
				return
			}
			rest = rest[size:]
		}
	}
}

// wholeBatches drops the last batch if it is cut off, and those that end at or below from.
// It fails only if no good batch comes before the bad one.
func wholeBatches(records []byte, from int64) (_ Batches, err error) {
	begin, end := 0, 0
	for len(records)-end > magicAt {
		b := batch.Batch(records[end:])
		if b[magicAt] < 2 {
			err = ErrOldFormat
		} else if b[magicAt] > 2 || b.Size() < batch.HeaderSize {
			err = ErrMalformed
		}
		if err != nil || b.Size() > len(b) {
			break
		}
		if end += b.Size(); int64(b.NextOffset()) <= from {
			begin = end
		}
	}
	if begin < end {
		err = nil
	}
	return records[begin:end], err
}

// first is nil if there is none.
func (bs Batches) first() batch.Batch {
	for b := range bs.All() {
		return b
	}
	return nil
}

// Fetch reads about maxBytes from an offset, and at least one batch if there is one. It neither
// waits nor retries. An offset outside the log gives kerr.OffsetOutOfRange.
func (s *Side) Fetch(ctx context.Context, at Place, offset int64, maxBytes int32) (Fetched, error) {
	answer := s.fetchOne(ctx, fetchAsk{at, offset, -1, maxBytes}, 0)
	return answer.Fetched, answer.err
}

func (s *Side) fetchOne(ctx context.Context, ask fetchAsk, wait time.Duration) fetchAnswer {
	var answers []fetchAnswer
	err := error(kerr.LeaderNotAvailable)
	if ask.Leader != "" {
		err = s.with(ctx, ask.Leader, func(c *conn) (err error) {
			answers, _, err = c.fetch([]fetchAsk{ask}, ask.maxBytes, wait, nil)
			return err
		})
	}
	if err != nil {
		return fetchAnswer{divergesAt: -1, err: err}
	}
	return answers[0]
}

// logStart asks the leader itself, since a fetch that is out of range does not say on which side.
func (s *Side) logStart(ctx context.Context, at Place) (int64, error) {
	const earliest = -2
	req := kmsg.ListOffsetsRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic:      at.Topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: at.Index, CurrentLeaderEpoch: at.LeaderEpoch, Timestamp: earliest}},
	}}}
	var resp kmsg.ListOffsetsResponse
	if err := s.Ask(ctx, at.Leader, &req, &resp); err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownTopicOrPartition
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

type fetchAsk struct {
	Place
	offset    int64
	lastEpoch int32 // Of the batch before the offset; -1 if unknown.
	maxBytes  int32
}

type fetchAnswer struct {
	Fetched
	divergesAt int64 // Where the ask's lastEpoch ends, if that is below its offset; else -1.
	size       int   // Of the records, with what was cut off.
	err        error
}

type fetchKey struct {
	topic string
	id    TopicID
	index int32
}

// fetch answers the asks in their order. The batches point into buf, which it returns.
func (c *conn) fetch(asks []fetchAsk, maxBytes int32, wait time.Duration, buf []byte) ([]fetchAnswer, []byte, error) {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch = min(c.newest[req.Key()], fetchByID), -1, -1
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(wait.Milliseconds()), 1, maxBytes
	if req.Version < oldestFetch {
		return nil, buf, fmt.Errorf("the broker's newest Fetch is version %d; a mirror needs Kafka 2.8 or later", req.Version)
	}
	for _, a := range asks {
		if a.ID == (TopicID{}) {
			req.Version = min(req.Version, fetchByID-1)
		}
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != a.Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: a.Topic, TopicID: a.ID})
		}
		t := &req.Topics[len(req.Topics)-1]
		p := kmsg.NewFetchRequestTopicPartition() // A tag that differs from its default is sent, and Kafka hangs up on it.
		p.Partition, p.CurrentLeaderEpoch, p.PartitionMaxBytes = a.Index, a.LeaderEpoch, a.maxBytes
		p.FetchOffset, p.LastFetchedEpoch = a.offset, a.lastEpoch
		t.Partitions = append(t.Partitions, p)
	}
	var resp kmsg.FetchResponse
	buf, err := c.ask(req, &resp, buf)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, buf, err
	}
	return matchAnswers(asks, &resp), buf, nil
}

func matchAnswers(asks []fetchAsk, resp *kmsg.FetchResponse) []fetchAnswer {
	found := make(map[fetchKey]*kmsg.FetchResponseTopicPartition, len(asks))
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			found[fetchKey{t.Topic, t.TopicID, t.Partitions[i].Partition}] = &t.Partitions[i]
		}
	}
	answers := make([]fetchAnswer, len(asks))
	for i, a := range asks {
		key := fetchKey{topic: a.Topic, index: a.Index}
		if resp.Version >= fetchByID {
			key = fetchKey{id: a.ID, index: a.Index}
		}
		answers[i] = readAnswer(found[key], a.offset)
	}
	return answers
}

func readAnswer(p *kmsg.FetchResponseTopicPartition, offset int64) fetchAnswer {
	if p == nil { // A broker that throttles answers with nothing.
		return fetchAnswer{Fetched: Fetched{Start: -1, LastStable: -1, HighWatermark: -1}, divergesAt: -1}
	}
	answer := fetchAnswer{divergesAt: p.DivergingEpoch.EndOffset, size: len(p.RecordBatches), err: kerr.ErrorForCode(p.ErrorCode)}
	answer.Fetched = Fetched{Start: p.LogStartOffset, LastStable: p.LastStableOffset, HighWatermark: p.HighWatermark}
	if answer.err == nil {
		answer.Batches, answer.err = wholeBatches(p.RecordBatches, offset)
	}
	return answer
}
