package sim

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A moment orders what clients see, more finely than the clock.
type moment int64

const notYet moment = math.MaxInt64

func (c *Cluster) moment() moment {
	c.moments++
	return c.moments
}

// NoOffset is what a group has for a partition before a commit, and after a deletion.
const NoOffset = -1

// A change is one attempt to commit or delete an offset.
type change struct {
	offset int64
	tag    string // The commit's metadata, which is unique. A deletion has none.
	sentAt time.Time
	in     *Transaction // Nil for a plain commit.

	began moment
	// From these moments on, it is known to have taken effect, and to be out of effect.
	applied, gone moment
}

func (ch *change) String() string {
	if ch.offset == NoOffset {
		return "no offset"
	}
	return fmt.Sprintf("offset %d (commit %s)", ch.offset, ch.tag)
}

// An offsetHistory checks that one committed offset is linearizable: each fetch
// gives the latest change, in some order that agrees with what clients have seen.
// A change that got no clear answer may take effect at any time, or never.
type offsetHistory struct {
	group     *Group
	partition *Partition
	changes   []*change
	latest    *change // The newest that a client has seen in effect.
}

func newOffsetHistory(g *Group, p *Partition) *offsetHistory {
	none := &change{offset: NoOffset, gone: notYet}
	return &offsetHistory{group: g, partition: p, changes: []*change{none}, latest: none}
}

func (h *offsetHistory) begin(offset int64) *change {
	c := h.group.cluster
	ch := &change{offset: offset, sentAt: h.partition.leader.Now(), began: c.moment(), applied: notYet, gone: notYet}
	if offset != NoOffset {
		ch.tag = fmt.Sprint(ch.began)
	}
	h.changes = append(h.changes, ch)
	return ch
}

func (h *offsetHistory) end(ch *change, err error) {
	switch {
	case err == nil:
		h.inEffect(ch.began, ch)
	case !Unsure(err):
		if ch.applied != notYet && ch.offset != NoOffset {
			h.group.cluster.failf("%s served %v for %s, and then refused it: %v", h.group, ch, h.partition, err)
		}
		ch.gone = 0
	}
}

// inEffect notes that one of the changes was in effect at some moment after since.
func (h *offsetHistory) inEffect(since moment, oneOf ...*change) {
	now := h.group.cluster.moment()
	for _, other := range h.changes {
		if other.applied < since && other.gone == notYet && !slices.Contains(oneOf, other) {
			other.gone = now
		}
	}
	seen := oneOf[0]
	if len(oneOf) == 1 {
		seen.applied = min(seen.applied, now)
	}
	if seen.applied >= h.latest.began { // A fetch may be answered after a commit that overtook it.
		h.latest = seen
	}
}

// shown notes that a fetch gave the commit with that tag, which only a committed transaction allows.
func (h *offsetHistory) shown(tag string) {
	for _, ch := range h.changes {
		if ch.in != nil && ch.tag == tag {
			ch.in.decide(Committed, fmt.Sprintf("%s has its %v for %s", h.group, ch, h.partition))
		}
	}
}

// fetched checks the answer to a fetch that began at a moment.
func (h *offsetHistory) fetched(began moment, offset int64, tag string) {
	var matches []*change
	for _, ch := range h.changes {
		if ch.gone > began && ch.offset == offset && ch.tag == tag {
			matches = append(matches, ch)
		}
	}
	if len(matches) == 0 && offset == NoOffset && slices.ContainsFunc(h.changes, h.mayHaveExpired) {
		matches = append(matches, h.begin(NoOffset))
	}
	if len(matches) == 0 {
		h.group.cluster.failf("%s took back %v for %s, and has %v", h.group, h.latest, h.partition, &change{offset: offset, tag: tag})
	}
	h.inEffect(began, matches...)
}

func (h *offsetHistory) mayHaveExpired(ch *change) bool {
	b := h.partition.leader
	retention := time.Duration(b.Settings.number("offsets.retention.minutes", 7*24*60)) * time.Minute
	return ch.gone == notYet && b.Now().Sub(ch.sentAt) >= retention-time.Millisecond
}
