package engine

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"millrace/engine/batch"
	"millrace/netio"
)

// A salvagedLog is a log being written from the batches of another. Its ledger, and so its
// indexes, come from recording each batch, as if they were appended anew.
type salvagedLog struct {
	ledger
	home    *Dir
	dir     string
	plan    *SalvagePlan
	source  *ledger
	markers []Mend // Still to write, in their order.
	dropped []Mend
	saved   Saved

	from      *extent // Of the last batch copied.
	nowMillis int64   // When that was last appended to, by which retention may judge it.
	file      netio.File
	out       *bufio.Writer
}

func newSalvagedLog(home *Dir, p *SalvagePlan) *salvagedLog {
	r := p.log.recovery
	w := &salvagedLog{ledger: r.ledger, home: home, plan: p, source: &r.ledger, nowMillis: r.nowMillis, out: bufio.NewWriterSize(nil, 256<<10)}
	w.dir = home.join(logsName, logDirName(w.id, w.topic))
	w.end, w.promised, w.segments, w.nextSegment, w.abortsEnd = w.start, 0, nil, 0, 0
	w.epochs, w.producers, w.scrubbed = slices.Clone(r.epochs), producerTable{}, scrubCursor{}
	for _, m := range p.Mends {
		if m.Dropped {
			w.dropped = append(w.dropped, m)
		} else if m.Marker >= 0 {
			w.markers = append(w.markers, m)
		}
	}
	slices.SortFunc(w.markers, func(a, b Mend) int { return cmp.Compare(a.Marker, b.Marker) })
	return w
}

func (w *salvagedLog) copy(b Swept) error {
	if err := w.writeMarkers(b.BaseOffset()); err != nil {
		return err
	}
	if joinsTransaction(b.Batch) && slices.ContainsFunc(w.dropped, func(m Mend) bool {
		return m.ProducerID == b.ProducerID() && m.From <= b.BaseOffset() && b.BaseOffset() < m.Below
	}) {
		return nil
	}
	if b.extent != w.from {
		if err := w.seal(); err != nil {
			return err
		}
		w.from, w.nowMillis = b.extent, b.extent.touched
	}
	w.saved.Batches, w.saved.Bytes = w.saved.Batches+1, w.saved.Bytes+int64(len(b.Batch))
	if !b.Control() {
		w.saved.Records += int64(b.Count())
	}
	return w.write(b.Batch)
}

func (w *salvagedLog) writeMarkers(below Offset) error {
	for ; len(w.markers) > 0 && w.markers[0].Marker < below; w.markers = w.markers[1:] {
		m := w.markers[0]
		b := batch.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.epoch, Commit: m.Fate == WasCommitted}.Batch(m.timestamp)
		if err := w.writeAt(m.Marker, b); err != nil {
			return err
		}
	}
	return nil
}

func (w *salvagedLog) writeAt(offset Offset, b batch.Batch) error {
	b.Place(offset, w.epochs.below(offset+1).latest())
	return w.write(b)
}

func (w *salvagedLog) write(b batch.Batch) error {
	if w.file == nil {
		if err := w.roll(); err != nil {
			return err
		}
	}
	if _, err := w.out.Write(b); err != nil {
		return err
	}
	w.record(b, w.nowMillis)
	// Only a marker that may yet be truncated needs its ending.
	for t := &w.producers; t.endings.len() > 0 && (t.endings.at(0).marker < w.committed || w.plan.log.Unlisted); {
		t.final = t.endings.pop().marker + 1
	}
	if w.active().sealed {
		return w.seal()
	}
	return nil
}

func (w *salvagedLog) roll() (err error) {
	if err := netio.EnsureDir(w.home.fs, w.dir); err != nil {
		return err
	}
	s := w.newSegment()
	if w.file, err = w.home.fs.Open(s.stem(w.dir)+segmentSuffix, netio.Create); err != nil {
		return err
	}
	w.push(s)
	w.out.Reset(io.NewOffsetWriter(w.file, 0))
	return nil
}

// seal makes the active segment durable, with its indexes.
func (w *salvagedLog) seal() error {
	if w.file == nil {
		return nil
	}
	if err := errors.Join(w.out.Flush(), w.file.Sync(), w.closeFile()); err != nil {
		return err
	}
	w.active().sealed = true
	for _, u := range appendIndexUpdates(nil, &ledger{segments: w.segments[len(w.segments)-1:]}, w.dir) {
		u.apply(w.home)
		u.applied()
	}
	if w.end <= w.source.end { // The others had expired.
		w.producers.forget(func(p *producer) bool { return w.source.producers.byID[p.id] == nil })
	}
	return w.home.fs.SyncDir(w.dir)
}

func (w *salvagedLog) closeFile() error {
	f := w.file
	if w.file = nil; f == nil {
		return nil
	}
	return f.Close()
}

func (w *salvagedLog) finish() error {
	if err := w.writeMarkers(math.MaxInt64); err != nil {
		return err
	}
	// An offset that was given out must never name another record.
	if w.end < w.plan.End {
		if err := w.writeAt(w.plan.End-1, emptyBatch(w.nowMillis)); err != nil {
			return err
		}
	}
	if err := w.seal(); err != nil {
		return err
	}
	w.settleProducers()
	return nil
}

func emptyBatch(nowMillis int64) batch.Batch {
	var builder batch.Builder
	var sieve batch.Sieve
	builder.Add(batch.Record{Timestamp: nowMillis})
	b := builder.Build()
	_, _ = sieve.Sift(b, func(batch.Keyed) bool { return false }) // It was just built.
	return sieve.Rebuild(b, batch.NoHorizon)
}

// settleProducers keeps the original table if that is still true. Otherwise a producer may
// send any sequence, unless its last batch is known to be here.
func (w *salvagedLog) settleProducers() {
	if w.source.end == w.end && !w.plan.lostOffsets() {
		w.producers = w.source.producers
		return
	}
	certain := w.compacted
	for _, f := range w.plan.Losses {
		certain = max(certain, f.Below)
	}
	for _, p := range w.producers.all {
		if w.plan.log.EndInDoubt || len(p.batches) == 0 || p.batches[len(p.batches)-1].Base < certain {
			p.batches, p.due = nil, anySequence
		}
	}
}

// SaveEmpty lists a log that holds nothing.
func (s *Salvage) SaveEmpty(id LogID, topic string) {
	s.ledgers = append(s.ledgers, encodeLedger(&ledger{id: id, topic: topic, horizon: batch.NoHorizon}))
}
