package engine

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/engine/journal"
	"millrace/netio"
)

// An InspectedLog is one log as recovery has left it.
type InspectedLog struct {
	LogSummary
	// Offline is why a start takes the log offline, or nil. A start reads no batch that a
	// checkpoint covers, so only a Sweep finds all damage.
	Offline error
	// EndInDoubt says that a part of the journal is lost, which may have held the log's newest records.
	EndInDoubt bool
	// Unlisted says that the log's checkpoint is lost, and it is pieced together from its files.
	// Those may hold records that were deleted or truncated away.
	Unlisted bool

	// recovery's ledger tells the truth up to its own end: the log's if that is whole, and otherwise the checkpoint's.
	recovery *logRecovery
	extents  []extent
	anchors  map[int32][]place // From the journal, by segment.
}

// A LogSummary is what is known of a log without reading its batches.
type LogSummary struct {
	ID         LogID
	Topic      string
	Dir        string
	Start, End Offset
	Segments   int
	Bytes      int64
	// LatestEpoch and LatestProducer are the highest on record, or -1.
	LatestEpoch    batch.Epoch
	LatestProducer int64
}

// An extent is the part of a segment's file that counts.
type extent struct {
	segment // As the ledger has it. Beyond its size, only the journal can vouch for gaps.
	path    string
	// open says that the file may go on past size, with batches up to limit.
	open bool
	// The batches must reach end, and may not pass limit.
	end, limit Offset
	// torn says that what the file holds past size is a torn write.
	torn bool
}

func (l *InspectedLog) anchor(e journal.Entry, size int) {
	if size > 0 {
		pos := Position(e.Position)
		l.anchors[e.Segment] = append(l.anchors[e.Segment], place{pos, e.Base}, place{pos + Position(size), e.Next})
	}
}

// settle is logRecovery.finish, as far as its verdict.
func (l *InspectedLog) settle() error {
	r := l.recovery
	checkpointed, tail := encodeLedger(&r.ledger), r.tail()
	var newer []segmentName
	for _, s := range r.newer {
		newer = append(newer, s.name())
	}
	_, err := r.scanFiles(tail)
	if err := r.keepDamage(err); err != nil {
		return err
	}
	if l.Offline = r.damage; r.damage != nil {
		r.ledger = decodeLedger(format.NewReader(checkpointed))
	}
	for _, s := range r.segments {
		l.extents = append(l.extents, extent{segment: *s, path: s.stem(r.dir) + segmentSuffix, end: s.next, limit: s.next, torn: slices.Contains(tail, s)})
	}
	if r.damage != nil {
		if newer, err = l.placeUnplaced(newer); err != nil {
			return err
		}
		l.openEnds(newer)
	}
	return l.summarize()
}

// placeUnplaced writes what recovery has set aside where it belongs, in a segment of the
// overlay's if the real one is gone. It returns newer with those.
func (l *InspectedLog) placeUnplaced(newer []segmentName) ([]segmentName, error) {
	r := l.recovery
	for _, e := range r.unplaced {
		if _, ok := r.replayable[e.Segment]; !ok && e.Segment >= r.nextSegment {
			s := segment{id: e.Segment, base: e.Base}
			newer, r.replayable[s.id] = append(newer, s.name()), s.stem(r.dir)+segmentSuffix
		}
		if path, ok := r.replayable[e.Segment]; ok {
			if err := l.patch(path, e); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(newer, func(a, b segmentName) int { return int(a.id - b.id) })
	return newer, nil
}

func (l *InspectedLog) patch(path string, e journal.Found) error {
	l.anchor(e.Entry, len(e.Payload))
	return withFile(l.recovery.home.fs, path, netio.Create, func(f netio.File) error {
		_, err := f.WriteAt(e.Payload, e.Position)
		return err
	})
}

// openEnds adds the segments that the ledger lacks. Each that may have grown ends where the
// next begins, since a log rolls only when all before is durable.
func (l *InspectedLog) openEnds(newer []segmentName) {
	r := l.recovery
	if n := len(l.extents); n > 0 && !l.extents[n-1].sealed {
		l.extents[n-1].open = true
	}
	reached := r.end
	for _, name := range newer {
		s := segment{id: name.id, revision: name.revision, base: name.base, next: name.base, touched: r.nowMillis}
		l.reach(reached, s.base, s.base)
		l.extents = append(l.extents, extent{segment: s, path: s.stem(r.dir) + segmentSuffix, open: true})
		reached = max(reached, s.base)
	}
	r.durable = max(r.durable, reached)
	l.reach(reached, r.durable, math.MaxInt64)
}

// reach makes the extents, which are known to go as far as from, answer for all below end.
func (l *InspectedLog) reach(from, end, limit Offset) {
	if n := len(l.extents); n > 0 && l.extents[n-1].open {
		l.extents[n-1].end, l.extents[n-1].limit = max(from, end), max(from, limit)
	} else if end > from { // A segment is gone, name and all.
		l.extents = append(l.extents, extent{segment: segment{id: -1, base: from}, path: l.recovery.dir, end: end, limit: end})
	}
}

func (l *InspectedLog) summarize() error {
	r := l.recovery
	l.LogSummary = LogSummary{
		ID: r.id, Topic: r.topic, Dir: r.dir, Start: r.start, End: max(r.end, r.durable),
		Segments: len(l.extents), LatestEpoch: r.epochs.latest(), LatestProducer: -1,
	}
	for _, p := range r.producers.all {
		l.LatestProducer = max(l.LatestProducer, p.id)
	}
	for _, x := range l.extents {
		size := int64(x.size)
		if x.open {
			err := withFile(r.home.fs, x.path, 0, func(f netio.File) (err error) {
				size, err = f.Size()
				return err
			})
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		l.Bytes += size
	}
	return nil
}
