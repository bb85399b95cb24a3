package window_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"millrace/streams"
)

// The models keep everything in slices, and search it all for each record.

const seeds = 60

// keys are prefixes of each other, and look like parts of rows.
var keys = []string{"", "a", "a\x00", "a\x01", "\x01a", "\xff", "a\x00\x00\x00\x00\x00\x00\x00\x05", string(make([]byte, 128))}

// disordered returns events whose times creep, jump and fall back by about a window.
func disordered(rng *rand.Rand, topics ...string) []event {
	events := make([]event, 150)
	now, distinct, lateness := int64(0), 1+rng.IntN(len(keys)), 1+rng.Int64N(40)
	for i := range events {
		now += rng.Int64N(3)
		if rng.IntN(40) == 0 {
			now += rng.Int64N(60)
		}
		at := max(0, now-rng.Int64N(2)*rng.Int64N(lateness))
		events[i] = event{topics[rng.IntN(len(topics))], keys[rng.IntN(distinct)], fmt.Sprint(i, ","), at}
	}
	return events
}

// sendWithFaults is like send, but commits, aborts and restores at random.
func (r *rig) sendWithFaults(rng *rand.Rand, events []event) {
	for next, committed := 0, 0; next < len(events); {
		r.workUntilIdle()
		r.task.Add(events[next].record())
		r.work()
		next++
		switch n := rng.IntN(40); {
		case n < 6:
			r.commit()
			committed = next
		case n < 8:
			r.abort()
			next = committed
		case n < 9:
			r.restore()
			next = committed
		}
	}
	r.workUntilIdle()
	r.commit()
}

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

type modelWindow struct {
	key, value         string
	start, end, latest int64
	closed             bool
}

func (w *modelWindow) line() string { return windowLine(w.key, w.start, w.end, w.value, w.latest) }

type windowModel struct {
	size, advance, gap, grace, retain int64
	final                             bool

	now, late int64
	windows   []*modelWindow
	lines     []string
}

// closesAt is the stream time that closes a window with that end.
func (m *windowModel) closesAt(end int64) int64 {
	if m.gap > 0 {
		return end + m.gap + m.grace + 1
	}
	return end + m.grace
}

func (m *windowModel) update(line string) {
	if !m.final {
		m.lines = append(m.lines, line)
	}
}

func (m *windowModel) addToWindows(e event) {
	for start := int64(0); start <= e.time; start += m.advance {
		end := start + m.size
		if e.time >= end {
			continue
		}
		if m.now >= m.closesAt(end) {
			m.late++
			continue
		}
		i := slices.IndexFunc(m.windows, func(w *modelWindow) bool { return w.key == e.key && w.start == start })
		if i < 0 {
			i, m.windows = len(m.windows), append(m.windows, &modelWindow{key: e.key, start: start, end: end})
		}
		w := m.windows[i]
		w.value, w.latest = w.value+e.value, max(w.latest, e.time)
		m.update(w.line())
	}
}

func (m *windowModel) addToSession(e event) {
	merged := &modelWindow{key: e.key, start: e.time, end: e.time}
	var parts []*modelWindow
	for _, w := range m.windows {
		if w.key == e.key && !w.closed && w.end >= e.time-m.gap && w.start <= e.time+m.gap {
			if parts = append(parts, w); len(parts) > 1 {
				merged.value += "|"
			}
			merged.value, merged.start, merged.end = merged.value+w.value, min(merged.start, w.start), max(merged.end, w.end)
		}
	}
	if m.now >= m.closesAt(merged.end) {
		m.late++
		return
	}
	for _, w := range parts {
		if w.start != merged.start || w.end != merged.end {
			m.update(windowLine(w.key, w.start, w.end, "null", w.end))
		}
	}
	merged.value, merged.latest = merged.value+e.value, merged.end
	m.windows = append(slices.DeleteFunc(m.windows, func(w *modelWindow) bool { return slices.Contains(parts, w) }), merged)
	m.update(merged.line())
}

func (m *windowModel) process(e event) {
	m.now = max(m.now, e.time)
	if m.gap > 0 {
		m.addToSession(e)
	} else {
		m.addToWindows(e)
	}
	slices.SortFunc(m.windows, func(a, b *modelWindow) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.start, b.start), cmp.Compare(a.key, b.key))
	})
	for _, w := range m.windows {
		if !w.closed && m.now >= m.closesAt(w.end) {
			if w.closed = true; m.final {
				m.lines = append(m.lines, w.line())
			}
		}
	}
	m.windows = slices.DeleteFunc(m.windows, func(w *modelWindow) bool { return m.now >= m.closesAt(w.end)+m.retain })
}

func (m *windowModel) get(key string) (lines []string) {
	byStart := func(a, b *modelWindow) int { return cmp.Compare(a.start, b.start) }
	for _, w := range slices.SortedStableFunc(slices.Values(m.windows), byStart) {
		if w.key == key {
			lines = append(lines, windowLine(key, w.start, w.end, w.value, 0))
		}
	}
	return lines
}

func (m *windowModel) check(t *testing.T, rng *rand.Rand, windows streams.Windows, rowsPerWindow int) {
	m.grace, m.retain, m.final = rng.Int64N(2)*rng.Int64N(20), rng.Int64N(2)*rng.Int64N(50), rng.IntN(2) == 0
	if windows = windows.Grace(ms(m.grace)).Retain(ms(m.retain)); m.final {
		windows = windows.Final()
	}
	app := newApp("")
	table := concatenate(app, windows)
	r := newRig(t, app)
	for events := range slices.Chunk(disordered(rng, "in"), 30) {
		for _, e := range events {
			m.process(e)
		}
		r.sendWithFaults(rng, events)
		r.want("results", r.windowLines(windows), m.lines...)
		m.lines = nil
		r.wantLate(m.late)
		for _, key := range keys {
			r.want("Get", r.get(table, key), m.get(key)...)
		}
		if got, want := len(r.changelogs["step"]), clockRows+rowsPerWindow*len(m.windows); got != want {
			t.Fatalf("the changelog has %d rows, want %d", got, want)
		}
	}
}

func (r *rig) get(table streams.WindowTable[string, string], key string) (lines []string) {
	values, err := table.Get(key)
	r.must(err)
	for _, v := range values {
		lines = append(lines, windowLine(key, v.Start.UnixMilli(), v.End.UnixMilli(), v.Value, 0))
	}
	return lines
}

func TestTumblingWindowsMatchTheirModel(t *testing.T) {
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		size := 1 + rng.Int64N(15)
		(&windowModel{size: size, advance: size}).check(t, rng, streams.Tumbling(ms(size)), 1)
	})
}

func TestHoppingWindowsMatchTheirModel(t *testing.T) {
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		advance := 1 + rng.Int64N(6)
		size := advance + rng.Int64N(3*advance)
		(&windowModel{size: size, advance: advance}).check(t, rng, streams.Hopping(ms(size), ms(advance)), 1)
	})
}

func TestSessionsMatchTheirModel(t *testing.T) {
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		gap := 1 + rng.Int64N(8)
		(&windowModel{gap: gap}).check(t, rng, streams.Sessions(ms(gap)), 2)
	})
}

type joinModel struct {
	within, grace int64
	outer         bool

	latest        map[string]int64
	late          int64
	seen, waiting []event // By time and then arrival.
	lines         []string
}

func insertByTime(events []event, e event) []event {
	events = append(events, e)
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	return events
}

func (m *joinModel) process(t *testing.T, e event) {
	m.latest[e.topic] = max(m.latest[e.topic], e.time)
	now := max(m.latest["left"], m.latest["right"])
	late := now-e.time >= m.within+m.grace
	if late {
		m.late++
	}
	for len(m.waiting) > 0 && m.waiting[0].time+m.within+m.grace < now {
		m.alone(m.waiting[0])
		m.waiting = m.waiting[1:]
	}
	matched := false
	for _, other := range m.seen {
		switch {
		case other.topic == e.topic || other.key != e.key || max(other.time-e.time, e.time-other.time) > m.within:
		case m.latest[other.topic]-other.time < 2*m.within+m.grace:
			m.pair(e, other)
			matched = true
		case !late:
			t.Fatalf("%v misses %v, but is not late", e, other)
		}
	}
	m.seen = insertByTime(m.seen, e)
	switch {
	case !m.outer || e.topic != "left" || matched:
	case e.time+m.within < now:
		m.alone(e)
	default:
		m.waiting = insertByTime(m.waiting, e)
	}
}

func (m *joinModel) pair(left, right event) {
	if left.topic != "left" {
		left, right = right, left
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(e event) bool { return e == left })
	m.lines = append(m.lines, joinLine(left.key, left.value+"+"+right.value, max(left.time, right.time)))
}

func (m *joinModel) alone(e event) {
	m.lines = append(m.lines, joinLine(e.key, e.value+" alone", e.time))
}

func TestJoinsMatchTheirModel(t *testing.T) {
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		m := joinModel{within: rng.Int64N(10), grace: rng.Int64N(2) * rng.Int64N(20), outer: rng.IntN(3) > 0, latest: map[string]int64{}}
		m.grace = max(m.grace, 1-m.within)
		app := newApp("")
		pairUp(app, streams.Within(ms(m.within)).Grace(ms(m.grace)), m.outer)
		r := newRig(t, app)

		events := append(disordered(rng, "left", "right"), event{"left", "end", "l", 1e6}, event{"right", "end", "r", 1e6})
		for _, e := range events {
			m.process(t, e)
		}
		r.sendWithFaults(rng, events)
		r.want("results", r.joinLines(), m.lines...)
		r.wantLate(m.late)
		if got := len(r.changelogs["step"]); got != clockRows+4 {
			t.Fatalf("the changelog has %d rows, want the clock's and two for each of the last two records", got)
		}
	})
}
