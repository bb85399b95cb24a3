package broker

import (
	"slices"
	"time"

	"millrace/netio"
)

// trimInterval is how often a shard returns unused buffers to the system.
const trimInterval = time.Minute

// A frame of up to smallFrame bytes never waits for memory. Those above largeFrame
// share half of the budget, so that they cannot keep ordinary produces waiting.
const (
	smallFrame = 64 << 10
	largeFrame = 2 << 20
)

// memory is one shard's budget for requests and answers in flight. At the limit,
// a connection stops reading until its own requests are answered, and a frame that
// needs a larger buffer waits its turn.
//
// So that waiting frames cannot hold the whole budget for ever, the oldest is given
// a pass: it may grow to its full size. There is one pass, and it comes back when
// that frame is released.
type memory struct {
	loop    *netio.Loop
	pool    *netio.Pool
	limit   int
	charged int // Heap memory, as estimated by those who hold it.
	answers int // The part of the pool that clients have yet to read.

	waiting []*conn
	passOut bool
	waking  netio.Task
	trim    netio.Timer
}

// init takes half of the shard's share for what is in flight, and up to a quarter
// for buffers kept for reuse. The rest is for commit buffers and partitions' state.
func (m *memory) init(loop *netio.Loop, share int) {
	m.loop, m.limit, m.pool = loop, share/2, netio.NewPool(share/4)
	m.waking.Run, m.trim.Fire = m.wake, m.pool.Trim
}

func (m *memory) used() int { return m.pool.InUse() + m.charged }

func (m *memory) exhausted() bool { return m.used() >= m.limit }

// plentiful reports whether memory may be spent merely to save time.
func (m *memory) plentiful() bool { return m.used() < m.limit/2 }

// contended reports whether memory that one client holds is wanted by another.
func (m *memory) contended() bool { return m.exhausted() || len(m.waiting) > 0 }

// fits reports whether a frame may have a buffer of n bytes.
func (m *memory) fits(n int) bool {
	limit := m.limit
	if n > largeFrame {
		limit /= 2
	}
	return n <= smallFrame || m.used()+netio.Capacity(n) <= limit
}

func (m *memory) get(n int) []byte { return m.pool.Get(n) }

func (m *memory) put(buf []byte) {
	m.pool.Put(buf)
	if !m.trim.Pending() {
		m.loop.After(&m.trim, trimInterval)
	}
	m.freed()
}

func (m *memory) charge(n int) { m.charged += n }

func (m *memory) refund(n int) {
	m.charged -= n
	m.freed()
}

// release frees a frame, and takes back its pass.
func (m *memory) release(f *frame) {
	m.passOut = m.passOut && !f.pass
	m.put(f.buf)
	*f = frame{}
}

func (m *memory) freed() {
	if len(m.waiting) > 0 {
		m.loop.Defer(&m.waking)
	}
}

// await has c.in.resume called once its frame may grow.
func (m *memory) await(c *conn) {
	m.waiting = append(m.waiting, c)
	m.freed()
}

func (m *memory) forget(c *conn) {
	m.waiting = slices.DeleteFunc(m.waiting, func(other *conn) bool { return other == c })
}

func (m *memory) wake() {
	if m.passOut && m.exhausted() {
		return
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(c *conn) bool {
		if !m.fits(c.in.nextCapacity(0)) {
			if m.passOut {
				return false
			}
			m.passOut, c.in.frame.pass = true, true
		}
		c.in.resume()
		return true
	})
}
