package load

import (
	"fmt"
	"syscall"
	"time"
)

// A monitor keeps a run's timeline, and fails the run if it stops moving.
type monitor struct {
	*run
	consumers []*consumer
	acked     progress
	read      []progress // By consumer.

	timeline          []Sample
	warmedUp, sampled usage
}

func newMonitor(r *run, consumers []*consumer) *monitor {
	m := &monitor{run: r, consumers: consumers, read: make([]progress, len(consumers))}
	m.acks.observe = r.cfg.OnAcks
	m.sampled = m.usage()
	m.warmedUp = m.sampled
	return m
}

func (m *monitor) watch(done <-chan struct{}) {
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	var warm <-chan time.Time
	if m.cfg.Warmup > 0 {
		warm = time.After(m.cfg.Warmup)
	} else {
		m.window(true)
	}
	for {
		select {
		case <-warm:
			m.warmedUp = m.usage()
			m.window(true)
		case <-seconds.C:
			m.sample()
			if err := m.stalled(); err != nil {
				m.fail(err)
			}
		case <-done:
			m.window(false)
			m.sample()
			return
		}
	}
}

func (m *monitor) window(open bool) {
	if m.cfg.OnWindow != nil {
		m.cfg.OnWindow(open)
	}
}

func (m *monitor) sample() {
	now := m.usage()
	m.sendDelays.sample()
	s := Sample{
		End: now.at.Seconds(), Warmup: m.sampled.at < m.cfg.Warmup, Cores: now.since(m.sampled).Cores(),
		Produced: m.acks.sample(), Consumed: m.reads.sample(), SlowConsumed: m.slowReads.sample(),
	}
	m.timeline, m.sampled = append(m.timeline, s), now
	if m.cfg.OnSample != nil {
		m.cfg.OnSample(s)
	}
}

func (m *monitor) stalled() error {
	now, limit := m.sampled.at, m.cfg.Timeout
	acked, sent := m.acks.events(), m.sent.Load()
	if m.acked.idle(now, acked, acked < sent) >= limit {
		return fmt.Errorf("the broker acknowledged nothing for %v, with %d records unanswered", limit, sent-acked)
	}
	if m.cfg.Connections == 0 {
		acked = m.data.Records()
	}
	for i, c := range m.consumers {
		read := c.read.Load()
		waiting := read < acked && m.reading.Load() && !c.resting.Load()
		if m.read[i].idle(now, read, waiting) >= limit {
			return fmt.Errorf("%s: %w: it read %d of %d, and then nothing for %v", c.name, ErrLost, read, acked, limit)
		}
	}
	return nil
}

// result is called after watch has returned.
func (m *monitor) result() *Result {
	result := &Result{
		Config: m.cfg, Dataset: m.data, Start: m.start, Timeline: m.timeline,
		SendDelay: newLatency(m.sendDelays.total), CPU: m.sampled.since(m.warmedUp),
	}
	if m.cfg.Connections > 0 {
		result.Produced = m.acks.flow(m.cfg.RecordSize)
	}
	if m.cfg.Consumers > 0 {
		result.Consumed = m.reads.flow(m.cfg.RecordSize)
	}
	if m.cfg.SlowConsumers > 0 {
		result.SlowConsumed = m.slowReads.flow(m.cfg.RecordSize)
	}
	return result
}

// progress follows a counter that should keep rising.
type progress struct {
	count   int64
	waiting bool
	since   time.Duration
}

// idle is how long the counter has stood still with work outstanding.
func (p *progress) idle(now time.Duration, count int64, waiting bool) time.Duration {
	if count != p.count || !waiting || !p.waiting {
		*p = progress{count, waiting, now}
	}
	return now - p.since
}

// usage is the process's CPU time at one moment of the run.
type usage struct{ at, user, system time.Duration }

func (m *monitor) usage() usage {
	var ru syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &ru) // It fails only on bad arguments.
	return usage{m.elapsed(), time.Duration(ru.Utime.Nano()), time.Duration(ru.Stime.Nano())}
}

func (u usage) since(earlier usage) CPU {
	return CPU{
		User: (u.user - earlier.user).Seconds(), System: (u.system - earlier.system).Seconds(),
		Elapsed: (u.at - earlier.at).Seconds(),
	}
}
