package members

import (
	"fmt"
	"sync"
	"time"
)

// A holding is what a member has been given, and in which generation or epoch.
type holding struct {
	epoch      int32 // Zero while it has none.
	partitions []int32
}

// A ledger knows who owns each partition, by the members' own accounts.
type ledger struct {
	mu       sync.Mutex
	holdings map[int]holding // By member number.
	owners   map[int32]int
	size     int // The topic's partitions.
	settled  chan time.Time
}

func newLedger(partitions int) *ledger {
	return &ledger{holdings: map[int]holding{}, owners: map[int32]int{}, size: partitions}
}

// expect adds and removes members. The channel gets the moment at which the group has
// next settled.
func (l *ledger) expect(joining, leaving []int) <-chan time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, member := range joining {
		l.holdings[member] = holding{}
	}
	for _, member := range leaving {
		l.release(member)
		delete(l.holdings, member)
	}
	settled := make(chan time.Time, 1)
	l.settled = settled
	l.announce() // A member that had nothing may leave without a ripple.
	return settled
}

func (l *ledger) release(member int) {
	for _, p := range l.holdings[member].partitions {
		delete(l.owners, p)
	}
}

// hold replaces what a member has.
func (l *ledger) hold(member int, h holding) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(member)
	for _, p := range h.partitions {
		if p < 0 || int(p) >= l.size {
			return fmt.Errorf("it was given partition %d, of %d", p, l.size)
		}
		if other, taken := l.owners[p]; taken {
			return fmt.Errorf("it was given partition %d, which member %d still has", p, other)
		}
		l.owners[p] = member
	}
	l.holdings[member] = h
	l.announce()
	return nil
}

func (l *ledger) announce() {
	if l.settled != nil && l.isSettled() {
		l.settled <- time.Now()
		l.settled = nil
	}
}

// isSettled reports whether every partition has an owner, all members are in the same
// epoch, and none has two partitions more than another.
func (l *ledger) isSettled() bool {
	if len(l.owners) < l.size {
		return false
	}
	epoch, least := l.holdings[l.owners[0]].epoch, l.size/len(l.holdings)
	for _, h := range l.holdings {
		if n := len(h.partitions); h.epoch != epoch || n < least || n > least+1 {
			return false
		}
	}
	return true
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	epochs, sizes := map[int32]int{}, map[int]int{}
	for _, h := range l.holdings {
		epochs[h.epoch]++
		sizes[len(h.partitions)]++
	}
	return fmt.Sprintf("%d of %d partitions have an owner; members by epoch: %v, by partitions: %v", len(l.owners), l.size, epochs, sizes)
}
