package tally

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// probeStride is coprime with Partitions, so that a probe reaches all of them.
const probeStride = 997

// Keys are records for a count without windows. Each has a key of its own.
type Keys struct {
	first, stride, end int
	count              int64 // Of each key, once these are counted too.
}

// NewKeys returns so many, for a count that has seen none.
func NewKeys(n int) Keys { return Keys{stride: 1, end: n, count: 1} }

// Probe repeats about a thousandth of the keys, from all over the changelog. Only restored state
// counts them right. Probes with different numbers, from 0 to 996, share no key.
func (k Keys) Probe(number int) Keys {
	return Keys{first: number, stride: probeStride, end: k.end, count: k.count + 1}
}

// Write appends them to a topic.
func (k Keys) Write(ctx context.Context, broker, topic string) error {
	now := time.Now()
	return write(ctx, broker, topic, func(yield func(*kgo.Record) bool) {
		for key := k.first; key < k.end && yield(record(key, now, []byte{})); key += k.stride {
		}
	})
}

// Check requires that topic has one result for each of them, with the right count, and nothing else.
func (k Keys) Check(ctx context.Context, broker, topic string) error {
	awaited := make([]bool, k.end)
	for key := k.first; key < k.end; key += k.stride {
		awaited[key] = true
	}
	err := readCounts(ctx, broker, topic, func(name []byte, count int64) error {
		key, ok := numberOf(name, k.end)
		switch {
		case !ok || !awaited[key]:
			return fmt.Errorf("%q has a result too many", name)
		case count != k.count:
			return fmt.Errorf("%s has a count of %d, not %d", name, count, k.count)
		}
		awaited[key] = false
		return nil
	})
	for key := 0; err == nil && key < k.end; key++ {
		if awaited[key] {
			err = fmt.Errorf("%s has no result", keyOf(key))
		}
	}
	return err
}
