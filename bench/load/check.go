package load

import (
	"errors"
	"fmt"
	"time"
)

// What a run fails with when the broker does not give back what it was given.
var (
	ErrLost       = errors.New("records are lost or out of order")
	ErrDuplicated = errors.New("records are duplicated")
	ErrChanged    = errors.New("a record is changed")
)

// A checker holds one consumer to exactly what was written. Goroutines may
// share it if they read different partitions.
type checker struct {
	values  valueCodec
	streams []streamState
	offsets []int64 // The next offset of each partition.
}

type streamState struct {
	next      recordID
	partition int32
}

func newChecker(d *Dataset, values valueCodec) *checker {
	c := &checker{values: values, streams: make([]streamState, len(d.Streams)), offsets: make([]int64, d.Partitions)}
	copy(c.offsets, d.earlier)
	for s := range c.streams {
		c.streams[s] = streamState{firstID(s), d.partitionOf(s)}
	}
	return c
}

// check takes a partition's next record and returns the time it was due.
func (c *checker) check(partition int32, offset int64, value []byte) (time.Duration, error) {
	id, due, intact := c.values.parse(value)
	if !intact || id.stream() >= len(c.streams) {
		return 0, faultAt(ErrChanged, partition, offset, "its value was never written")
	}
	s := &c.streams[id.stream()]
	if s.next != id || s.partition != partition || c.offsets[partition] != offset {
		return 0, c.misplaced(partition, offset, id)
	}
	s.next++
	c.offsets[partition]++
	return due, nil
}

// misplaced explains an intact record that is not where it belongs.
func (c *checker) misplaced(partition int32, offset int64, id recordID) error {
	s := c.streams[id.stream()]
	order := fmt.Sprintf("it holds record %d of stream %d in place of record %d", id.sequence(), id.stream(), s.next.sequence())
	switch {
	case s.partition != partition:
		return faultAt(ErrChanged, partition, offset, fmt.Sprintf("it was written to partition %d", s.partition))
	case id < s.next:
		return faultAt(ErrDuplicated, partition, offset, order)
	case id > s.next:
		return faultAt(ErrLost, partition, offset, order)
	}
	return faultAt(ErrLost, partition, offset, fmt.Sprintf("offset %d should be next", c.offsets[partition]))
}

// pass takes a partition's next count records unseen.
func (c *checker) pass(partition int32, offset int64, count int) error {
	if next := c.offsets[partition]; offset != next {
		return faultAt(countFault(next, offset), partition, offset, fmt.Sprintf("offset %d should be next", next))
	}
	c.offsets[partition] += int64(count)
	return nil
}

// complete checks, after the last record, that everything was read to its end.
func (c *checker) complete(d *Dataset, level Check) error {
	for partition, written := range d.endOffsets() {
		if err := compareCount(c.offsets[partition], written); err != nil {
			return fmt.Errorf("%w, in partition %d", err, partition)
		}
	}
	if level != CheckContent {
		return nil
	}
	for stream, written := range d.Streams {
		if err := compareCount(c.streams[stream].next.sequence(), written); err != nil {
			return fmt.Errorf("%w, in stream %d of partition %d", err, stream, d.partitionOf(stream))
		}
	}
	return nil
}

func compareCount(found, written int64) error {
	if found == written {
		return nil
	}
	return fmt.Errorf("%w: found %d where %d were written", countFault(found, written), found, written)
}

func countFault(found, expected int64) error {
	if found > expected {
		return ErrDuplicated
	}
	return ErrLost
}

const notBare = "it has gained a key or headers"

func faultAt(kind error, partition int32, offset int64, detail string) error {
	return fmt.Errorf("%w: partition %d, offset %d: %s", kind, partition, offset, detail)
}

func isFault(err error) bool {
	return errors.Is(err, ErrLost) || errors.Is(err, ErrDuplicated) || errors.Is(err, ErrChanged)
}
