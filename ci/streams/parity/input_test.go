package parity

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions     = 3
	keys           = 18
	eventsPerTopic = 1500
	longestDelay   = 30 // Beyond every window and its grace.
)

// A side is one of a join's two topics. Windows read only the left.
type side string

const (
	left  side = "left"
	right side = "right"
)

// An event is one input record. Its value is its id.
type event struct {
	id        int
	side      side
	partition int32
	key       string
	time      int64
	tombstone bool
}

func (e event) record(c *testCase) *kgo.Record {
	r := &kgo.Record{Topic: c.topic(string(e.side)), Key: []byte(e.key), Timestamp: time.UnixMilli(e.time)}
	if !e.tombstone {
		r.Value = []byte(strconv.Itoa(e.id))
	}
	return r
}

// generate makes a case's input, in the order of writing. Each partition has a clock of
// its own, so that a stream time shared between them would show.
func generate(rng *rand.Rand, c *testCase) (events []event) {
	var clocks [partitions]int64 // The first starts at the epoch, where windows are cut short.
	for p := 1; p < partitions; p++ {
		clocks[p] = 1_700_000_000_000 + rng.Int64N(1000)
	}
	for i := range eventsPerTopic * len(c.inputTopics()) {
		e := event{id: i + 1, side: left, key: fmt.Sprint("k", rng.IntN(keys))}
		e.partition = partitionOf(e.key)
		clocks[e.partition] += step(rng)
		e.time = max(0, clocks[e.partition]-c.delay(rng))
		if c.isJoin() && rng.IntN(2) == 0 {
			e.side, e.tombstone = right, c.kind == tableJoin && rng.IntN(4) == 0
		}
		events = append(events, e)
	}
	for k := range keys { // These close the windows of all before them, and their own stay open.
		e := event{id: len(events) + 1, side: left, key: fmt.Sprint("k", k)}
		e.partition = partitionOf(e.key)
		e.time = clocks[e.partition] + 2*longestDelay
		events = append(events, e)
	}
	return events
}

// step is mostly small, and now and then closes every open window at once.
func step(rng *rand.Rand) int64 {
	if rng.IntN(50) == 0 {
		return rng.Int64N(2 * longestDelay)
	}
	return rng.Int64N(3)
}

func (c *testCase) delay(rng *rand.Rand) int64 {
	switch rng.IntN(6) {
	case 0:
		return rng.Int64N(longestDelay)
	case 1:
		return rng.Int64N(windowSize)
	case 2: // Close to the line between in time and late.
		return c.size + c.grace + 2 - rng.Int64N(5)
	}
	return 0
}

func partitionOf(key string) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(key)}, partitions))
}

// processingOrder is the order in which a task takes one partition's events: from the side
// whose next is older, and on a tie from a table, or else from the left.
func (c *testCase) processingOrder(partition int32) (order []event) {
	var first, second []event
	for _, e := range c.input {
		switch {
		case e.partition != partition:
		case (e.side == right) == (c.kind == tableJoin):
			first = append(first, e)
		default:
			second = append(second, e)
		}
	}
	for len(first) > 0 && len(second) > 0 {
		if first[0].time <= second[0].time {
			order, first = append(order, first[0]), first[1:]
		} else {
			order, second = append(order, second[0]), second[1:]
		}
	}
	return append(append(order, first...), second...)
}
