package streamstest

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
)

// An Input encodes records for a source topic. Its methods are as [Driver.Send].
type Input[K, V any] struct{ topic[K, V] }

// An Output decodes the records of a sink topic.
type Output[K, V any] struct{ topic[K, V] }

type topic[K, V any] struct {
	driver *Driver
	name   string
	key    streams.Codec[K]
	value  streams.Codec[V]
}

// NewInput returns a typed way to send to one of the application's sources.
func NewInput[K, V any](d *Driver, name string, key streams.Codec[K], value streams.Codec[V]) Input[K, V] {
	return Input[K, V]{topic[K, V]{d, name, key, value}}
}

// NewOutput returns a typed way to read one of the application's sinks.
func NewOutput[K, V any](d *Driver, name string, key streams.Codec[K], value streams.Codec[V]) Output[K, V] {
	return Output[K, V]{topic[K, V]{d, name, key, value}}
}

// Send sends a record with the latest timestamp sent so far.
func (in Input[K, V]) Send(key K, value V) error { return in.SendAt(key, value, time.Time{}) }

// SendAt sends a record with a timestamp.
func (in Input[K, V]) SendAt(key K, value V, at time.Time) error {
	data, err := in.value.Append([]byte{}, value)
	if err != nil {
		return fmt.Errorf("streamstest: encoding a value for topic %s: %w", in.name, err)
	}
	return in.send(key, data, at)
}

// Delete sends a null value, which deletes the key from a table.
func (in Input[K, V]) Delete(key K) error { return in.send(key, nil, time.Time{}) }

func (in Input[K, V]) send(key K, value []byte, at time.Time) error {
	data, err := in.key.Append([]byte{}, key)
	if err != nil {
		return fmt.Errorf("streamstest: encoding a key for topic %s: %w", in.name, err)
	}
	return in.driver.Send(&kgo.Record{Topic: in.name, Key: data, Value: value, Timestamp: at})
}

// A Record is a decoded result. [Driver.Read] gives its headers and partition too.
type Record[K, V any] struct {
	Key   K // Zero if it is null.
	Value V
	Time  time.Time // In UTC.
	// Null says that there is no value: the record is a deletion.
	Null bool
}

// Read returns what the application has written to the topic since it was last read.
func (out Output[K, V]) Read() ([]Record[K, V], error) {
	raw, err := out.driver.Read(out.name)
	if err != nil {
		return nil, err
	}
	records := make([]Record[K, V], len(raw))
	for i, r := range raw {
		if records[i], err = out.decode(r); err != nil {
			return nil, fmt.Errorf("streamstest: decoding topic %s, partition %d, offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
	}
	return records, nil
}

func (out Output[K, V]) decode(raw *kgo.Record) (r Record[K, V], err error) {
	r.Time, r.Null = raw.Timestamp.UTC(), raw.Value == nil
	if raw.Key != nil {
		r.Key, err = out.key.Decode(raw.Key)
	}
	if err == nil && !r.Null {
		r.Value, err = out.value.Decode(raw.Value)
	}
	return r, err
}
