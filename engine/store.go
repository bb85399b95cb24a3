package engine

import (
	"iter"
	"slices"
	"sync/atomic"

	"millrace/engine/batch"
	"millrace/engine/journal"
	"millrace/netio"
)

// A Store is one shard's logs in one data directory. They share a journal, a
// checkpoint file and a cache of open segments.
type Store struct {
	cfg   *Config
	dir   *Dir
	shard int
	loop  *netio.Loop
	pool  *netio.Pool
	logs  []*Log

	commits      groupCommit
	writes       writeQueue
	writeback    writeback
	checkpointer checkpointer
	compactor    compactor
	scrubber     scrubber
	space        spaceWatch
	files        fileCache
	syncs        syncMeter
	producers    producerCensus
	jobs         int // In flight.
	truncating   int // Logs.

	// running is the loop again, for whichever thread finds that the disk has failed.
	running atomic.Pointer[netio.Loop]
	failure netio.Task

	onClosed func() // Set by Close.
	closed   bool   // No more IO is started.
}

// Start gives the store to its shard's loop. It is called on that loop.
func (s *Store) Start(loop *netio.Loop) {
	s.loop, s.pool = loop, netio.NewPool(0)
	// More than the journal would never fill, since a checkpoint empties it too.
	size := max(journal.MinSize, min(s.cfg.BufferBytes, int(s.commits.head.Size)))
	s.commits.buffer.init(s.pool.GetHuge(netio.Capacity(size/2+1)), s.commits.head.MaxCommit())
	s.failure.Run = s.failed
	s.running.Store(loop)
	s.commits.fill.next()
	s.space.init(s)
	s.scrubber.start(s)
}

// Logs yields the store's logs, offline ones included.
func (s *Store) Logs() iter.Seq[*Log] { return slices.Values(s.logs) }

// Len is the number of logs.
func (s *Store) Len() int { return len(s.logs) }

// Err is the failure that took the store's directory offline, or nil.
func (s *Store) Err() error { return s.dir.Err() }

// Create adds an empty log. It has no files until its first batch, which it takes
// once a checkpoint lists it.
func (s *Store) Create(id LogID, topic string) *Log {
	l := newLog(s, ledger{id: id, topic: topic, horizon: batch.NoHorizon})
	s.logs = append(s.logs, l)
	s.checkpointer.request(l)
	return l
}

// Close writes a last checkpoint, which spares the next start all replay, closes
// the files and calls done. Every Range must be released, and no log Busy.
func (s *Store) Close(done func()) {
	s.onClosed = done
	s.compactor.interrupt()
	s.scrubber.stop()
	s.loop.StopTimer(&s.space.timer)
	s.checkpointer.last()
	s.closeIfReady()
}

func (s *Store) closeIfReady() {
	if s.onClosed == nil || s.jobs > 0 || s.commits.op.InFlight() {
		return
	}
	if s.closed {
		s.pool.Put(s.commits.buffer.memory)
		done := s.onClosed
		s.onClosed = nil
		done()
		return
	}
	inFlight := func(f *segmentFile) bool { return f.op.InFlight() || f.log.tail.op.InFlight() }
	if s.checkpointer.active() && s.dir.Err() == nil || slices.ContainsFunc(s.files.files, inFlight) {
		return
	}
	s.closed = true
	s.loop.StopTimer(&s.checkpointer.timer)
	s.loop.StopTimer(&s.commits.noteTimer)
	s.loop.StopTimer(&s.commits.spacing)
	s.loop.StopTimer(&s.files.retry)
	for len(s.files.files) > 0 {
		s.files.dropAt(0)
	}
	s.background(netio.Reclaim, func() { _ = s.commits.file.Close() }, func() {})
}

func (s *Store) failed() {
	for _, l := range s.logs {
		l.changed()
	}
	s.closeIfReady()
}

// background runs work as a job that Close waits for, and then done on the loop.
func (s *Store) background(class netio.JobClass, work, done func()) {
	s.jobs++
	s.loop.Go(&netio.Job{Class: class, Work: work, Done: func() {
		done()
		s.jobDone()
	}})
}

func (s *Store) jobDone() {
	s.jobs--
	s.closeIfReady()
}

func (s *Store) nowMillis() int64 { return s.loop.Now().UnixMilli() }

// closing reports whether Close has been called.
func (s *Store) closing() bool { return s.onClosed != nil || s.closed }
