package task

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Message is a record on its way out. Emit copies Key and Value, where nil is null.
type Message struct {
	Key, Value []byte
	// PartitionKey chooses the partition. If it is nil the task's own number does, which keeps the order.
	PartitionKey []byte
	Time         int64
	Headers      []kgo.RecordHeader
}

// An Output is a topic that a task writes.
type Output struct {
	task  *Task
	name  string
	topic Topic
	now   int64 // The last reading of topic.Times.Now.
}

// Output returns a sink, a repartition topic or a changelog of the plan.
func (t *Task) Output(topic string) *Output {
	return &Output{task: t, name: topic, topic: t.env.Topics[topic]}
}

// Emit writes m, unless the task has stopped. It fails if the topic would refuse m.
func (o *Output) Emit(m Message) error {
	t := o.task
	if err := o.admits(m); err != nil || t.stopping() {
		return err
	}
	r := t.arena.record()
	r.Topic, r.Partition = o.name, t.partition%o.topic.Partitions
	if m.PartitionKey != nil {
		r.Partition = Partition(m.PartitionKey, o.topic.Partitions)
	}
	r.Key, r.Value = t.arena.clone(m.Key), t.arena.clone(m.Value)
	// Records share headers, so a producer's hook that appends to them must get a copy.
	r.Headers = m.Headers[:len(m.Headers):len(m.Headers)]
	r.Timestamp = time.UnixMilli(m.Time)
	t.env.Emit(r)
	return nil
}

// batchOverhead is no less than the framing of a batch of one record, without its headers.
const batchOverhead = 128

// Fits fails if the topic would refuse such a record. Finding out from the broker would be too late
// to tell which input was to blame.
func (o *Output) Fits(key, value []byte, headers []kgo.RecordHeader) error {
	size := batchOverhead + payloadBytes(key, value, headers)
	if o.topic.MaxBytes > 0 && size > o.topic.MaxBytes {
		return fmt.Errorf("a record of %d bytes is too large for topic %s, which takes %d; raise its max.message.bytes",
			size, o.name, o.topic.MaxBytes)
	}
	return nil
}

func payloadBytes(key, value []byte, headers []kgo.RecordHeader) int {
	size := len(key) + len(value)
	for _, h := range headers {
		size += len(h.Key) + len(h.Value) + 2*binary.MaxVarintLen32
	}
	return size
}

// An arena carves output records from larger allocations, which the collector frees once all are sent.
type arena struct {
	records []kgo.Record
	bytes   []byte
}

const (
	arenaRecords = 32
	arenaBytes   = 8 << 10
)

func (a *arena) record() *kgo.Record {
	if len(a.records) == 0 {
		a.records = make([]kgo.Record, arenaRecords)
	}
	r := &a.records[0]
	a.records = a.records[1:]
	return r
}

func (a *arena) clone(data []byte) []byte {
	n := len(data)
	switch {
	case data == nil:
		return nil
	case n == 0 || n > arenaBytes/8:
		return append([]byte{}, data...)
	case n > len(a.bytes):
		a.bytes = make([]byte, arenaBytes)
	}
	clone := a.bytes[:n:n]
	a.bytes = a.bytes[n:]
	copy(clone, data)
	return clone
}
