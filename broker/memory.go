package broker

import (
	"slices"
	"time"

	"millrace/netio"
)

// trimInterval is how often a shard returns unused buffers to the system.
const trimInterval = time.Minute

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

	waiting []*conn
	passOut bool
	waking  netio.Task
	trim    netio.Timer
}

// init takes half of the shard's share for what is in flight, and up to a quarter
// for buffers kept for reuse. The rest is left for the partitions' own state.
func (m *memory) init(loop *netio.Loop, share int) {
	m.loop, m.limit, m.pool = loop, share/2, netio.NewPool(share/4)
	m.waking.Run, m.trim.Fire = m.wake, m.pool.Trim
}

func (m *memory) used() int { return m.pool.InUse() + m.charged }

func (m *memory) exhausted() bool { return m.used() >= m.limit }

// plentiful reports whether memory may be spent merely to save time.
func (m *memory) plentiful() bool { return m.used() < m.limit/2 }

func (m *memory) fits(n int) bool { return m.used()+netio.Capacity(n) <= m.limit }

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

// await has c.in.grow called once its frame may grow.
func (m *memory) await(c *conn) {
	m.waiting = append(m.waiting, c)
	m.freed()
}

func (m *memory) forget(c *conn) {
	m.waiting = slices.DeleteFunc(m.waiting, func(other *conn) bool { return other == c })
}

func (m *memory) wake() {
	for len(m.waiting) > 0 {
		c := m.waiting[0]
		if !m.fits(c.in.nextCapacity(0)) {
			if m.passOut {
				return
			}
			m.passOut, c.in.frame.pass = true, true
		}
		m.waiting = slices.Delete(m.waiting, 0, 1)
		c.in.resume()
	}
}
