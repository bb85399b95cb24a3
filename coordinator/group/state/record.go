package state

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"millrace/coordinator/metadata"
	"millrace/engine/batch"
)

// A Kind is a type of record. Its number starts the key.
type Kind int16

// The kinds that are kept, each named for its Value.
const (
	kindOldOffset    Kind = 0
	KindOffset       Kind = 1
	KindClassic      Kind = 2
	KindEpoch        Kind = 3
	KindSubscription Kind = 5
	KindTargetEpoch  Kind = 6
	KindTarget       Kind = 7
	KindCurrent      Kind = 8
	KindMatches      Kind = 16
	// KindPending is our own. It is far above Kafka's numbers, and Kafka's readers skip it.
	KindPending Kind = 1000
)

// A Key names one value of a group. It is stored as
//
//	kind int16 | group id | Name, if the kind has one | Partition int32, for an offset | ProducerID int64, if it is pending
//
// where a string is an int16 length and then the bytes.
type Key struct {
	Kind Kind
	// Name is an offset's topic, a member's id, or the pattern of Matches.
	Name       string
	Partition  int32
	ProducerID int64
}

// A Value is what a record holds.
type Value interface {
	fields(*codec)
	// size estimates the memory that the value takes, with its share of the indexes.
	size() int
}

// A Record sets one key of a group, or with a nil Value removes it.
type Record struct {
	Key
	Value Value
}

// Delete returns the tombstone of a key that has no partition.
func Delete(kind Kind, name string) Record { return Record{Key: Key{Kind: kind, Name: name}} }

func (k *Key) fields(c *codec, groupID *string) {
	c.flexible = false
	c.int16((*int16)(&k.Kind))
	c.text(groupID)
	switch k.Kind {
	case kindOldOffset, KindOffset:
		c.text(&k.Name)
		c.int32(&k.Partition)
	case KindPending:
		c.text(&k.Name)
		c.int32(&k.Partition)
		c.int64(&k.ProducerID)
	case KindSubscription, KindTarget, KindCurrent, KindMatches:
		c.text(&k.Name)
	}
}

func (k Kind) newValue() Value {
	switch k {
	case kindOldOffset, KindOffset:
		return new(Offset)
	case KindPending:
		return new(Pending)
	case KindClassic:
		return new(Classic)
	case KindEpoch:
		return new(Epoch)
	case KindSubscription:
		return new(Subscription)
	case KindTargetEpoch:
		return new(TargetEpoch)
	case KindTarget:
		return new(Target)
	case KindCurrent:
		return new(Current)
	case KindMatches:
		return new(Matches)
	}
	return nil
}

// Encode returns a group's records as they go in the log. It fails if a string is
// longer than MaxText, or as soon as they pass maxBytes: every key repeats the group's
// id, so a small request can stand for gigabytes.
func Encode(groupID string, records []Record, timestamp int64, maxBytes int) (encoded []batch.Record, ok bool) {
	const typical = 96
	c := &codec{out: make([]byte, 0, len(records)*typical)}
	encoded = make([]batch.Record, len(records))
	for i, r := range records {
		r.fields(c, &groupID)
		encoded[i] = batch.Record{Timestamp: timestamp, Key: c.cut()}
		if r.Value != nil {
			r.Value.fields(c)
			encoded[i].Value = c.cut()
		}
		if maxBytes -= len(encoded[i].Key) + len(encoded[i].Value); maxBytes < 0 {
			return nil, false
		}
	}
	return encoded, c.ok()
}

// cut takes what has been written. The rest of the buffer serves what comes next.
func (c *codec) cut() []byte {
	n := len(c.out)
	written := c.out[:n:n]
	c.out = c.out[n:]
	return written
}

// Decode reads a record of the log, and keeps none of its bytes. The error for a kind or a
// version that it does not know wraps metadata.ErrNewer.
func Decode(stored batch.Record) (groupID string, r Record, err error) {
	peek := kbin.Reader{Src: stored.Key}
	kind := Kind(peek.Int16()) // If the key is too short for one, it is found malformed below.
	value := kind.newValue()
	if value == nil {
		return "", Record{}, fmt.Errorf("a record of kind %d was %w", kind, metadata.ErrNewer)
	}
	c := &codec{reading: true, in: kbin.Reader{Src: stored.Key}}
	if r.fields(c, &groupID); !c.ok() {
		return "", Record{}, fmt.Errorf("the key of a record of kind %d is malformed", r.Kind)
	}
	if r.Kind == kindOldOffset {
		r.Kind = KindOffset
	}
	if stored.Value == nil {
		return groupID, r, nil
	}
	c.in.Src = stored.Value
	switch value.fields(c); {
	case c.newer != 0:
		return "", Record{}, fmt.Errorf("a record of kind %d for group %.80q has version %d, and was %w", r.Kind, groupID, c.newer, metadata.ErrNewer)
	case !c.ok():
		return "", Record{}, fmt.Errorf("a record of kind %d for group %.80q is malformed", r.Kind, groupID)
	}
	r.Value = value
	return groupID, r, nil
}
