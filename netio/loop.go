package netio

import (
	"time"

	"millrace/netio/tally"
)

// Forever is what Turn returns when only IO or a wake-up can bring more work.
const Forever time.Duration = -1

// A Loop runs callbacks one at a time. A backend drives it by calling Turn and
// then waiting as long as Turn says.
type Loop struct {
	driver  Driver
	mailbox mailbox
	timers  timerHeap
	jobs    [jobClasses]jobQueue

	deferred taskQueue
	paced    taskQueue
	ration   int     // The bytes that paced tasks may still work on in this turn.
	toWake   []*Loop // Loops that were sent a task in this turn.

	wall    time.Time
	mono    time.Duration
	stopped bool

	turns tally.Latency
}

// NewLoop is called by a backend to build a Loop on its driver.
func NewLoop(driver Driver) *Loop {
	l := &Loop{driver: driver}
	l.wall, l.mono = driver.Clock()
	return l
}

// Turn runs all that is ready: completions, then tasks from other loops, then
// timers, then deferred and paced tasks. It returns how long the backend may sleep
// unless IO completes or the driver is woken: zero, a duration, or Forever.
func (l *Loop) Turn() time.Duration {
	l.mailbox.asleep.Store(false)
	l.wall, l.mono = l.driver.Clock()

	l.driver.Reap()
	l.mailbox.drain()
	l.fireTimers()
	l.runDeferred()
	for l.ration = bytesPerTurn; l.paced.head != nil && l.ration > 0; l.runDeferred() {
		l.paced.pop().Run()
	}
	l.wakeRecipients()
	l.turns.Observe(l.Clock() - l.mono)

	// A sender pushes and then looks at asleep; we do the reverse, so at least
	// one of us sees the other.
	l.mailbox.asleep.Store(true)
	if !l.mailbox.empty() || l.paced.head != nil {
		return 0
	}
	return l.untilNextTimer()
}

// Defer runs t at the end of this turn, after everything that arrived in it.
// That is the place to act once on many events. Deferring a task that is already
// deferred does nothing.
func (l *Loop) Defer(t *Task) {
	if !t.queued {
		l.deferred.push(t)
	}
}

func (l *Loop) runDeferred() {
	for t := l.deferred.pop(); t != nil; t = l.deferred.pop() {
		t.Run()
	}
}

// bytesPerTurn is about a third of a millisecond of encryption.
const bytesPerTurn = 1 << 20

// Pace is Defer for bulk work, which reports its size with Spend. A turn runs only so
// much of it, in order, and leaves the rest to the next. So many large transfers delay
// a commit or a small request by little more than a few do.
func (l *Loop) Pace(t *Task) {
	if !t.queued {
		l.paced.push(t)
	}
}

// Spend is called by a paced task with the bytes that it has worked on.
func (l *Loop) Spend(bytes int) { l.ration -= bytes }

// Now is the wall clock at the start of the turn. It can jump.
func (l *Loop) Now() time.Time { return l.wall }

// Elapsed is the monotonic clock at the start of the turn.
func (l *Loop) Elapsed() time.Duration { return l.mono }

// Turns returns a copy of how long each turn has run.
func (l *Loop) Turns() tally.Latency { return l.turns }

// Clock is the monotonic clock now, for timing work within a turn. All of a system's
// loops have the same one, and it may be read from any goroutine.
func (l *Loop) Clock() time.Duration {
	_, mono := l.driver.Clock()
	return mono
}

// Stop ends the loop after this turn. Operations still in flight are abandoned:
// the backend waits until the kernel has let go of them, but runs no Done.
func (l *Loop) Stop() { l.stopped = true }

// Stopped tells the backend that Stop was called.
func (l *Loop) Stopped() bool { return l.stopped }
