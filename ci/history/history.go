package history

import "fmt"

// An ID names a record within its partition. Each writer counts from 0.
type ID struct{ Writer, Sequence int32 }

func (id ID) String() string { return fmt.Sprintf("record %d of writer %d", id.Sequence, id.Writer) }

// A Sighting is a client's knowledge that a record is at an offset.
type Sighting struct {
	ID
	Offset int64
}

// Somewhere is the Offset of a record that librdkafka knows to be stored only because
// the next batch in sequence was.
const Somewhere = -1001

// A Writer is one producer's part in a partition.
type Writer struct {
	// Idempotent is false for a producer whose retries may repeat and reorder records.
	Idempotent bool
	Sent       int32
	Acks       []Sighting
}

// A Reader is one consumer's or one group's part in a partition.
type Reader struct {
	Name string
	// Group is set if it may read again from a commit, or in two places at once.
	Group bool
	Reads []Sighting
}

// An Entry is a record in a log.
type Entry struct {
	ID
	LeaderEpoch   int32
	ProducerID    int64
	ProducerEpoch int16
}

func (e Entry) String() string {
	return fmt.Sprintf("%v (producer %d in epoch %d, leader epoch %d)", e.ID, e.ProducerID, e.ProducerEpoch, e.LeaderEpoch)
}

// A Log is one replica's copy at the end.
type Log struct {
	Node    int32
	Start   int64
	Entries []Entry
	Bytes   int64
}

// End is the offset after the last entry.
func (l Log) End() int64 { return l.Start + int64(len(l.Entries)) }

// A Partition is all that is known of one.
type Partition struct {
	// RetentionBytes, unless zero, lets a replica drop its start while it keeps this much.
	RetentionBytes int64
	// MinAcks is the least that each writer must have had acknowledged. A cluster that
	// does nothing loses nothing.
	MinAcks int

	Writers []Writer // Indexed by ID.Writer.
	Readers []Reader
	Logs    []Log
}

// Commits holds the offsets that groups committed, each group once.
type Commits map[string]int64
