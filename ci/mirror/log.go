package mirror

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

// A record is all that a consumer learns of one, but for the leader epoch.
type record struct {
	Partition            int32
	Offset, Millis       int64
	Key, Value, Headers  string
	AppendTime, IsMarker bool
	Producer             int64
	Epoch                int16
}

// null stands for a missing key or value, as it does in kcat's output.
const null = "NULL"

func recordOf(r *kgo.Record) record {
	return record{
		Partition: r.Partition, Offset: r.Offset, Millis: r.Timestamp.UnixMilli(),
		Key: text(r.Key), Value: text(r.Value), Headers: fmt.Sprintf("%s", r.Headers),
		AppendTime: r.Attrs.TimestampType() == 1, IsMarker: r.Attrs.IsControl(), Producer: r.ProducerID, Epoch: r.ProducerEpoch,
	}
}

func text(b []byte) string {
	if b == nil {
		return null
	}
	return string(b)
}

// A batch is its stored bytes, with the leader epoch zeroed.
type batch string

func (b batch) String() string {
	var header kmsg.RecordBatch
	_ = header.ReadFrom([]byte(b)) // It has been decoded before.
	header.Records = nil
	return fmt.Sprintf("%+v", header)
}

func (b batch) codec() kgo.CompressionCodecType {
	const lowAttributes = 22
	return kgo.CompressionCodecType(b[lowAttributes] & 7)
}

// wholeBatches drops the piece of a batch with which a fetch may end.
func wholeBatches(data []byte) (batches []batch) {
	const lengthAt, epochAt = 8, 12
	for len(data) >= epochAt {
		size := epochAt + int(binary.BigEndian.Uint32(data[lengthAt:]))
		if size > len(data) {
			break
		}
		batches = append(batches, batch(string(data[:epochAt])+"\x00\x00\x00\x00"+string(data[epochAt+4:size])))
		data = data[size:]
	}
	return batches
}

// bounds are a partition's log start, last stable offset and high watermark.
type bounds struct{ Start, Stable, End int64 }

// A view is what one isolation level shows of a partition. Its records include markers.
type view struct {
	records []record
	batches []batch
}

// A partition is a copy of one, as its leader serves it.
type partition struct {
	bounds
	uncommitted, committed view
}

func (s *site) bounds(ctx context.Context, topic string) ([]bounds, error) {
	starts, startErr := s.admin.ListStartOffsets(ctx, topic)
	stables, stableErr := s.admin.ListCommittedOffsets(ctx, topic)
	ends, endErr := s.admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(startErr, stableErr, endErr, starts.Error(), stables.Error(), ends.Error()); err != nil {
		return nil, err
	}
	if len(ends[topic]) == 0 {
		return nil, fmt.Errorf("there is no topic %s", topic)
	}
	all := make([]bounds, len(ends[topic]))
	for p := range int32(len(all)) {
		all[p] = bounds{starts[topic][p].Offset, stables[topic][p].Offset, ends[topic][p].Offset}
	}
	return all, nil
}

// ends waits until the topic exists and has leaders, and returns its high watermarks.
func (s *site) ends(topic string) (ends []int64) {
	s.t.Helper()
	eventually(s.t, "the ends of "+topic, func(ctx context.Context) error {
		all, err := s.bounds(ctx, topic)
		ends = nil
		for _, b := range all {
			ends = append(ends, b.End)
		}
		return err
	})
	return ends
}

// read fetches a whole topic under both isolation levels.
func (s *site) read(topic string) (partitions []partition) {
	s.t.Helper()
	eventually(s.t, "a reading of "+topic, func(ctx context.Context) error {
		all, err := s.bounds(ctx, topic)
		partitions = nil
		for p, b := range all {
			uncommitted, uncommittedErr := s.fetch(ctx, topic, int32(p), b.Start, b.End, false)
			committed, committedErr := s.fetch(ctx, topic, int32(p), b.Start, b.Stable, true)
			partitions = append(partitions, partition{b, uncommitted, committed})
			err = errors.Join(err, uncommittedErr, committedErr)
		}
		return err
	})
	return partitions
}

// fetch reads up to an offset, which it leaves out. It checks each batch's CRC.
func (s *site) fetch(ctx context.Context, topic string, p int32, from, to int64, committed bool) (v view, err error) {
	details, err := s.admin.ListTopics(ctx, topic)
	if err != nil {
		return v, err
	}
	leader := s.client.Broker(int(details[topic].Partitions[p].Leader))
	opts := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Topic: topic, Partition: p, Offset: from}
	for opts.Offset < to {
		req := node.FetchRequest(topic, p, opts.Offset, 1<<20)
		req.Topics[0].TopicID = details[topic].ID
		if committed {
			req.IsolationLevel, opts.IsolationLevel = 1, kgo.ReadCommitted()
		}
		resp, err := req.RequestWith(ctx, leader)
		if err != nil {
			return v, err
		}
		if len(resp.Topics) == 0 {
			return v, fmt.Errorf("an empty answer: %v", kerr.ErrorForCode(resp.ErrorCode)) //nolint:errorlint // It may be nil.
		}
		answer := &resp.Topics[0].Partitions[0]
		fetched, next := kgo.ProcessFetchPartition(opts, answer, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || next == opts.Offset {
			return v, errors.Join(fmt.Errorf("%s-%d has nothing at %d, below %d", topic, p, next, to), fetched.Err)
		}
		v.batches = append(v.batches, wholeBatches(answer.RecordBatches)...)
		for _, r := range fetched.Records {
			v.records = append(v.records, recordOf(r))
		}
		opts.Offset = next
	}
	return v, nil
}

// data leaves out the markers, as consumers do.
func (v view) data() (records []record) {
	for _, r := range v.records {
		if !r.IsMarker {
			records = append(records, r)
		}
	}
	return records
}

// committed is what a read_committed consumer gets of a topic, partition by partition.
func (s *site) committed(topic string) (records []record) {
	s.t.Helper()
	for _, p := range s.read(topic) {
		records = append(records, p.committed.data()...)
	}
	return records
}
