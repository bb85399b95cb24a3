package engine

import (
	"fmt"
	"time"

	"millrace/netio"
)

// A log's preallocation step doubles each time it is used, so space follows
// traffic: an idle log holds little, and a busy one allocates rarely. A new segment
// starts with no more than its predecessor came to hold.
const (
	minStep Position = 64 << 10
	maxStep Position = 32 << 20
)

// refusalLife is how long the disk is taken to be as full as it was.
const refusalLife = 10 * time.Second

// A preparer keeps a log's active segment created, open and allocated ahead of
// its appends. It runs one job at a time.
type preparer struct {
	log     *Log
	step    Position
	running bool
	starved bool // The file cache will say when to try again.
	// refusal is from the last job, for whoever waited on it, and holds only for a moment.
	refusal   error
	refusedAt time.Duration
	lacked    int64 // The bytes for which a full disk refused the last batch, or zero.
	// leftover is the segment that a failed job may have left an empty file for.
	leftover *segment

	job netio.Job
	// The job's input and output.
	seg        *segment
	create     bool
	awaited    bool
	held       *segmentFile // Nil if the job is to open the file.
	file       netio.File
	from       Position
	need, want Position // Allocate at least up to need, and up to want if there is space.
	err        error
}

func (p *preparer) init(l *Log) {
	p.log, p.step = l, minStep
	p.job = netio.Job{Class: netio.Prepare, Work: p.work, Done: p.done}
}

func (p *preparer) room(size int) (bool, error) {
	l, s := p.log, p.log.active()
	if s != nil && !s.sealed && s.full(size, &l.Policy, l.store.nowMillis()) {
		s.sealed = true
	}
	writable := s != nil && !s.sealed
	refusal := p.refusal
	p.refusal = nil
	switch {
	case writable && s.file != nil && s.size+Position(size) <= s.allocated:
		s.file.used, p.lacked = true, 0
		return true, nil
	case refusal != nil && l.store.loop.Elapsed()-p.refusedAt < refusalLife:
		return false, refusal
	case !l.recorded.listed && l.store.checkpointer.backoff:
		return false, fmt.Errorf("%s cannot be created: %w", l, ErrFull)
	case p.running || !l.recorded.listed:
		// No byte is written for a log that a checkpoint does not list.
	case writable:
		p.start(s, s.size+Position(size), true)
	default:
		p.startNext(Position(size), true)
	}
	return false, nil
}

// roll seals the active segment although no batch needs the room. It may take a
// second call before the next one exists.
func (p *preparer) roll() {
	if p.log.active().sealed = true; !p.running {
		p.startNext(0, false)
	}
}

// startNext creates a segment only once the log is written, which lets recovery take its
// existence as proof that everything before it was durable.
func (p *preparer) startNext(need Position, awaited bool) {
	if l := p.log; l.writer.idle() && l.tail.empty() {
		if last := l.active(); last != nil {
			p.step = min(p.step, max(last.size, minStep))
		}
		p.start(l.newSegment(), need, awaited)
	} else {
		l.tail.hurry(l.end)
		l.tail.consider()
	}
}

// stayAhead allocates the next step while half of this one remains.
func (p *preparer) stayAhead() {
	s := p.log.active()
	if !p.running && !s.sealed && s.allocated-s.size < p.step/4 && int64(s.allocated) < p.log.Policy.SegmentBytes {
		p.start(s, s.allocated+1, false)
	}
}

func (p *preparer) start(s *segment, need Position, awaited bool) {
	store := p.log.store
	p.held, p.file = s.file, nil
	if p.held != nil {
		p.held.hold()
		p.file = p.held.file
	} else if !store.files.reserveForWriter(p.log) {
		return
	}
	p.seg, p.create, p.awaited = s, s != p.log.active(), awaited
	p.from = max(s.allocated, s.size)
	p.need, p.want = need, need
	if need > p.from {
		p.want = max(need, min(need+p.step, Position(p.log.Policy.SegmentBytes)))
	}
	p.running = true
	store.syncs.beginPrepare(store.loop.Elapsed())
	store.jobs++
	store.loop.Go(&p.job)
}

func (p *preparer) work() { p.err = p.prepare(p.log.store.dir) }

func (p *preparer) prepare(d *Dir) (err error) {
	if p.need > p.from {
		granted, err := d.grant(int64(p.need-p.from), int64(p.want-p.from), p.log.internal())
		if err != nil {
			return err
		}
		p.want = p.from + Position(granted)
	}
	if p.create {
		return p.createSegment(d.fs)
	}
	if p.file == nil {
		if p.file, err = d.fs.Open(p.seg.stem(p.log.dir)+segmentSuffix, 0); err != nil {
			return err
		}
	}
	return p.allocate()
}

// createSegment returns once the name is durable, as a journal entry needs. An
// empty file left by an attempt that failed is taken over.
func (p *preparer) createSegment(fsys netio.FS) (err error) {
	if p.seg.id == 0 {
		if err := netio.EnsureDir(fsys, p.log.dir); err != nil {
			return err
		}
	}
	path := p.seg.stem(p.log.dir) + segmentSuffix
	if p.file, err = fsys.Open(path, netio.Create); err != nil {
		return err
	}
	size, err := p.file.Size()
	if err != nil {
		return err
	}
	if size > 0 {
		return damagef("%s should be new but has %d bytes", path, size)
	}
	if err := p.allocate(); err != nil {
		return err
	}
	return fsys.SyncDir(p.log.dir)
}

func (p *preparer) allocate() error {
	if p.want <= p.from {
		return nil
	}
	return p.file.Allocate(int64(p.from), int64(p.want-p.from))
}

func (p *preparer) done() {
	l, store := p.log, p.log.store
	p.running = false
	store.syncs.endPrepare(store.loop.Elapsed())
	switch {
	case p.held != nil:
		p.held.release(store.loop)
	case p.err != nil:
		store.files.close(p.file)
	default:
		store.files.add(l, p.seg, p.file)
	}
	if p.err == nil {
		p.succeeded()
	} else {
		p.failed()
	}
	l.changed()
	store.jobDone()
}

func (p *preparer) succeeded() {
	if p.create {
		p.leftover = nil
		p.log.push(p.seg)
		p.log.store.checkpointer.noteChange(p.log)
	}
	if p.want > p.from {
		p.seg.allocated, p.step = p.want, min(2*p.step, maxStep)
		if !p.log.internal() {
			p.log.store.dir.noteFull(nil)
		}
	}
}

func (p *preparer) failed() {
	if p.step = minStep; p.create {
		p.leftover = p.seg
	}
	if !p.log.absorb("preparing a segment", p.err) && p.awaited {
		p.refusal = fmt.Errorf("%s cannot grow: %w", p.log, p.err)
		p.refusedAt = p.log.store.loop.Elapsed()
	}
	if isFull(p.err) && p.awaited {
		p.lacked = max(1, int64(p.need-p.from))
		p.log.store.dir.noteFull(p.err)
		p.log.store.space.begin()
	}
}
