package sim

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A holding is a member's progress in one partition. Its offsets are NoOffset until
// the group's has been fetched.
type holding struct{ next, committed int64 }

// positions lists where the member is in the partitions that are chosen.
func (m *Member) positions(chosen func(*holding) bool) (positions []Position) {
	for _, index := range m.Partitions() {
		if h := m.held[index]; chosen(h) {
			positions = append(positions, m.group.topic.Partitions[index].At(h.next))
		}
	}
	return positions
}

// commit tries once, even without a lease: to fence it is the coordinator's job.
func (m *Member) commit(then func()) {
	positions := m.positions(func(h *holding) bool { return h.next != h.committed })
	if len(positions) == 0 {
		then()
		return
	}
	stale := slices.ContainsFunc(positions, func(at Position) bool { return m.rival(at.Partition.Index) != nil })
	m.do(m.group.commit(m.credentials, positions), func(_ kmsg.Response, err error) {
		if err == nil && stale {
			m.group.cluster.failf("%s was allowed to commit for a partition that another owns", m)
		}
		for i := 0; err == nil && i < len(positions); i++ {
			m.held[positions[i].Partition.Index].committed = positions[i].Offset
		}
		then()
	})
}

// work reads from the partitions of one leader, once it knows where to start.
func (m *Member) work() {
	if len(m.positions(func(h *holding) bool { return h.next == NoOffset })) > 0 {
		m.do(m.group.fetchOffsets(m.credentials), m.foundOffsets)
		return
	}
	positions := m.positions(func(*holding) bool { return true })
	if len(positions) == 0 {
		m.rest()
		return
	}
	leader := positions[m.group.cluster.Rand().IntN(len(positions))].Partition.leader
	positions = slices.DeleteFunc(positions, func(at Position) bool { return at.Partition.leader != leader })
	m.leader = leader.Dial()
	m.leader.startWithin(requestTimeout, FetchRequest(positions...), func(call *Call) { m.fetched(positions, call.Answer) })
}

func (m *Member) foundOffsets(answer kmsg.Response, err error) {
	if err != nil {
		m.rest()
		return
	}
	for index, offset := range m.group.offsetsIn(answer) {
		if h := m.held[int32(index)]; h != nil && h.next == NoOffset {
			h.next, h.committed = max(0, offset), max(0, offset)
		}
	}
	m.work()
}

func (m *Member) fetched(positions []Position, answer kmsg.Response) {
	defer m.rest()
	if answer == nil {
		return
	}
	m.leader.Close()
	for _, at := range positions {
		switch f := at.In(answer); {
		case errors.Is(f.Err, ErrCorrupt):
			m.group.cluster.failf("%s served a %v", at.Partition, f.Err)
		case f.Listed && f.Err == nil && m.leased():
			m.group.process(at, f)
			m.held[at.Partition.Index].next = f.Next
		}
	}
}
