package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"millrace/netio"
)

// starvedRetry is how often a log that could not open a segment tries again.
const starvedRetry = 10 * time.Millisecond

// fileCache bounds a store's open segments. It closes the least recently used,
// by the clock algorithm, but only those that are synced and that nobody reads.
type fileCache struct {
	store *Store
	files []*segmentFile
	hand  int
	// descriptors counts the cached files and those being opened or closed.
	descriptors int
	pinned      atomic.Int32 // The files that Ranges hold.

	starved []*Log
	retry   netio.Timer
}

func (c *fileCache) init(s *Store) { c.store, c.retry.Fire = s, c.wakeStarved }

// headroom is how far below the limit closing starts, since that takes a while.
func (c *fileCache) headroom() int { return max(4, c.store.cfg.MaxOpenFiles/8) }

// reserve counts one more descriptor if that leaves spare ones below the limit.
// The caller passes it on to add, or returns it with close.
func (c *fileCache) reserve(spare int) bool {
	limit := c.store.cfg.MaxOpenFiles
	if c.evict() {
		c.store.checkpointer.startIfIdle()
	}
	if c.descriptors+spare >= limit {
		return false
	}
	c.descriptors++
	return true
}

// pin lets a Range hold f. A reader who stalls keeps its files open, so readers
// together get half of the limit.
func (c *fileCache) pin(f *segmentFile) bool {
	if f.readers.Load() == 0 && int(c.pinned.Load()) >= c.store.cfg.MaxOpenFiles/2 {
		return false
	}
	if f.readers.Add(1) == 1 {
		c.pinned.Add(1)
	}
	return true
}

// unpin may be called on any loop.
func (c *fileCache) unpin(f *segmentFile) {
	if f.readers.Add(-1) == 0 {
		c.pinned.Add(-1)
	}
}

// reserveForReader leaves the last descriptors to writers.
func (c *fileCache) reserveForReader() bool { return c.reserve(c.headroom() / 2) }

// reserveForWriter tells l when to try again if it fails.
func (c *fileCache) reserveForWriter(l *Log) bool {
	if l.preparer.starved {
		return false
	}
	if c.reserve(0) {
		return true
	}
	if len(c.starved) == 0 {
		c.store.loop.After(&c.retry, starvedRetry)
	}
	l.preparer.starved, c.starved = true, append(c.starved, l)
	return false
}

func (c *fileCache) wakeStarved() {
	starved := c.starved
	c.starved = nil
	for _, l := range starved {
		l.preparer.starved = false
		l.changed()
	}
}

// add makes file the open file of s, unless another job has got there first.
func (c *fileCache) add(l *Log, s *segment, file netio.File) {
	if s.file != nil {
		c.close(file)
		return
	}
	s.file = newSegmentFile(l, s, file)
	c.files = append(c.files, s.file)
}

// evict closes files until the cache is below its target, as far as it can. It
// reports whether it passed over any for want of a sync.
func (c *fileCache) evict() (unsynced bool) {
	const maxSteps = 256 // Bounds the work when most files cannot be closed.
	for step := 0; step < maxSteps && len(c.files) >= c.store.cfg.MaxOpenFiles-c.headroom(); step++ {
		c.hand = (c.hand + 1) % len(c.files)
		switch f := c.files[c.hand]; {
		case f.used:
			f.used = false
		case f.dirty():
			unsynced = true
		case f.refs.Load() == 1:
			c.dropAt(c.hand)
		}
	}
	return unsynced
}

// drop closes the file of s once its readers have gone. It has no IO in flight.
func (c *fileCache) drop(s *segment) {
	if s.file != nil {
		c.dropAt(slices.Index(c.files, s.file))
	}
}

func (c *fileCache) dropAt(i int) {
	f, last := c.files[i], len(c.files)-1
	c.files[i], c.files[last] = c.files[last], nil
	c.files = c.files[:last]
	f.seg.file = nil
	f.release(c.store.loop)
}

// close returns a reserved descriptor, and closes file unless it is nil. That is
// a job, since the last close of a deleted file frees its blocks.
func (c *fileCache) close(file netio.File) {
	if file == nil {
		c.descriptors--
		return
	}
	// What mattered in the file is synced, so an error here loses nothing.
	c.store.background(netio.Reclaim, func() { _ = file.Close() }, func() { c.descriptors-- })
}
