package txn

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio"
	"millrace/replication"
)

const (
	// maxHold is how long a request may be held, and maxHeld how many of one id's. A
	// producer's first write in a transaction brings one for each of its partitions.
	maxHold = 2 * time.Second
	maxHeld = 1024
	// completionLinger lets the record that completes a transaction wait for the
	// next one to begin. No reader and no answer waits for it.
	completionLinger = 5 * time.Millisecond
)

// The reasons to hold a request. Its client hears them only if it cannot be held for long enough.
var (
	errEnding       = kerr.ConcurrentTransactions
	errNoProducerID = kerr.CoordinatorLoadInProgress
)

func isHold(err *kerr.Error) bool { return err == errEnding || err == errNoProducerID }

// A request waits for its id's next step.
type request struct {
	// decide changes the draft, and notes the answer. It is called again at each
	// step for as long as it returns a reason to be held.
	decide func(*draft) *kerr.Error
	done   func(*kerr.Error)

	err   *kerr.Error
	until time.Duration
}

// An activity moves an id that has a transaction or requests.
type activity struct {
	c *Coordinator
	*entry
	place int // In c.active.

	requests []request // Oldest first.
	markers  *delivery // Of the prepared transaction.

	timed    replication.Serial // The transaction that deadline is of.
	deadline time.Duration

	spareID    int64 // A producer id that no record names yet.
	fetchingID bool

	stepping netio.Task
	timer    netio.Timer
	stopped  bool
}

func newActivity(c *Coordinator, e *entry) *activity {
	a := &activity{c: c, entry: e, spareID: none, timed: none}
	a.stepping.Run = a.step
	a.timer.Fire = a.stepping.Run
	return a
}

// submit has a request decided at the end of the turn, with the id's others.
func (c *Coordinator) submit(id string, decide func(*draft) *kerr.Error, done func(*kerr.Error)) {
	switch err := CheckID(id); {
	case err != nil:
		done(err)
	case c.closed:
		done(kerr.NotCoordinator)
	default:
		a := c.activate(c.entryOrNew(id))
		a.requests = append(a.requests, request{decide: decide, done: done, until: c.loop.Elapsed() + maxHold})
		a.wake()
	}
}

func (a *activity) wake() { a.c.loop.Defer(&a.stepping) }

func (a *activity) stop() {
	a.stopped = true
	a.c.loop.StopTimer(&a.timer)
	if a.markers != nil {
		a.markers.stop()
	}
}

func (a *activity) step() {
	if a.stopped {
		return
	}
	d := &draft{status: a.status, of: a, spareID: a.spareID}
	marked := a.markers != nil && a.markers.finished()
	if marked {
		d.complete()
	}
	decided := a.decide(d)
	timedOut := d.state == ongoing && d.serial == a.serial && a.remaining() <= 0 && d.fence() == nil
	if err := a.keep(d); err != nil {
		decided, a.requests = append(decided, a.requests...), nil
		a.c.loop.After(&a.timer, retryDelay)
		finish(decided, err)
		return
	}
	if marked {
		a.markers = nil
	}
	if timedOut {
		a.c.log.Info("aborting a transaction that has timed out", "transactional_id", a.id, "timeout_ms", a.timeoutMillis)
	}
	a.proceed(d.wantsID)
	if len(decided) > 0 {
		a.c.host.Committed(func(err *kerr.Error) { finish(decided, err) })
	}
}

// decide returns the requests that have their answer, and keeps those that are held.
func (a *activity) decide(d *draft) (decided []request) {
	waiting := a.requests
	decided, a.requests = waiting[:0], nil
	for _, r := range waiting {
		r.err = r.decide(d)
		if isHold(r.err) && a.c.loop.Elapsed() < r.until && len(a.requests) < maxHeld {
			a.requests = append(a.requests, r)
		} else {
			decided = append(decided, r)
		}
	}
	return decided
}

func (a *activity) keep(d *draft) (err *kerr.Error) {
	if d.changed {
		err = a.c.store(a.entry, d.status)
	} else if d.vouched {
		err = a.c.write(a.id, &a.status)
	}
	switch err {
	case nil:
		a.spareID = d.spareID
		return nil
	case kerr.RecordListTooLarge:
		a.c.warn("a transaction's record does not fit a batch; raise max.message.bytes of __transaction_state", a.id)
		return kerr.CoordinatorNotAvailable
	default:
		return err
	}
}

// finish answers requests. A failure takes the place of what was decided.
func finish(requests []request, failure *kerr.Error) {
	for _, r := range requests {
		r.done(cmp.Or(failure, r.err))
	}
}

// proceed starts whatever the next step waits for.
func (a *activity) proceed(wantsID bool) {
	if !a.open() && len(a.requests) == 0 {
		a.c.deactivate(a.entry)
		return
	}
	if a.prepared() && a.markers == nil {
		a.markers = newDelivery(a)
	}
	if wantsID && !a.fetchingID {
		a.fetchingID = true
		a.c.host.NewProducerID(a.fetchedID)
	}
	switch running := a.state == ongoing && (a.remaining() > 0 || !wantsID); {
	case len(a.requests) > 0:
		a.c.loop.After(&a.timer, a.requests[0].until-a.c.loop.Elapsed())
	case running:
		a.c.loop.After(&a.timer, a.remaining())
	default:
		a.c.loop.StopTimer(&a.timer)
	}
}

// remaining is the time that the ongoing transaction has left. The wall clock is read
// once, and however wrong it is, the answer is never more than the whole timeout.
func (a *activity) remaining() time.Duration {
	if a.timed != a.serial {
		timeout := int64(a.timeoutMillis)
		left := a.started + 1 + timeout - a.c.now() // The start was rounded down.
		a.timed, a.deadline = a.serial, a.c.loop.Elapsed()+millis(min(left, timeout))
	}
	return a.deadline - a.c.loop.Elapsed()
}

func (a *activity) fetchedID(id int64, err *kerr.Error) {
	switch a.fetchingID = false; {
	case a.stopped:
	case err != nil:
		a.c.loop.After(&a.timer, retryDelay)
	default:
		a.spareID = id
		a.wake()
	}
}

// marked follows the last of the transaction's markers.
func (a *activity) marked() {
	if len(a.requests) > 0 {
		a.wake()
	} else {
		a.c.loop.After(&a.timer, completionLinger)
	}
}
