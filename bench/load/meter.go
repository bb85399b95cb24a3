package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Histograms count microseconds, to three significant digits.
const maxLatencyMicros = int64(maxDuration / time.Microsecond)

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, maxLatencyMicros, 3) }

// A tally gathers the due times of records that arrived together, so that they
// share one reading of the clock and one turn at the meter's lock.
type tally struct {
	dues []time.Duration
	last time.Duration // When a producer's previous ones arrived.
}

func (t *tally) note(due time.Duration) { t.dues = append(t.dues, due) }

func (t *tally) flush(m *meter, now time.Duration) {
	m.record(now, t.dues)
	t.dues = t.dues[:0]
}

// An interval holds the latencies seen since the last sample.
type interval struct {
	warmup, measured *hdrhistogram.Histogram // By when the record was due.
}

func newInterval() interval { return interval{newHistogram(), newHistogram()} }

// A meter counts and times one kind of event, such as acknowledgements.
type meter struct {
	from  time.Duration // When measuring begins.
	timed bool          // Whether latencies mean anything.

	mu       sync.Mutex
	current  interval
	count    int64
	measured int64         // Events that happened at or after from.
	last     time.Duration // When the latest one happened.
	gap      time.Duration // The longest that noteGap was told of.

	// These belong to the goroutine that samples.
	spare   interval
	total   *hdrhistogram.Histogram
	sampled int64
	observe func(*hdrhistogram.Histogram) // If set, it sees each interval that has latencies.
}

func newMeter(from time.Duration, timed bool) *meter {
	return &meter{from: from, timed: timed, current: newInterval(), spare: newInterval(), total: newHistogram()}
}

// record notes an event at now for each record, given the time it was due.
func (m *meter) record(now time.Duration, dues []time.Duration) {
	if len(dues) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(now, len(dues))
	for m.timed && len(dues) > 0 {
		same := 1
		for same < len(dues) && dues[same] == dues[0] {
			same++
		}
		h := m.current.measured
		if dues[0] < m.from {
			h = m.current.warmup
		}
		micros := int64((now - dues[0] + time.Microsecond - 1) / time.Microsecond)
		_ = h.RecordValues(min(max(micros, 0), maxLatencyMicros), int64(same)) // In range, so it cannot fail.
		dues = dues[same:]
	}
}

// noteGap notes a time in which one client saw no event, as far as it is measured.
func (m *meter) noteGap(from, to time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gap = max(m.gap, to-max(from, m.from))
}

// add notes n events without their latency.
func (m *meter) add(now time.Duration, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(now, n)
}

func (m *meter) addLocked(now time.Duration, n int) {
	m.count += int64(n)
	m.last = max(m.last, now)
	if now >= m.from {
		m.measured += int64(n)
	}
}

func (m *meter) events() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count
}

// sample closes the current interval and describes it.
func (m *meter) sample() Activity {
	m.mu.Lock()
	closed, count := m.current, m.count
	m.current = m.spare
	m.mu.Unlock()

	a := Activity{Records: count - m.sampled}
	m.spare, m.sampled = closed, count
	if a.Records == 0 || !m.timed {
		return a
	}
	m.total.Merge(closed.measured)
	if closed.warmup.TotalCount() > 0 {
		closed.measured.Merge(closed.warmup)
		closed.warmup.Reset()
	}
	at := closed.measured.ValueAtPercentilesSlice([]float64{50, 99, 100})
	a.P50, a.P99, a.Max = at[0], at[1], at[2]
	if m.observe != nil {
		m.observe(closed.measured)
	}
	closed.measured.Reset()
	return a
}

// flow sums up the meter, after its last sample. In a run that failed, franz-go may
// still be delivering answers.
func (m *meter) flow(recordSize int) *Flow {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := &Flow{Records: m.count, Latency: newLatency(m.total), LongestGap: m.gap.Seconds()}
	if m.last > m.from {
		f.Seconds = (m.last - m.from).Seconds()
		f.RecordsPerSecond = float64(m.measured) / f.Seconds
		f.BytesPerSecond = f.RecordsPerSecond * float64(recordSize)
	}
	return f
}
