package auditlog

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	maxQueued    = 4 << 20
	closeTimeout = 5 * time.Second
)

// A Queue is a logger whose lines another goroutine writes.
type Queue struct {
	out      io.Writer
	format   func(io.Writer) slog.Handler
	failures *slog.Logger

	mu      sync.Mutex
	lines   []byte
	dropped int

	wake, stop, stopped chan struct{}

	lost    int // Lines that no written line accounts for yet.
	failing bool
}

// NewQueue writes to out, in format. It tells failures when that stops working.
func NewQueue(out io.Writer, format func(io.Writer) slog.Handler, failures *slog.Logger) *Queue {
	q := &Queue{
		out: out, format: format, failures: failures,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go q.run()
	return q
}

// Logger returns the logger that feeds q.
func (q *Queue) Logger() *slog.Logger { return slog.New(q.format(q)) }

// Write queues one line, or counts it as dropped.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if len(q.lines)+len(line) > maxQueued {
		q.dropped++
	} else {
		q.lines = append(q.lines, line...)
	}
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

// Close writes what is queued, and gives up on a destination that does not take it.
func (q *Queue) Close() {
	close(q.stop)
	select {
	case <-q.stopped:
	case <-time.After(closeTimeout):
	}
}

func (q *Queue) run() {
	defer close(q.stopped)
	for {
		select {
		case <-q.wake:
			q.flush()
		case <-q.stop:
			q.flush()
			return
		}
	}
}

func (q *Queue) flush() {
	q.mu.Lock()
	lines := q.lines
	q.lost += q.dropped
	q.lines, q.dropped = nil, 0
	q.mu.Unlock()

	q.lost += q.write(lines)
	if q.lost > 0 {
		var note bytes.Buffer
		slog.New(q.format(&note)).Error("dropped audit lines that could not be written in time", "audit", "dropped", "count", q.lost)
		if q.write(note.Bytes()) == 0 {
			q.lost = 0
		}
	}
}

// write returns the number of lines that it could not write.
func (q *Queue) write(lines []byte) (lost int) {
	if len(lines) == 0 {
		return 0
	}
	n, err := q.out.Write(lines)
	if err != nil && !q.failing {
		q.failures.Error("cannot write the audit log; its lines are counted and dropped", "cause", err)
	}
	q.failing = err != nil
	return bytes.Count(lines[n:], []byte("\n"))
}
