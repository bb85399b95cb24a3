package replication

import (
	"slices"
	"time"

	"millrace/netio"
)

// throttleBurst is how much unused time a throttle saves up.
const throttleBurst = 50 * time.Millisecond

// A throttle paces the streams of followers that are catching up. Each read takes the
// time that its bytes are worth, and the next waits until that has passed.
type throttle struct {
	loop    *netio.Loop
	rate    int64 // Bytes a second; zero is no limit.
	freeAt  time.Duration
	waiting []*stream
	timer   netio.Timer
}

func (t *throttle) init(loop *netio.Loop) { t.loop, t.timer.Fire = loop, t.release }

func (t *throttle) stop() { t.loop.StopTimer(&t.timer) }

func (t *throttle) setRate(rate int64) {
	if rate != t.rate {
		t.rate, t.freeAt = rate, 0
		t.release()
	}
}

// admits reports whether s may read now. If not, it will be woken.
func (t *throttle) admits(s *stream) bool {
	wait := t.freeAt - t.loop.Elapsed()
	if wait <= 0 {
		return true
	}
	if !s.throttled {
		s.throttled, t.waiting = true, append(t.waiting, s)
	}
	t.loop.After(&t.timer, wait)
	return false
}

func (t *throttle) charge(bytes int) {
	if t.rate > 0 {
		t.freeAt = max(t.freeAt, t.loop.Elapsed()-throttleBurst) + time.Duration(float64(bytes)/float64(t.rate)*float64(time.Second))
	}
}

// release wakes the streams in the order in which they came, so each has its turn.
func (t *throttle) release() {
	for _, s := range t.waiting {
		s.throttled = false
		s.wake()
	}
	t.waiting = slices.Delete(t.waiting, 0, len(t.waiting))
}
