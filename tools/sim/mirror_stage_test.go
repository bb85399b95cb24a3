package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/engine/batch"
	"millrace/tools/sim"
)

var following = sim.Settings{"mirror.state": "following"}

// A target is a mirrored partition. The cluster's history knows only what producers
// write, so a story compares it with the batches of its source instead.
type target struct {
	*sim.Partition
	c *sim.Cluster
	t *testing.T
}

func loneTarget(t *testing.T, broker sim.Settings, topic ...sim.Settings) target {
	c := sim.New(t, sim.Config{Settings: broker})
	return target{c.CreatePartition("orders", append(topic, following)...), c, t}
}

func stagedTarget(t *testing.T, broker sim.Settings, story func(t *testing.T, s *stage, m target)) {
	staged(t, broker.With(unbalanced), following.With(minTwo, tinySegments), func(t *testing.T, s *stage) {
		story(t, s, target{s.p, s.Cluster, t})
	})
}

// at builds a source's batch, whose records have their values for keys.
func (m target) at(base int64, w batch.Builder, values ...string) batch.Batch {
	for _, value := range values {
		w.Add(batch.Record{Timestamp: m.c.Now(), Key: []byte(value), Value: []byte(value)})
	}
	return inSource(w.Build(), base)
}

func (m target) plain(base int64, values ...string) batch.Batch {
	return m.at(base, batch.Builder{}, values...)
}

func (m target) inTransaction(base, producer int64, values ...string) batch.Batch {
	return m.at(base, batch.Builder{Producer: &batch.Producer{ID: producer, BaseSequence: int32(base), Transactional: true}}, values...)
}

func (m target) marker(base, producer int64, commit bool) batch.Batch {
	return inSource(batch.Marker{ProducerID: producer, Commit: commit}.Batch(m.c.Now()), base)
}

func inSource(b batch.Batch, base int64) batch.Batch {
	b.Place(batch.Offset(base), 77)
	return b
}

// source makes a log with gaps, some of them too wide for 32 bits.
func (m target) source(batches int) (log []batch.Batch) {
	for end := int64(0); len(log) < batches; end = endOf(log) {
		gap := []int64{0, 0, 0, 3, 1 << 33}[m.c.Rand().IntN(5)]
		log = append(log, m.at(end+gap, batch.Builder{Codec: batch.Codec(len(log) % 5)}, m.c.Values(2, 200)...))
	}
	return log
}

func endOf(log []batch.Batch) int64 {
	if len(log) == 0 {
		return 0
	}
	return int64(log[len(log)-1].NextOffset())
}

func (m target) request(expected int64, batches ...batch.Batch) *mirrorwire.AppendRequest {
	return &mirrorwire.AppendRequest{TimeoutMillis: 60_000, Partitions: []mirrorwire.AppendPartition{
		{TopicID: m.Topic().ID, Partition: m.Index, ExpectedEnd: expected, Batches: slices.Concat(batches...)},
	}}
}

func closing(req *mirrorwire.AppendRequest) *mirrorwire.AppendRequest {
	req.Partitions[0].Closing = true
	return req
}

func appended(answer kmsg.Response) (end int64, _ error) {
	if answer == nil {
		return -1, sim.ErrNoAnswer
	}
	result := answer.(*mirrorwire.AppendResponse).Partitions[0]
	return result.End, kerr.ErrorForCode(result.ErrorCode)
}

func (m target) try(req *mirrorwire.AppendRequest) (end int64, _ error) {
	call := m.Leader().Try(req)
	m.c.RunUntil("an answer", func() bool { return call.Done })
	return appended(call.Answer)
}

func (m target) append(expected int64, batches ...batch.Batch) {
	m.t.Helper()
	end, err := m.try(m.request(expected, batches...))
	wantErr(m.t, "the append", err, nil)
	want(m.t, "the end", end, endOf(batches))
}

// probe waits for a leader that answers.
func (m target) probe() (end int64) {
	m.c.Eventually("a probe", func() (err error) {
		end, err = m.try(m.request(0))
		return err
	})
	return end
}

// pipeline sends what the source has from an offset on, two batches to a request.
func (m target) pipeline(source []batch.Batch, from int64) (calls []*sim.Call) {
	conn := m.Leader().Dial()
	rest := slices.DeleteFunc(slices.Clone(source), func(b batch.Batch) bool { return int64(b.NextOffset()) <= from })
	for part := range slices.Chunk(rest, 2) {
		calls, from = append(calls, conn.Start(m.request(from, part...))), endOf(part)
	}
	return calls
}

// await returns the highest end that the calls were told is committed.
func (m target) await(calls []*sim.Call) (safe int64) {
	for _, call := range calls {
		m.c.RunUntil("an answer", func() bool { return call.Done })
		end, _ := appended(call.Answer)
		safe = max(safe, end)
	}
	return safe
}

func (m target) catchUp(source []batch.Batch) {
	for end := m.probe(); end < endOf(source); end = m.probe() {
		m.await(m.pipeline(source, end))
	}
}

func (m target) rewindRequest(epoch int32, offset int64) *mirrorwire.RewindRequest {
	return &mirrorwire.RewindRequest{Partitions: []mirrorwire.RewindPartition{{TopicID: m.Topic().ID, Partition: m.Index, LeaderEpoch: epoch, Offset: offset}}}
}

func rewound(answer kmsg.Response) error {
	return kerr.ErrorForCode(answer.(*mirrorwire.RewindResponse).Partitions[0].ErrorCode)
}

// rewind is for a stage, whose first node is always up.
func (m target) rewind(offset int64) {
	m.t.Helper()
	wantErr(m.t, "the rewind", rewound(m.c.Node(1).Ask(m.rewindRequest(m.State().LeaderEpoch, offset))), nil)
}

// awaitEnd waits for a leader whose log ends there.
func (m target) awaitEnd(end int64) {
	m.c.Eventually(fmt.Sprint("the log to end at ", end), func() error {
		if got := m.probe(); got != end {
			return fmt.Errorf("it ends at %d", got)
		}
		return nil
	})
}

func fetchRaw(b *sim.Broker, at sim.Position) kmsg.FetchResponseTopicPartition {
	return b.Ask(sim.FetchRequest(at)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

// consume returns the values that franz-go gives its user, and where it would go on.
func (m target) consume(at sim.Position) (values []string, next int64) {
	m.t.Helper()
	isolation := map[bool]kgo.IsolationLevel{false: kgo.ReadUncommitted(), true: kgo.ReadCommitted()}[at.Committed]
	for {
		part := fetchRaw(m.Leader(), at)
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: at.Offset, IsolationLevel: isolation}, &part, kgo.DefaultDecompressor(), nil)
		wantErr(m.t, "the fetch", fetched.Err, nil)
		for _, r := range fetched.Records {
			values = append(values, string(r.Value))
		}
		if next == at.Offset {
			return values, next
		}
		at.Offset = next
	}
}

func (m target) wantConsumed(at sim.Position, next int64, values ...string) {
	m.t.Helper()
	if got, end := m.consume(at); !slices.Equal(got, values) || end != next {
		m.t.Fatalf("a consumer gets %q and ends at %d, want %q and %d", got, end, values, next)
	}
}

// batchesOn reads a replica's batches that are not empty, as the source has them.
func (m target) batchesOn(b *sim.Broker, from int64) (log []batch.Batch, end int64, _ error) {
	for {
		part := fetchRaw(b, m.At(from))
		if err := kerr.ErrorForCode(part.ErrorCode); err != nil || len(part.RecordBatches) == 0 {
			return log, from, err
		}
		for rest := batch.Batch(part.RecordBatches); batch.Plausible(rest) && rest.Size() <= len(rest); rest = rest[rest.Size():] {
			if from = int64(rest.NextOffset()); rest.Count() > 0 {
				log = append(log, inSource(rest[:rest.Size()], int64(rest.BaseOffset())))
			}
		}
	}
}

// wantCopies waits until every replica serves just these batches from an offset on, byte for byte.
func (m target) wantCopies(from int64, source ...batch.Batch) {
	m.t.Helper()
	for _, b := range append(m.Followers(), m.Leader()) {
		m.c.Eventually(b.String()+" to serve the source's batches", func() error {
			log, end, err := m.batchesOn(b, from)
			if !slices.EqualFunc(log, source, func(a, b batch.Batch) bool { return bytes.Equal(a, b) }) {
				return errors.Join(err, fmt.Errorf("it has %d batches up to %d, want %d up to %d", len(log), end, len(source), endOf(source)))
			}
			return err
		})
	}
}
