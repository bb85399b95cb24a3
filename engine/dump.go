package engine

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/engine/index"
	"millrace/engine/journal"
	"millrace/engine/overlay"
	"millrace/netio"
)

// A LoneFile is one file of a data directory, read as it is and without the others. Its methods block.
type LoneFile struct {
	view view
	path string
}

// NewLoneFile opens nothing yet.
func NewLoneFile(source overlay.Source, path string) LoneFile {
	return LoneFile{newView(source, filepath.Dir(path)), path}
}

// Sweep reads a segment. With no checkpoint to say where it ends, it may show batches that were truncated away.
func (f LoneFile) Sweep(visit Visitor) error {
	l := newUnlistedLog(f.view, f.view.path)
	name, _ := parseSegmentName(strings.TrimSuffix(filepath.Base(f.path), segmentSuffix))
	l.extents = []extent{{segment: segment{base: name.base, next: name.base}, path: f.path, open: true, end: name.base, limit: math.MaxInt64}}
	return l.Sweep(0, visit)
}

// Index visits an index's entries. One that is bad comes with the reason.
func (f LoneFile) Index(visit func(number int, e index.Entry, bad error) error) error {
	return readIndex(f.view.fs, f.path, math.MaxInt, visit)
}

// An AbortEntry is an entry of an aborts file.
type AbortEntry struct {
	ProducerID            int64
	First, Marker, Stable Offset
}

// Aborts visits an aborts file's entries. One that is bad comes with the reason.
func (f LoneFile) Aborts(visit func(number int, e AbortEntry, bad error) error) error {
	aborts, buf := newAbortFile(f.view.fs, strings.TrimSuffix(f.path, abortsSuffix)), make([]byte, abortSize)
	return withFile(f.view.fs, f.path, 0, func(file netio.File) error {
		for number := 0; ; number++ {
			if _, err := file.ReadAt(buf, abortPosition(number)); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			a, bad := aborts.decode(buf, number)
			if err := visit(number, AbortEntry{a.producerID, a.first, a.marker, a.stable}, bad); err != nil {
				return err
			}
		}
	})
}

// Journal visits the commits that are left of the last run to write to a journal, also
// those that a checkpoint has retired.
func (f LoneFile) Journal(visit func(journal.Remnant) error) error {
	return readCommits(f.view.fs, f.path, nil, visit)
}

// Identity reads an identity file.
func (f LoneFile) Identity() (DirIdentity, error) {
	screen(f.view, f.path)
	file, err := netio.ReadFile(f.view.fs, f.path)
	if err != nil {
		return DirIdentity{}, err
	}
	id, err := decodeIdentity(file)
	return id.exported(), err
}

// A Checkpoint is the contents of a checkpoint file.
type Checkpoint struct {
	CheckpointHead
	Logs []CheckpointedLog
}

// A CheckpointHead says whose a checkpoint is, and where its journal's replay starts.
type CheckpointHead struct {
	Shard, Shards int
	Replay        journal.Cursor
	Clean         bool
}

// A CheckpointedLog is a ledger.
type CheckpointedLog struct {
	CheckpointedBounds
	Segments  []CheckpointedSegment
	Epochs    []CheckpointedEpoch
	Producers []CheckpointedProducer
}

// CheckpointedBounds are a ledger's own fields, which docs/storage-format.md explains.
type CheckpointedBounds struct {
	Name string
	LogID
	Deleted                                    bool
	Start, End, Promised, Committed, Compacted Offset
}

// A CheckpointedSegment holds the offsets in [Base, Next).
type CheckpointedSegment struct {
	Name                  string
	Base, Next            Offset
	Size                  Position
	MaxTimestamp          int64
	IndexEntries, Aborts  int
	Sealed, Gaps, Surplus bool
}

// A CheckpointedEpoch is where a leader epoch begins.
type CheckpointedEpoch struct {
	Epoch batch.Epoch
	Start Offset
}

// A CheckpointedProducer has an OpenFrom of -1 outside a transaction.
type CheckpointedProducer struct {
	ID           int64
	Epoch        int16
	NextSequence int32
	OpenFrom     Offset
}

// Checkpoint reads a checkpoint file.
func (f LoneFile) Checkpoint() (Checkpoint, error) {
	h, ledgers, err := loadCheckpoint(f.view, f.path)
	c := Checkpoint{CheckpointHead: CheckpointHead{h.shard, h.shards, h.tail, h.clean}}
	for i := range ledgers {
		c.Logs = append(c.Logs, ledgers[i].exported())
	}
	return c, err
}

func (l *ledger) exported() CheckpointedLog {
	c := CheckpointedLog{CheckpointedBounds: CheckpointedBounds{l.topic, l.id, l.deleted, l.start, l.end, l.promised, l.committed, l.compacted}}
	for _, s := range l.segments {
		c.Segments = append(c.Segments, CheckpointedSegment{s.name().String(), s.base, s.next, s.size, s.maxTimestamp, s.saved, s.aborts.count, s.sealed, s.gaps, s.surplus})
	}
	for _, e := range l.epochs {
		c.Epochs = append(c.Epochs, CheckpointedEpoch{e.epoch, e.start})
	}
	for _, p := range l.producers.all {
		e := CheckpointedProducer{p.id, p.epoch, p.due, -1}
		if n := len(p.batches); n > 0 {
			e.NextSequence = p.batches[n-1].nextSequence()
		}
		if first, open := l.producers.open.byProducer[p.id]; open {
			e.OpenFrom = first
		}
		c.Producers = append(c.Producers, e)
	}
	return c
}

// A FileKind is one of the kinds of file in a data directory.
type FileKind int8

// The kinds that a LoneFile can read.
const (
	UnknownFile FileKind = iota
	SegmentFile
	IndexFile
	AbortsFile
	JournalFile
	CheckpointFile
	IdentityFile
)

// Kind goes by the file's name and place, which damage does not change, and then by its first bytes.
func (f LoneFile) Kind() (kind FileKind, err error) {
	head := make([]byte, batch.HeaderSize)
	err = withFile(f.view.fs, f.path, 0, func(file netio.File) error {
		_, err := file.ReadAt(head, 0)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return UnknownFile, fmt.Errorf("cannot read the file: %w", err)
	}
	name, parent := filepath.Base(f.path), filepath.Dir(f.path)
	is := func(m format.Magic) bool { return strings.HasPrefix(string(head), string(m)) }
	_, isSegment := parseSegmentName(strings.TrimSuffix(name, segmentSuffix))
	switch {
	case strings.HasSuffix(name, indexSuffix):
		return IndexFile, nil
	case strings.HasSuffix(name, abortsSuffix):
		return AbortsFile, nil
	case isSegment || batch.Plausible(head):
		return SegmentFile, nil
	case name == identityName || is(identityMagic):
		return IdentityFile, nil
	case filepath.Base(filepath.Dir(parent)) == checkpointsName || is(checkpointMagic):
		return CheckpointFile, nil
	case filepath.Base(parent) == journalsName || journal.Starts(head):
		return JournalFile, nil
	}
	return UnknownFile, nil
}
