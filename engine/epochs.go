package engine

import (
	"cmp"
	"slices"
	"sort"

	"millrace/engine/batch"
)

// NoEpoch stands for an unknown leader epoch.
const NoEpoch batch.Epoch = -1

// epochHistory lists where each leader epoch that wrote to a log began (KIP-101).
type epochHistory []epochStart

type epochStart struct {
	epoch batch.Epoch
	start Offset
}

func (h epochHistory) latest() batch.Epoch {
	if len(h) == 0 {
		return NoEpoch
	}
	return h[len(h)-1].epoch
}

func (h *epochHistory) record(b batch.Batch) {
	if b.LeaderEpoch() > h.latest() {
		*h = append(*h, epochStart{b.LeaderEpoch(), b.BaseOffset()})
	}
}

// trim forgets the epochs that end at or below start.
func (h *epochHistory) trim(start Offset) {
	for len(*h) > 1 && (*h)[1].start <= start {
		*h = (*h)[1:]
	}
}

// below is the epochs that begin below end.
func (h epochHistory) below(end Offset) epochHistory {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].start >= end })]
}

func (h epochHistory) possible() bool {
	last := epochStart{NoEpoch, -1}
	for _, e := range h {
		if e.epoch <= last.epoch || e.start <= last.start {
			return false
		}
		last = e
	}
	return true
}

// union is what two replicas know together. A copy with gaps may see an epoch begin late or
// miss it, but never sees it begin early.
func (h epochHistory) union(other epochHistory) (both epochHistory) {
	all := slices.Concat(h, other)
	slices.SortFunc(all, func(a, b epochStart) int { return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.start, b.start)) })
	for _, e := range all {
		if e.epoch > both.latest() {
			both = append(both.below(e.start), e)
		}
	}
	return both
}

// LatestEpoch is the last leader epoch that wrote to the log, or NoEpoch. No
// earlier one may append.
func (l *Log) LatestEpoch() batch.Epoch { return l.epochs.latest() }

// EpochAt is the leader epoch in which the record at offset was written, or NoEpoch.
func (l *Log) EpochAt(offset Offset) batch.Epoch {
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].start > offset })
	if offset >= l.end {
		return NoEpoch
	}
	return l.epochs[:after].latest()
}

// EpochEnd returns the latest epoch at or below the given one that wrote to the
// log, and the offset at which later epochs begin. If none did, it returns the
// given epoch.
func (l *Log) EpochEnd(epoch batch.Epoch) (batch.Epoch, Offset) {
	after := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].epoch > epoch })
	if after > 0 {
		epoch = l.epochs[after-1].epoch
	}
	if after == len(l.epochs) {
		return epoch, l.end
	}
	return epoch, max(l.epochs[after].start, l.start)
}
