package uring

import "testing"

func TestSlotsThatTakeTurnsShareTheirPinners(t *testing.T) {
	const width = 10 * pinsPerPinner
	var pool pinnerPool
	bufs, slots, turn := make([]byte, width), make([]slot, 101), 0
	allocations := testing.AllocsPerRun(len(slots)-1, func() {
		s := &slots[turn]
		for i := range bufs {
			pool.pin(s, bufs[i:])
		}
		pool.unpin(s)
		turn++
	})
	spare := 0
	for p := pool.spare; p != nil; p = p.next {
		spare++
	}
	if allocations != 0 || spare != width/pinsPerPinner {
		t.Fatalf("a new slot's write allocates %v times, and %d pinners are left", allocations, spare)
	}
}
