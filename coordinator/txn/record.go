package txn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/replication"
)

// A record is Kafka's TransactionLogKey and TransactionLogValue. What Kafka lacks is
// in tagged fields from 1000 up, which its readers skip.
//
//	key    int16 0 | string id
//	value  int16 1 | int64 producer id | int16 epoch | int32 timeout | int8 state
//	       | [ compact string topic | [int32 partition] | tags ]
//	       | int64 updated | int64 started | tags
const (
	keyVersion, valueVersion = 0, 1

	tagPreviousID = 0    // int64
	tagNextID     = 1    // int64
	tagSerial     = 1000 // int64
	tagLastEpoch  = 1001 // int16
	tagTopicID    = 1000 // uuid, of a topic
)

// A batch of one record takes at most maxFixedBytes, the id, and maxPartitionBytes
// for each partition, even if every one is of another topic.
const (
	maxFixedBytes     = 256
	maxPartitionBytes = metadata.MaxNameLength + 32
)

// keptBytes is the largest record after which an encoder keeps its memory.
const keptBytes = 16 << 10

// An encoder reuses its memory, so a record lasts only until the next.
type encoder struct {
	buf    []byte
	record [1]batch.Record
}

func (e *encoder) encode(id string, s *status) []batch.Record {
	if cap(e.buf) > keptBytes {
		e.buf = nil
	}
	e.buf = kbin.AppendString(kbin.AppendInt16(e.buf[:0], keyVersion), id)
	e.record[0] = batch.Record{Key: e.buf}
	if s.state != absent {
		keyBytes := len(e.buf)
		e.buf = appendValue(e.buf, s)
		e.record[0].Value = e.buf[keyBytes:]
	}
	return e.record[:]
}

func appendValue(b []byte, s *status) []byte {
	b = kbin.AppendInt16(b, valueVersion)
	b = kbin.AppendInt64(b, s.producer.ID)
	b = kbin.AppendInt16(b, s.producer.Epoch)
	b = kbin.AppendInt32(b, s.timeoutMillis)
	b = kbin.AppendInt8(b, int8(s.state))
	b = appendTopics(b, s.partitions)
	b = kbin.AppendInt64(b, s.updated)
	b = kbin.AppendInt64(b, s.started)

	count := len(b)
	b = append(b, 2)
	for tag, id := range [...]int64{tagPreviousID: s.previousID, tagNextID: s.nextID} {
		if id != none {
			b[count]++
			b = kbin.AppendInt64(appendTag(b, uint32(tag), 8), id)
		}
	}
	b = kbin.AppendInt64(appendTag(b, tagSerial, 8), int64(s.serial))
	return kbin.AppendInt16(appendTag(b, tagLastEpoch, 2), s.lastEpoch)
}

func appendTopics(b []byte, partitions []Partition) []byte {
	topics := 0
	for range byTopic(partitions) {
		topics++
	}
	b = kbin.AppendCompactArrayLen(b, topics)
	for topic := range byTopic(partitions) {
		b = kbin.AppendCompactString(b, topic[0].Topic)
		b = kbin.AppendCompactArrayLen(b, len(topic))
		for _, p := range topic {
			b = kbin.AppendInt32(b, p.ID.Partition)
		}
		b = kbin.AppendUuid(appendTag(append(b, 1), tagTopicID, 16), topic[0].ID.Topic)
	}
	return b
}

func appendTag(b []byte, tag uint32, size byte) []byte {
	return append(kbin.AppendUvarint(b, tag), size)
}

func decode(r batch.Record) (id string, s status, err error) {
	key := kbin.Reader{Src: r.Key}
	if kind := key.Int16(); key.Ok() && kind != keyVersion {
		return "", s, fmt.Errorf("a record of kind %d was %w", kind, metadata.ErrNewer)
	}
	if id = key.String(); !key.Ok() {
		return "", s, errors.New("a transaction's record has a malformed key")
	}
	if r.Value == nil {
		return id, noStatus, nil
	}
	if s, err = decodeValue(r.Value); err != nil {
		return "", s, fmt.Errorf("the record of transactional id %.80q: %w", id, err)
	}
	return id, s, nil
}

func decodeValue(b []byte) (status, error) {
	if version := (&kbin.Reader{Src: b}).Int16(); version > valueVersion {
		return status{}, fmt.Errorf("it has version %d, and was %w", version, metadata.ErrNewer)
	}
	v := kmsg.NewTxnMetadataValue()
	if err := v.ReadFrom(b); err != nil {
		return status{}, err
	}
	serial, lastEpoch := tagged(&v.UnknownTags, tagSerial), tagged(&v.UnknownTags, tagLastEpoch)
	s := status{
		producer: Producer{v.ProducerID, v.ProducerEpoch}, previousID: v.PreviousProducerID, nextID: v.NextProducerID,
		lastEpoch: lastEpoch.Int16(), state: v.State, timeoutMillis: v.TimeoutMillis,
		started: v.StartTimestamp, updated: v.LastUpdateTimestamp, serial: replication.Serial(serial.Int64()),
	}
	whole := serial.Ok() && lastEpoch.Ok()
	for _, t := range v.Topics {
		field := tagged(&t.UnknownTags, tagTopicID)
		id := field.Uuid()
		whole = whole && field.Ok()
		for _, index := range t.Partitions {
			s.partitions = append(s.partitions, Partition{engine.LogID{Topic: id, Partition: index}, t.Topic})
		}
	}
	switch {
	case !whole:
		return s, errors.New("a tagged field is missing")
	case s.state < empty || s.state > completeAbort || s.prepared() && len(s.partitions) == 0:
		return s, fmt.Errorf("state %d with %d partitions is never stored", s.state, len(s.partitions))
	}
	slices.SortFunc(s.partitions, Partition.compare)
	return s, nil
}

// tagged returns a reader of one field, which fails if there is none.
func tagged(tags *kmsg.Tags, wanted uint32) (field kbin.Reader) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == wanted {
			field.Src = value
		}
	})
	return field
}
