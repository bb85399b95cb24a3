package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"millrace/netio"
)

const (
	// moveChunk is the most that one step of a move copies and syncs.
	moveChunk = 1 << 20
	moveRetry = 200 * time.Millisecond
)

// A Mover runs one shard's moves, one at a time and the oldest first, and paces their steps.
type Mover struct {
	loop    *netio.Loop
	rate    int64   // Bytes a second, for all shards together. Zero is no limit.
	moves   []*Move // Those that have something left to copy.
	running bool
	timer   netio.Timer
	buffer  []byte // The running step's.
}

// NewMover returns a mover for the logs of a shard's loop.
func NewMover(loop *netio.Loop) *Mover {
	v := &Mover{loop: loop}
	v.timer.Fire = v.resume
	return v
}

// SetRate limits the bytes a second that the node's moves copy, besides new batches.
func (v *Mover) SetRate(rate int64) {
	if rate == v.rate {
		return
	}
	if v.rate = rate; len(v.moves) > 0 {
		v.moves[0].pace().forgive()
		v.rest(0)
	}
}

// portion is the backlog that one step may copy: what the rate allows in a tenth of a second.
func (v *Mover) portion() int64 {
	if v.rate == 0 {
		return moveChunk
	}
	return min(moveChunk, max(1, v.rate/10))
}

func (v *Mover) hasTurn(m *Move) bool { return v.moves[0] == m && !v.running && !v.timer.Pending() }

func (v *Mover) rest(d time.Duration) { v.loop.After(&v.timer, d) }

func (v *Mover) resume() {
	if len(v.moves) > 0 {
		v.moves[0].source.changed()
	}
}

// leave passes the turn on, if m has it.
func (v *Mover) leave(m *Move) {
	v.moves = slices.DeleteFunc(v.moves, func(other *Move) bool { return other == m })
	if len(v.moves) == 0 {
		v.loop.StopTimer(&v.timer)
		v.buffer = nil
	} else if !v.timer.Pending() {
		v.rest(0)
	}
}

func (v *Mover) run(m *Move, step *copyStep) {
	if v.buffer == nil {
		v.buffer = make([]byte, moveChunk)
	}
	class, began := netio.Compact, v.loop.Elapsed()
	if m.Paused() {
		class = netio.Prepare
	}
	job := copyJob{step, m.copy.store.dir, m.source.dir, m.copy.dir, v.buffer}
	var err error
	v.running = true
	m.copy.background(class, func() { err = job.run() }, func() {
		v.running = false
		if backlog := m.stepped(step, err); backlog > 0 && !m.Paused() {
			v.rest(v.pause(m, backlog, v.loop.Elapsed()-began))
		}
		v.resume()
	})
}

// pause is the rest that follows a step. As with compaction, commits on either disk come first.
func (v *Mover) pause(m *Move, backlog int64, took time.Duration) time.Duration {
	var worth time.Duration
	if began := v.loop.Elapsed() - took; v.rate > 0 {
		worth = m.pace().charge(began, time.Duration(float64(backlog)/float64(v.rate)*float64(time.Second))) - began
	}
	return max(0, m.source.store.pause(worth, took), m.copy.store.pause(worth, took))
}

// A movePace is the time by which all of a node's moves have paid for what they have copied.
type movePace struct{ paidAt atomic.Int64 }

func (m *Move) pace() *movePace { return &m.copy.store.dir.storage.moves }

func (p *movePace) charge(began, cost time.Duration) (paidAt time.Duration) {
	for {
		old := p.paidAt.Load()
		if paidAt = max(time.Duration(old), began) + cost; p.paidAt.CompareAndSwap(old, int64(paidAt)) {
			return paidAt
		}
	}
}

func (p *movePace) forgive() { p.paidAt.Store(0) }
