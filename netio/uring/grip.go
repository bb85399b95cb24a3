package uring

import "time"

// gripTime is how long a loop that has been busy waits without letting go of its processor.
const gripTime = 10 * time.Millisecond

// A grip decides when a loop keeps its Go processor while it waits in the kernel.
//
// The runtime takes the processor from a thread that is often in a system call, and
// each time it does, its monitor goes back to polling every 20 µs. That costs a busy
// loop a twentieth of its CPU. A raw call hides the wait. The collector can still stop
// the loop, since its signal ends the wait, and a loop that falls idle lets go.
type grip struct {
	allowed  bool
	lastTurn time.Duration
}

// holds is asked once after each turn, with the time at which that began.
func (g *grip) holds(turn time.Duration) bool {
	busy := turn-g.lastTurn < gripTime
	g.lastTurn = turn
	return g.allowed && busy
}
