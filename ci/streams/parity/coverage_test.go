package parity

import (
	"maps"
	"slices"
	"testing"
)

// An arrival is an event as its task meets it.
type arrival struct {
	event
	streamTime int64   // The latest time so far, this event's included.
	earlier    []event // Those with its key.
}

func (a arrival) age() int64 { return a.streamTime - a.time }

// follows reports whether an earlier event of the given side lies offset away in time.
func (a arrival) follows(s side, offset int64) bool {
	return slices.ContainsFunc(a.earlier, func(e event) bool { return e.side == s && e.time == a.time+offset })
}

// neighbours are the distances to the nearest earlier events below and above in time. One
// that does not exist is far away.
func (a arrival) neighbours() (below, above int64) {
	below, above = 1<<32, 1<<32
	for _, e := range a.earlier {
		if e.time <= a.time {
			below = min(below, a.time-e.time)
		} else {
			above = min(above, e.time-a.time)
		}
	}
	return below, above
}

// row is the table's latest event for the key.
func (a arrival) row() (row event, exists bool) {
	for _, e := range slices.Backward(a.earlier) {
		if e.side == right {
			return e, true
		}
	}
	return event{}, false
}

// situations names what a case's input must contain, and says which of them an arrival is.
func (c *testCase) situations(a arrival) (is map[string]bool) {
	switch c.kind {
	case tumbling, hopping:
		is = c.windowSituations(a)
	case session:
		is = c.sessionSituations(a)
	case tableJoin:
		is = tableSituations(a)
	case streamJoin:
		is = c.joinSituations(a)
	}
	is["out of order"] = a.age() > 0
	is["a repeat of a key and time"] = a.follows(a.side, 0)
	return is
}

func (c *testCase) windowSituations(a arrival) map[string]bool {
	lastStart := a.time - a.time%c.advance
	closes := lastStart + c.size + c.grace
	return map[string]bool{
		"in a window's first millisecond": a.time == lastStart,
		"in a window's last millisecond":  (a.time+1-c.size)%c.advance == 0,
		"just in time":                    a.streamTime == closes-1,
		"just late":                       a.streamTime == closes,
		"late":                            a.streamTime > closes,
	}
}

func (c *testCase) sessionSituations(a arrival) map[string]bool {
	below, above := a.neighbours()
	gap, lifetime := c.size, c.size+c.grace
	alone := min(below, above) > gap
	is := map[string]bool{
		"exactly a gap after a session":    below == gap && a.age() == 0,
		"just over a gap after a session":  below == gap+1 && a.age() == 0,
		"exactly a gap before a session":   above == gap && a.age()-above <= lifetime,
		"next to a session about to close": below <= gap && above > gap && a.age()+below == lifetime,
		"next to a session that closed":    below <= gap && a.age()+below > lifetime && a.age() <= lifetime,
		"just in time":                     alone && a.age() == lifetime,
		"just late":                        alone && a.age() == lifetime+1,
	}
	if c.grace > 0 { // Without it, a session closes before the next begins.
		is["a merge of two sessions"] = max(below, above) <= gap && below+above > gap && a.age()+below < lifetime
	}
	return is
}

func tableSituations(a arrival) map[string]bool {
	row, exists := a.row()
	lookup := a.side == left && exists
	return map[string]bool{
		"a lookup of a deleted row":         lookup && row.tombstone,
		"a lookup at the time of its row":   lookup && row.time == a.time,
		"a lookup older than its row":       lookup && row.time > a.time,
		"a row older than the one replaced": a.side == right && exists && row.time > a.time,
		"a tombstone for a deleted row":     a.tombstone && row.tombstone,
	}
}

func (c *testCase) joinSituations(a arrival) map[string]bool {
	other := left
	if a.side == left {
		other = right
	}
	return map[string]bool{
		"at the time of a partner":          a.follows(other, 0),
		"at the end of a partner's reach":   a.follows(other, -c.size),
		"at the start of a partner's reach": a.follows(other, c.size),
		"just after a partner's reach":      a.follows(other, -c.size-1),
		"just before a partner's reach":     a.follows(other, c.size+1),
		"as its window is about to close":   a.age() == c.size+c.grace,
		"just after its window closed":      a.age() == c.size+c.grace+1,
		"older than anything kept":          a.age() > 2*c.size+c.grace,
	}
}

// arrivals yields the input, one partition after another.
func (c *testCase) arrivals(yield func(arrival) bool) {
	for partition := range int32(partitions) {
		streamTime, byKey := int64(0), make(map[string][]event)
		for _, e := range c.processingOrder(partition) {
			streamTime = max(streamTime, e.time)
			if !yield(arrival{e, streamTime, byKey[e.key]}) {
				return
			}
			byKey[e.key] = append(byKey[e.key], e)
		}
	}
}

// mustCoverSituations keeps the comparison from passing on input that is too easy.
func (c *testCase) mustCoverSituations(t *testing.T) {
	unmet := c.situations(arrival{})
	for a := range c.arrivals {
		is := c.situations(a)
		maps.DeleteFunc(unmet, func(situation string, _ bool) bool { return is[situation] })
		if len(unmet) == 0 {
			return
		}
	}
	t.Errorf("%s: the input lacks these situations: %q", c.name, slices.Sorted(maps.Keys(unmet)))
}
