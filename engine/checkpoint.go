package engine

import (
	"slices"
	"time"

	"millrace/netio"
)

// checkpointRetry is the pause after a checkpoint that met a shortage.
const checkpointRetry = time.Second

// A checkpointer frees the journal, and makes every other change to a store's
// logs durable. Appends go on meanwhile. One checkpoint runs at a time:
//
//  1. Copy the ledgers that changed, and note the journal's head.
//  2. Have the writeback sync the segments up to those ends, at its pace.
//  3. In a job, extend the indexes and replace the checkpoint file.
//  4. Free the journal up to the noted head, and delete what is no longer listed.
type checkpointer struct {
	store *Store
	path  string
	size  int // Of the last file encoded; only the running checkpoint's job uses it.

	changed  []*Log // Since the last checkpoint began.
	appended int64
	again    bool // Start another as soon as this one ends.
	final    bool
	backoff  bool
	timer    netio.Timer
	starting netio.Task

	run *checkpointRun
}

// recordedState is what the checkpoint file says of one log.
type recordedState struct {
	listed, deleted  bool
	start, compacted Offset
	// demands counts the changes that someone waits to see recorded, and met those that are.
	demands, met int

	encoded []byte // The ledger, as of the last checkpoint to begin.
	stale   bool   // The log is in checkpointer.changed.
}

type checkpointRun struct {
	header   checkpointHeader
	ledgers  [][]byte
	logs     []checkpointedLog
	indexes  []indexUpdate
	unsynced int // Segments.
}

type checkpointedLog struct {
	log       *Log
	start     Offset
	compacted Offset
	deleted   bool
	demands   int
	dropped   []*segment
}

func (c *checkpointer) init(s *Store, path string) {
	c.store, c.path = s, path
	c.timer.Fire, c.starting.Run = c.timerFired, c.begin
}

func (c *checkpointer) active() bool { return c.run != nil || c.again }

// noteChange has l recorded by a checkpoint within the interval.
func (c *checkpointer) noteChange(l *Log) {
	if l.recorded.stale {
		return
	}
	l.recorded.stale, c.changed = true, append(c.changed, l)
	if !c.timer.Pending() {
		c.store.loop.After(&c.timer, c.store.cfg.CheckpointInterval)
	}
}

func (c *checkpointer) noteAppend(l *Log, bytes int) {
	c.noteChange(l)
	if c.appended += int64(bytes); c.appended >= c.store.cfg.CheckpointBytes {
		c.startIfIdle()
	}
}

// request has l recorded as soon as can be.
func (c *checkpointer) request(l *Log) {
	c.noteChange(l)
	c.start()
}

// demand is request for a change that Log.Checkpointed waits for.
func (c *checkpointer) demand(l *Log) {
	l.recorded.demands++
	c.request(l)
}

// last asks for the checkpoint that marks a clean stop.
func (c *checkpointer) last() {
	c.final, c.backoff = true, false
	c.start()
}

func (c *checkpointer) timerFired() {
	c.backoff = false
	c.start()
}

func (c *checkpointer) startIfIdle() {
	if c.run == nil {
		c.start()
	}
}

func (c *checkpointer) start() {
	c.again = true
	c.store.loop.Defer(&c.starting)
}

func (c *checkpointer) begin() {
	s := c.store
	if c.run != nil || !c.again || c.backoff || s.closed || s.dir.Err() != nil {
		return
	}
	s.loop.StopTimer(&c.timer)
	run := &checkpointRun{unsynced: 1} // That one is counted at the end of this method.
	for _, l := range c.changed {
		l.recorded.stale, l.recorded.encoded = false, encodeLedger(&l.ledger)
		run.logs = append(run.logs, checkpointedLog{l, l.start, l.compacted, l.deleted, l.recorded.demands, l.removal.dropped})
		run.indexes = appendIndexUpdates(run.indexes, &l.ledger, l.dir)
		l.removal.dropped = nil
	}
	run.header, run.ledgers = s.snapshot(c.final)
	for _, f := range s.files.files {
		if f.dirty() {
			run.unsynced++
			f.checkpointEnd = f.seg.size
			s.writeback.consider(f)
			f.log.tail.schedule(f.log.end)
			f.log.tail.consider()
		}
	}
	c.run, c.changed, c.appended, c.again = run, c.changed[:0], 0, false
	c.synced()
}

// snapshot is the contents of a checkpoint file, given that every ledger is freshly encoded.
func (s *Store) snapshot(clean bool) (checkpointHeader, [][]byte) {
	ledgers := make([][]byte, len(s.logs))
	for i, l := range s.logs {
		ledgers[i] = l.recorded.encoded
	}
	return checkpointHeader{shard: s.shard, shards: s.cfg.Shards, tail: s.commits.head, clean: clean}, ledgers
}

// synced counts one of the syncs that the running checkpoint waits for.
func (c *checkpointer) synced() {
	run := c.run
	if run.unsynced--; run.unsynced > 0 || c.store.dir.Err() != nil {
		return
	}
	var err error
	c.store.background(netio.Persist, func() { err = c.write(run) }, func() { c.end(err) })
}

// write runs in a job.
func (c *checkpointer) write(run *checkpointRun) error {
	d := c.store.dir
	for _, u := range run.indexes {
		u.apply(d)
	}
	file := c.encode(run.header, run.ledgers)
	return d.withRoom(func() error { return netio.ReplaceFile(d.fs, c.path, file) })
}

// encode also keeps space free for the next checkpoint.
func (c *checkpointer) encode(h checkpointHeader, ledgers [][]byte) []byte {
	file := encodeCheckpoint(h, ledgers)
	c.store.dir.reserve.checkpoints.Add(int64(len(file) - c.size))
	c.size = len(file)
	return file
}

func (c *checkpointer) end(err error) {
	run := c.run
	c.run = nil
	switch {
	case err == nil:
		c.succeeded(run)
	case isShortage(err):
		c.retryLater(run, err)
	default:
		c.store.dir.fail("writing a checkpoint", err)
	}
	if c.again {
		c.start()
	}
}

func (c *checkpointer) succeeded(run *checkpointRun) {
	c.store.commits.release(run.header.tail)
	for _, u := range run.indexes {
		u.applied()
	}
	for _, entry := range run.logs {
		l := entry.log
		l.recorded.listed, l.recorded.deleted, l.recorded.start = true, entry.deleted, entry.start
		l.recorded.compacted, l.recorded.met = entry.compacted, entry.demands
		if len(entry.dropped) > 0 {
			l.removal.removeSegments(entry.dropped)
		}
		l.changed()
	}
}

func (c *checkpointer) retryLater(run *checkpointRun, err error) {
	c.store.cfg.Logger.Warn("checkpoint postponed", "dir", c.store.dir.path, "err", err)
	if !c.final { // A stop does not wait; the next start replays instead.
		c.backoff = true
		c.store.loop.After(&c.timer, checkpointRetry)
	}
	for _, entry := range run.logs {
		entry.log.removal.dropped = slices.Concat(entry.dropped, entry.log.removal.dropped)
		c.noteChange(entry.log)
	}
	for _, l := range c.changed {
		l.changed() // One that is not listed yet now refuses its batches.
	}
}
