package engine

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"millrace/netio"
)

// copiedFiles is what a move has in its copy's directory. No byte of a segment is ever
// overwritten and no name is used twice, so whatever befalls the source, what has been
// copied under a name stays right, as far as that segment still reaches.
type copiedFiles struct {
	hasDir bool
	all    []*copiedSegment
	byName map[segmentName]*copiedSegment
}

type copiedSegment struct {
	name segmentName
	copiedState
}

type copiedState struct {
	exists          bool
	size            Position
	entries, aborts int // What its two indexes were known to hold.

	check batchCheck // Of the first size bytes.
	// damaged says that the scrubber has found damage in the segment. It is copied as it is, or
	// the only copy of a log could never leave a bad disk.
	damaged bool
}

// extend takes in more of s, and brings the check up to date with its log.
func (c *copiedState) extend(l *Log, s *segment, limit int64) {
	scan := s.scanner(l.dir)
	if c.size > 0 {
		scan.pos, scan.next = c.check.scan.pos, c.check.scan.next
	}
	c.check.scan, c.check.start, c.check.epochs, c.check.synced = scan, l.start, slices.Clone(l.epochs), true
	c.damaged = c.damaged || l.Blemish() != nil && l.scrubbed.in(s)
	c.exists, c.size = true, min(s.written(), c.size+Position(limit))
}

// A copyStep is one job's worth of a move.
type copyStep struct {
	kind     stepKind
	file     *copiedSegment
	seg      *segment // For the loop only.
	from, to copiedState
	missing  int64 // The bytes of the whole log that are yet to be copied.
}

type stepKind uint8

const (
	makeDirectory stepKind = iota
	removeSegment
	copyBatches
	copyIndexes
)

// written is how much of s is in its file.
func (s *segment) written() Position {
	if s.file != nil {
		return min(s.size, s.file.written)
	}
	return s.size
}

func (c *copiedFiles) sizeOf(s *segment) Position {
	if f := c.byName[s.name()]; f != nil {
		return min(f.size, s.size)
	}
	return 0
}

func (c *copiedFiles) missing(l *Log) (bytes int64) {
	for _, s := range l.segments {
		bytes += int64(s.size - c.sizeOf(s))
	}
	return bytes
}

func (c *copiedFiles) progress(l *Log) (bytes, lag int64) {
	for _, s := range l.segments {
		size := c.sizeOf(s)
		if bytes += int64(size); size < s.size {
			lag += max(1, int64(float64(s.next-s.base)*float64(s.size-size)/float64(s.size)))
		}
	}
	return bytes, lag
}

// plan returns the next step, or nil if there is none for now. The indexes of a segment
// that may still grow wait until the end, which is final.
func (c *copiedFiles) plan(l *Log, limit int64, final bool) *copyStep {
	if !c.hasDir {
		return &copyStep{kind: makeDirectory, missing: c.missing(l)}
	}
	if f := c.givenUp(l); f != nil {
		return &copyStep{kind: removeSegment, file: f}
	}
	for _, s := range l.segments {
		f := c.track(s.name())
		switch to := f.copiedState; {
		case !f.exists || f.size != s.written():
			to.extend(l, s, limit)
			return &copyStep{copyBatches, f, s, f.copiedState, to, c.missing(l)}
		case (final || s.finished) && (f.entries != s.saved || f.aborts != s.aborts.saved):
			to.entries, to.aborts = s.saved, s.aborts.saved
			return &copyStep{copyIndexes, f, s, f.copiedState, to, 0}
		}
	}
	return nil
}

// givenUp finds a segment that the source no longer has.
func (c *copiedFiles) givenUp(l *Log) *copiedSegment {
	held := make(map[segmentName]bool, len(l.segments))
	for _, s := range l.segments {
		held[s.name()] = true
	}
	for _, f := range c.all {
		if !held[f.name] {
			return f
		}
	}
	return nil
}

func (c *copiedFiles) track(name segmentName) *copiedSegment {
	if c.byName[name] == nil {
		c.byName[name] = &copiedSegment{name: name}
		c.all = append(c.all, c.byName[name])
	}
	return c.byName[name]
}

// note records a step that has succeeded.
func (c *copiedFiles) note(step *copyStep) {
	switch step.kind {
	case makeDirectory:
		c.hasDir, c.byName = true, map[segmentName]*copiedSegment{}
	case removeSegment:
		delete(c.byName, step.file.name)
		c.all = slices.DeleteFunc(c.all, func(f *copiedSegment) bool { return f == step.file })
	default:
		step.file.copiedState = step.to
	}
}

func (s *copyStep) bytes() int64 { return int64(max(0, s.to.size-s.from.size)) }

// outdated reports whether the source has dropped or cut the step's segment since it was planned.
func (s *copyStep) outdated(l *Log) bool {
	return l.Err() != nil || s.seg != nil && !slices.Contains(l.segments, s.seg)
}

// A readError is a move's failure to read its source.
type readError struct{ cause error }

func (e readError) Error() string { return e.cause.Error() }
func (e readError) Unwrap() error { return e.cause }

// A copyJob makes one step durable. Its methods block.
type copyJob struct {
	*copyStep
	home           *Dir
	source, target string // The two logs' directories.
	buffer         []byte
}

func (j copyJob) run() error {
	if err := j.checkSpace(); err != nil {
		return err
	}
	fsys := j.home.fs
	switch j.kind {
	case makeDirectory:
		if err := netio.RemoveDir(fsys, j.target); err != nil {
			return err
		}
		return netio.EnsureDir(fsys, j.target)
	case removeSegment:
		return errors.Join(j.remove(indexSuffix), j.remove(abortsSuffix), j.remove(segmentSuffix))
	case copyIndexes:
		return errors.Join(j.copyIndex(indexSuffix), j.copyIndex(abortsSuffix), fsys.SyncDir(j.target))
	}
	if err := j.write(segmentSuffix, j.copyBatches); err != nil || j.from.exists {
		return err
	}
	return fsys.SyncDir(j.target)
}

// checkSpace gives up before the move has filled the disk, and so stopped the logs that are there.
func (j copyJob) checkSpace() error {
	if j.missing == 0 {
		return nil
	}
	spare, err := j.home.spare()
	if err == nil && spare < j.missing {
		return ErrFull
	}
	return err
}

func (j copyJob) path(dir, suffix string) string {
	return filepath.Join(dir, j.file.name.String()+suffix)
}

func (j copyJob) remove(suffix string) error {
	return netio.RemoveFile(j.home.fs, j.path(j.target, suffix))
}

// write has fill extend one of the copy's files, which then ends where fill says.
func (j copyJob) write(suffix string, fill func(from, to netio.File) (end int64, _ error)) error {
	from, err := j.home.fs.Open(j.path(j.source, suffix), 0)
	if err != nil {
		return readError{err}
	}
	defer func() { _ = from.Close() }() // Nothing was written to it.
	return withFile(j.home.fs, j.path(j.target, suffix), netio.Create, func(to netio.File) error {
		end, err := fill(from, to)
		if err != nil {
			return err
		}
		if err := to.Truncate(end); err != nil {
			return err
		}
		return to.Sync()
	})
}

func (j copyJob) copyBatches(from, to netio.File) (int64, error) {
	return int64(j.to.size), j.copyRange(from, to, int64(j.from.size), int64(j.to.size))
}

// copyIndex passes over a file that it cannot read: an index is rebuilt when it is missed.
func (j copyJob) copyIndex(suffix string) error {
	err := j.write(suffix, func(from, to netio.File) (int64, error) {
		size, err := from.Size()
		if err != nil {
			return 0, readError{err}
		}
		return size, j.copyRange(from, to, 0, size)
	})
	if errors.As(err, new(readError)) && !isShortage(err) {
		return j.remove(suffix)
	}
	return err
}

// check looks at the very bytes that are written, since the original will be deleted.
func (j copyJob) check(chunk []byte) error {
	if j.kind != copyBatches || j.to.damaged {
		return nil
	}
	return j.to.check.add(chunk)
}

func (j copyJob) copyRange(from, to netio.File, pos, end int64) error {
	for pos < end {
		chunk := j.buffer[:min(end-pos, moveChunk)]
		if n, err := from.ReadAt(chunk, pos); n < len(chunk) {
			if errors.Is(err, io.EOF) {
				err = damagef("the file is too short")
			}
			return readError{fmt.Errorf("cannot read %s from byte %d: %w", j.file.name, pos, err)}
		}
		if err := j.check(chunk); err != nil {
			return err
		}
		if _, err := to.WriteAt(chunk, pos); err != nil {
			return err
		}
		pos += int64(len(chunk))
	}
	return nil
}
