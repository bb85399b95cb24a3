// Package tally has histograms that cost a loop two additions to update. They are plain
// values of a fixed size: the loop that owns one hands out copies, and takes no lock.
package tally

import (
	"iter"
	"math/bits"
)

// Each doubling is cut into steps buckets, so a quantile is off by a quarter at most.
const (
	stepBits = 2
	steps    = 1 << stepBits
	// Max is the bound of the last bucket but one. The last takes all that is larger.
	Max     = 1 << maxBits
	maxBits = 26
	buckets = (maxBits-stepBits+1)*steps + 1
)

// A Histogram counts values from zero up. The zero value is empty.
type Histogram struct {
	counts [buckets]uint64
	sum    uint64
}

// bucketOf is the first bucket whose bound is at least v.
func bucketOf(v uint64) int {
	v = max(v, 1) - 1
	shift := max(bits.Len64(v)-stepBits-1, 0)
	return min(shift*steps+int(v>>shift), buckets-1)
}

// bound is the largest value in bucket i.
func bound(i int) uint64 {
	shift := max(i/steps-1, 0)
	return uint64(i-shift*steps+1) << shift
}

// Observe counts v, or zero if it is negative.
func (h *Histogram) Observe(v int) {
	value := uint64(max(v, 0))
	h.counts[bucketOf(value)]++
	h.sum += value
}

// Add counts all that other has.
func (h *Histogram) Add(other *Histogram) {
	for i := range h.counts {
		h.counts[i] += other.counts[i]
	}
	h.sum += other.sum
}

// Since returns what h has counted since it was equal to earlier.
func (h *Histogram) Since(earlier *Histogram) *Histogram {
	diff := &Histogram{sum: h.sum - earlier.sum}
	for i := range h.counts {
		diff.counts[i] = h.counts[i] - earlier.counts[i]
	}
	return diff
}

// Count is the number of values.
func (h *Histogram) Count() (n uint64) {
	for _, count := range h.counts[:] {
		n += count
	}
	return n
}

// Sum is the total of the values.
func (h *Histogram) Sum() uint64 { return h.sum }

// Quantile estimates the value that the fraction q of all are at or below, up to Max.
// It is zero for an empty histogram.
func (h *Histogram) Quantile(q float64) float64 {
	rank, lower := q*float64(h.Count()), 0.0
	for i, count := range h.counts[:buckets-1] {
		upper, n := float64(bound(i)), float64(count)
		if count > 0 && rank <= n {
			return lower + (upper-lower)*rank/n
		}
		rank, lower = rank-n, upper
	}
	if h.counts[buckets-1] == 0 {
		return 0
	}
	return Max
}

// Doublings yields each power of two up to Max, with the number of values at or below it.
func (h *Histogram) Doublings() iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		var below uint64
		for i, count := range h.counts[:buckets-1] {
			if below += count; bits.OnesCount64(bound(i)) == 1 && !yield(bound(i), below) {
				return
			}
		}
	}
}
