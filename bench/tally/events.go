package tally

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The tumbling windows in which Events must be counted.
const (
	WindowSize = time.Minute
	Grace      = 10 * time.Second
)

const (
	eventKeys       = 10_000
	eventsPerWindow = 200_000
	eventSize       = 100
)

// Events are seeded records of 10,000 keys. They are out of order by less than Grace, so none is late.
// Two last ones in each partition close every window but their own. A processor may commit
// the first before all that it releases, but not the second.
type Events struct {
	Records int
	start   time.Time // Of the first window.
}

// NewEvents returns so many, which end about now.
func NewEvents(records int) Events {
	e := Events{Records: records}
	e.start = time.Now().Add(-time.Duration(e.windows()+1) * WindowSize).Truncate(WindowSize)
	return e
}

func (e Events) windows() int { return e.Records/eventsPerWindow + 2 }

// all yields each event's key and its time since the start.
func (e Events) all() iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		for i := range e.Records {
			due, delay := Grace+time.Duration(i)*(WindowSize/eventsPerWindow), time.Duration(random.Int64N(int64(Grace-time.Millisecond)))
			if !yield(random.IntN(eventKeys), (due - delay).Truncate(time.Millisecond)) {
				return
			}
		}
	}
}

// Write fills an empty topic.
func (e Events) Write(ctx context.Context, broker, topic string) error {
	value := make([]byte, eventSize)
	return write(ctx, broker, topic, func(yield func(*kgo.Record) bool) {
		for key, at := range e.all() {
			if !yield(record(key, e.start.Add(at), value)) {
				return
			}
		}
		closing := e.start.Add(time.Duration(e.windows()+1) * WindowSize)
		for key := 0; key < 2*Partitions && yield(record(key, closing, value)); key++ {
		}
	})
}

// Check requires that topic has one result for each key in each closed window, with the right count, and nothing
// else. A result's key ends with its window's start, as Kafka Streams writes it.
func (e Events) Check(ctx context.Context, broker, topic string) error {
	awaited := make([][eventKeys]int64, e.windows())
	for key, at := range e.all() {
		awaited[at/WindowSize][key]++
	}
	err := readCounts(ctx, broker, topic, func(windowed []byte, count int64) error {
		window, key, ok := e.locate(windowed)
		switch {
		case !ok:
			return fmt.Errorf("%q is not a key in a closed window", windowed)
		case awaited[window][key] == 0:
			return fmt.Errorf("%s has a result too many in window %d", keyOf(key), window)
		case awaited[window][key] != count:
			return fmt.Errorf("%s has a count of %d in window %d, not %d", keyOf(key), count, window, awaited[window][key])
		}
		awaited[window][key] = 0
		return nil
	})
	if err != nil {
		return err
	}
	for window := range awaited {
		for key, count := range &awaited[window] {
			if count != 0 {
				return fmt.Errorf("%s has no result in window %d", keyOf(key), window)
			}
		}
	}
	return nil
}

func (e Events) locate(windowed []byte) (window, key int, ok bool) {
	split := len(windowed) - 8
	if split < 0 {
		return 0, 0, false
	}
	since := time.UnixMilli(int64(binary.BigEndian.Uint64(windowed[split:]))).Sub(e.start)
	window = int(since / WindowSize)
	key, ok = numberOf(windowed[:split], eventKeys)
	return window, key, ok && since >= 0 && since%WindowSize == 0 && window < e.windows()
}
