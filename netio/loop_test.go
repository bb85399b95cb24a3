package netio_test

import (
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"millrace/netio"
)

// A manual is a Driver that does nothing by itself.
type manual struct {
	*netio.Loop
	now      time.Duration
	attempts int
	spawned  []func()
	wakes    atomic.Int32
}

type manualDriver struct{ *manual }

func newManual() *manual {
	m := &manual{}
	m.Loop = netio.NewLoop(manualDriver{m})
	return m
}

func (d manualDriver) Submit(*netio.Op)  { d.attempts++ }
func (manualDriver) Cancel(*netio.Op)    {}
func (manualDriver) Reap()               {}
func (d manualDriver) Wake()             { d.wakes.Add(1) }
func (d manualDriver) Spawn(work func()) { d.spawned = append(d.spawned, work) }

func (d manualDriver) Clock() (time.Time, time.Duration) { return time.Unix(0, 0).Add(d.now), d.now }

// A trace records the order in which callbacks ran.
type trace []string

func (tr *trace) note(event string) func() { return func() { *tr = append(*tr, event) } }

func (tr *trace) want(t *testing.T, events ...string) {
	t.Helper()
	if !slices.Equal(*tr, events) {
		t.Fatalf("ran %q, want %q", *tr, events)
	}
}

func TestTimersFireWhenDueAndOnlyThen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, timers, due := newManual(), make([]netio.Timer, 8), map[int]time.Duration{}
		for i := range timers {
			timers[i].Fire = func() {
				if when, set := due[i]; !set || when > m.now {
					t.Fatalf("timer %d fired at %v; set: %v, for %v", i, m.now, set, when)
				}
				delete(due, i)
			}
		}
		pick, span := rapid.IntRange(0, len(timers)-1), rapid.Int64Range(1, 50)
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				i, delay := pick.Draw(t, "timer"), time.Duration(span.Draw(t, "delay"))
				m.After(&timers[i], delay)
				due[i] = m.now + delay
			},
			"stop": func(t *rapid.T) {
				i := pick.Draw(t, "timer")
				m.StopTimer(&timers[i])
				delete(due, i)
			},
			"turn": func(t *rapid.T) {
				m.now += time.Duration(span.Draw(t, "step"))
				sleep, want := m.Turn(), netio.Forever
				for i, when := range due {
					if when <= m.now || !timers[i].Pending() {
						t.Fatalf("timer %d, due at %v, was missed at %v", i, when, m.now)
					}
					if want == netio.Forever || when-m.now < want {
						want = when - m.now
					}
				}
				if sleep != want {
					t.Fatalf("may sleep %v, want %v", sleep, want)
				}
			},
		})
	})
}

func TestExtremeDelays(t *testing.T) {
	var ran trace
	m := newManual()
	m.now = time.Hour
	m.Post(&netio.Task{Run: func() {
		m.After(&netio.Timer{Fire: ran.note("never")}, math.MaxInt64)
		m.After(&netio.Timer{Fire: ran.note("next turn")}, -time.Second)
	}})
	m.Turn()
	ran.want(t)
	m.now++
	m.Turn()
	ran.want(t, "next turn")
}

func TestDeferredTasksRunLastAndOnce(t *testing.T) {
	var ran trace
	m := newManual()
	commit := &netio.Task{Run: ran.note("commit")}
	m.After(&netio.Timer{Fire: ran.note("timer")}, 1)
	m.Post(&netio.Task{Run: func() { m.Defer(commit); m.Send(m.Loop, &netio.Task{Run: ran.note("to itself")}) }})
	m.Post(&netio.Task{Run: func() { m.Defer(commit); ran.note("posted")() }})
	m.now++
	m.Turn()
	ran.want(t, "posted", "timer", "commit", "to itself")
}

func TestTaskThatPostsItselfDoesNotHoldTheTurn(t *testing.T) {
	m, runs := newManual(), 0
	var task netio.Task
	task.Run = func() { runs++; m.Post(&task) }
	m.Post(&task)
	if sleep := m.Turn(); runs != 1 || sleep != 0 {
		t.Fatalf("ran %d times, and may sleep %v", runs, sleep)
	}
}

func TestMailboxKeepsEachSendersOrder(t *testing.T) {
	const senders, each = 4, 2000
	m := newManual()
	var next [senders]int
	var posting sync.WaitGroup
	defer posting.Wait()
	total := 0
	for sender := range senders {
		posting.Go(func() {
			for i := range each {
				m.Post(&netio.Task{Run: func() {
					if next[sender] != i {
						t.Fatalf("sender %d: task %d ran in place of %d", sender, i, next[sender])
					}
					next[sender]++
					total++
				}})
			}
		})
	}
	for total < senders*each {
		m.Turn()
	}
}

func TestRecipientIsWokenOncePerTurn(t *testing.T) {
	var ran trace
	from, to := newManual(), newManual()
	to.Turn()
	from.Send(to.Loop, &netio.Task{Run: ran.note("a")})
	from.Send(to.Loop, &netio.Task{Run: ran.note("b")})
	early := to.wakes.Load()
	from.Turn()
	if wakes := to.wakes.Load(); early != 0 || wakes != 1 {
		t.Fatalf("woken %d times during the turn and %d in all", early, wakes)
	}
	to.Turn()
	ran.want(t, "a", "b")
}

func TestJobsWaitOnlyForTheirOwnClass(t *testing.T) {
	var ran trace
	m := newManual()
	for range netio.Workers {
		m.Go(&netio.Job{Class: netio.Lookup, Work: ran.note("work"), Done: ran.note("done")})
	}
	m.Go(&netio.Job{Class: netio.Lookup, Work: ran.note("first in line")})
	m.Go(&netio.Job{Class: netio.Lookup, Work: ran.note("second in line")})
	m.Go(&netio.Job{Class: netio.Reclaim})
	if len(m.spawned) != netio.Workers+1 {
		t.Fatalf("%d jobs started", len(m.spawned))
	}
	m.spawned[0]()
	m.Turn()
	if len(m.spawned) != netio.Workers+2 {
		t.Fatalf("%d jobs started after one ended", len(m.spawned))
	}
	m.spawned[netio.Workers+1]()
	ran.want(t, "work", "done", "first in line")
}

func TestShortTransfersResume(t *testing.T) {
	for _, c := range []struct {
		name     string
		attempts []int
		cancel   bool
		err      error
	}{
		{"in pieces", []int{1, 2, 2}, false, nil},
		{"stuck", []int{4, 0}, false, io.ErrUnexpectedEOF},
		{"canceled midway", []int{3}, true, netio.ErrCanceled},
		{"canceled too late", []int{5}, true, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, send, moved := newManual(), newCall(sendOp(1, []byte("abc"), nil, []byte("de"))), 0
			m.Submit(&send.Op)
			if c.cancel {
				m.Cancel(&send.Op)
			}
			for _, n := range c.attempts {
				if rest := string(slices.Concat(send.Bufs...)); rest != "abcde"[moved:] {
					t.Fatalf("%q remains after %d bytes", rest, moved)
				}
				m.Complete(&send.Op, n, nil)
				moved += n
			}
			if send.InFlight() || m.attempts != len(c.attempts) {
				t.Fatalf("in flight: %v, after %d attempts", send.InFlight(), m.attempts)
			}
			if got := <-send.results; got.n != moved || !errors.Is(got.err, c.err) {
				t.Fatalf("got %d, %v; want %d, %v", got.n, got.err, moved, c.err)
			}
		})
	}
}
