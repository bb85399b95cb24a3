package engine

import (
	"fmt"

	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/engine/journal"
)

// A checkpoint file is a header and one ledger per log, under one checksum.
// docs/storage-format.md lists the fields.
const checkpointMagic format.Magic = "MILLCKPT"

type checkpointHeader struct {
	shard, shards int
	tail          journal.Cursor // Where replay starts.
	clean         bool           // The store was closed, so nothing follows.
}

func encodeCheckpoint(h checkpointHeader, ledgers [][]byte) []byte {
	w := format.Writer(checkpointMagic.Header())
	w.Int32(int32(h.shard))
	w.Int32(int32(h.shards))
	w.Int64(h.tail.Size)
	w.Int64(h.tail.Salt)
	w.Int64(h.tail.Seq)
	w.Int64(h.tail.At)
	w.Bool(h.clean)
	w.Count(len(ledgers))
	for _, l := range ledgers {
		w = append(w, l...)
	}
	return format.Seal(w)
}

func decodeCheckpoint(file []byte) (h checkpointHeader, ledgers []ledger, err error) {
	r, err := checkpointMagic.Unseal(file)
	if err != nil {
		return h, nil, err
	}
	h = checkpointHeader{
		shard: int(r.Int32()), shards: int(r.Int32()),
		tail:  journal.Cursor{Size: r.Int64(), Salt: r.Int64(), Seq: r.Int64(), At: r.Int64()},
		clean: r.Bool(),
	}
	if !h.tail.Valid() || h.shard < 0 || h.shard >= h.shards {
		return h, nil, fmt.Errorf("%w: impossible header", format.ErrDamaged)
	}
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		ledgers = append(ledgers, decodeLedger(r))
	}
	return h, ledgers, r.Finish()
}

func encodeLedger(l *ledger) []byte {
	w := make(format.Writer, 0, 160+len(l.topic)+96*len(l.segments)+192*len(l.producers.all))
	w.UUID(l.id.Topic)
	w.Int32(l.id.Partition)
	w.Text(l.topic)
	w.Bool(l.deleted)
	w.Int64(int64(l.start))
	w.Int64(int64(l.end))
	w.Int64(int64(l.promised))
	w.Int64(int64(l.committed))
	w.Int64(int64(l.compacted))
	w.Int64(int64(l.overdue))
	w.Int64(l.horizon)
	w.Int32(int32(l.rewound))
	w.Int32(l.nextSegment)
	w.Count(len(l.segments))
	for _, s := range l.segments {
		encodeSegment(&w, s)
	}
	encodeEpochs(&w, l.epochs)
	encodeProducers(&w, &l.producers)
	w.Int64(int64(l.producers.final))
	encodeScrubCursor(&w, &l.scrubbed)
	return w
}

func decodeLedger(r *format.Reader) ledger {
	l := ledger{
		id: LogID{Topic: r.UUID(), Partition: r.Int32()}, topic: r.Text(), deleted: r.Bool(),
		start: Offset(r.Int64()), end: Offset(r.Int64()), promised: Offset(r.Int64()), committed: Offset(r.Int64()),
		compacted: Offset(r.Int64()), overdue: Offset(r.Int64()), horizon: r.Int64(), rewound: batch.Epoch(r.Int32()), nextSegment: r.Int32(),
	}
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		s := decodeSegment(r)
		l.segments, l.abortsEnd = append(l.segments, s), max(l.abortsEnd, s.aborts.end)
	}
	l.epochs, l.producers = decodeEpochs(r), decodeProducers(r)
	l.producers.final = Offset(r.Int64())
	l.scrubbed = decodeScrubCursor(r)
	return l
}

func encodeSegment(w *format.Writer, s *segment) {
	w.Int32(s.id)
	w.Int32(s.revision)
	w.Int64(int64(s.base))
	w.Int64(int64(s.next))
	w.Int64(int64(s.size))
	w.Int64(int64(s.filled))
	w.Int64(s.maxTimestamp)
	w.Int64(s.created)
	w.Int64(s.touched)
	w.Int32(int32(s.saved + len(s.unsaved)))
	w.Int64(int64(s.lastIndexed))
	w.Bool(s.sealed)
	w.Bool(s.gaps)
	w.Bool(s.surplus)
	w.Int64(int64(s.lookback))
	encodeAbortIndex(w, &s.aborts)
}

func decodeSegment(r *format.Reader) *segment {
	s := &segment{
		id: r.Int32(), revision: r.Int32(), base: Offset(r.Int64()), next: Offset(r.Int64()), size: Position(r.Int64()),
		filled: Offset(r.Int64()), maxTimestamp: r.Int64(), created: r.Int64(), touched: r.Int64(),
		saved: int(r.Int32()), lastIndexed: Position(r.Int64()),
		sealed: r.Bool(), gaps: r.Bool(), surplus: r.Bool(),
		lookback: Offset(r.Int64()), aborts: decodeAbortIndex(r),
	}
	s.finished = s.sealed
	return s
}

func encodeEpochs(w *format.Writer, h epochHistory) {
	w.Count(len(h))
	for _, e := range h {
		w.Int32(int32(e.epoch))
		w.Int64(int64(e.start))
	}
}

func decodeEpochs(r *format.Reader) (h epochHistory) {
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		h = append(h, epochStart{batch.Epoch(r.Int32()), Offset(r.Int64())})
	}
	return h
}

func encodeProducers(w *format.Writer, t *producerTable) {
	w.Count(len(t.all) - t.postponed)
	for _, p := range t.all {
		if !p.postponed {
			encodeProducer(w, p)
		}
	}
	encodeTransactions(w, t)
}

func decodeProducers(r *format.Reader) (t producerTable) {
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		t.add(decodeProducer(r))
	}
	decodeTransactions(r, &t)
	return t
}

func encodeProducer(w *format.Writer, p *producer) {
	w.Int64(p.id)
	w.Int32(int32(p.epoch))
	w.Int64(p.seen)
	w.Int32(p.due)
	encodeLastMarker(w, p.marker)
	w.Count(len(p.batches))
	for _, b := range p.batches {
		w.Int32(b.sequence)
		w.Int32(int32(b.leaderEpoch))
		w.Int64(int64(b.Base))
		w.Int64(int64(b.Next))
		w.Int64(b.MaxTimestamp)
	}
}

func decodeProducer(r *format.Reader) *producer {
	p := &producer{id: r.Int64(), epoch: int16(r.Int32()), seen: r.Int64(), due: r.Int32(), marker: decodeLastMarker(r)}
	p.batches = make([]sentBatch, 0, rememberedBatches)
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		p.batches = append(p.batches, sentBatch{sequence: r.Int32(), leaderEpoch: batch.Epoch(r.Int32()), Stored: Stored{Offset(r.Int64()), Offset(r.Int64()), r.Int64()}})
	}
	return p
}
