package engine

import (
	"slices"
	"time"

	"millrace/netio"
	"millrace/netio/tally"
)

// A syncMeter remembers meterTicks periods of meterTick, the current one included.
const (
	meterTick  = 250 * time.Millisecond
	meterTicks = 5
)

// A syncMeter times the syncs that appends wait for: commits, and those of bypassed segments.
type syncMeter struct {
	inFlight []timedSync // Oldest first.
	ticks    [meterTicks]syncSums
	lastEnd  time.Duration
	all      tally.Latency

	preparing  int           // The jobs that make room in segments.
	progressed time.Duration // When one last ended, or the first began.
}

// stalledPrepare is how long no such job may end before that counts as a sync in flight.
// Below it, their time says more of their number than of the disk.
const stalledPrepare = time.Second

type timedSync struct {
	op    *netio.Op
	began time.Duration
}

// syncSums covers the syncs that ended in one tick.
type syncSums struct {
	tick         int64
	sum, squares float64
}

// SyncDelay is how long a sync of the store has taken in about the last second, or
// the age of one in flight if that is more. It is zero for a store that has been idle.
//
// Each sync is weighted by its length, as an append that arrives at random meets it. So
// a disk that stalls now and then counts as slow, however many quick syncs lie between.
func (s *Store) SyncDelay() time.Duration { return s.syncs.delay(s.loop.Elapsed()) }

// LastSyncDelay is what SyncDelay was when the store last finished a sync, or zero if it never has.
func (s *Store) LastSyncDelay() time.Duration { return s.syncs.average(s.syncs.lastEnd) }

func (m *syncMeter) beginPrepare(now time.Duration) {
	if m.preparing++; m.preparing == 1 {
		m.progressed = now
	}
}

func (m *syncMeter) endPrepare(now time.Duration) { m.preparing, m.progressed = m.preparing-1, now }

func (m *syncMeter) begin(op *netio.Op, now time.Duration) {
	m.inFlight = append(m.inFlight, timedSync{op, now})
}

// end ignores an operation that begin was not told of.
func (m *syncMeter) end(op *netio.Op, now time.Duration) {
	i := slices.IndexFunc(m.inFlight, func(s timedSync) bool { return s.op == op })
	if i < 0 {
		return
	}
	m.all.Observe(now - m.inFlight[i].began)
	took, tick := float64(now-m.inFlight[i].began), int64(now/meterTick)
	m.inFlight, m.lastEnd = slices.Delete(m.inFlight, i, i+1), now
	sums := &m.ticks[tick%meterTicks]
	if sums.tick != tick {
		*sums = syncSums{tick: tick}
	}
	sums.sum += took
	sums.squares += took * took
}

func (m *syncMeter) delay(now time.Duration) time.Duration {
	delay := m.average(now)
	if len(m.inFlight) > 0 {
		delay = max(delay, now-m.inFlight[0].began)
	}
	if m.preparing > 0 && now-m.progressed >= stalledPrepare {
		delay = max(delay, now-m.progressed)
	}
	return delay
}

func (m *syncMeter) average(now time.Duration) time.Duration {
	var sum, squares float64
	for _, sums := range m.ticks {
		if int64(now/meterTick)-sums.tick < meterTicks {
			sum, squares = sum+sums.sum, squares+sums.squares
		}
	}
	if sum == 0 {
		return 0
	}
	return time.Duration(squares / sum)
}
