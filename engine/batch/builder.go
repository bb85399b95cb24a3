package batch

import "encoding/binary"

// A Producer is what an idempotent producer writes in a batch's header.
type Producer struct {
	ID            int64
	Epoch         int16
	BaseSequence  int32
	Transactional bool
}

// A Builder makes batches. The zero value makes uncompressed ones with no producer.
type Builder struct {
	Codec    Codec
	Level    int // as in Rules
	Producer *Producer
	Control  bool

	count         int32
	first, newest int64
	records, body []byte
	codecs        codecs
}

// Add copies r into the batch, at the next offset.
func (w *Builder) Add(r Record) {
	if w.count == 0 {
		w.first, w.newest = r.Timestamp, noTimestamp
	}
	body := w.body[:0]
	body = append(body, 0) // attributes
	body = binary.AppendVarint(body, r.Timestamp-w.first)
	body = binary.AppendVarint(body, int64(w.count))
	body = appendVarbytes(body, r.Key)
	body = appendVarbytes(body, r.Value)
	body = binary.AppendVarint(body, int64(len(r.Headers)))
	for _, h := range r.Headers {
		body = append(binary.AppendVarint(body, int64(len(h.Key))), h.Key...)
		body = appendVarbytes(body, h.Value)
	}
	w.body, w.records = body, appendVarbytes(w.records, body)
	w.newest = max(w.newest, r.Timestamp)
	w.count++
}

// Build returns the records added since the last Build, of which there must be
// at least one, as a new batch with base offset 0.
func (w *Builder) Build() Batch {
	p := Producer{ID: -1, Epoch: -1, BaseSequence: -1}
	if w.Producer != nil {
		p = *w.Producer
	}
	b := make(Batch, HeaderSize)
	b.Place(0, -1)
	b[atMagic] = magic
	if p.Transactional {
		b[atFlags] |= transactionalFlag
	}
	if w.Control {
		b[atFlags] |= controlFlag
	}
	b.putInt32(atLastOffsetDelta, w.count-1)
	b.putInt64(atFirstTimestamp, w.first)
	b.putInt64(atMaxTimestamp, w.newest)
	b.putInt64(atProducerID, p.ID)
	binary.BigEndian.PutUint16(b[atProducerEpoch:], uint16(p.Epoch))
	b.putInt32(atBaseSequence, p.BaseSequence)
	b.putInt32(atCount, w.count)
	b = w.codecs.assemble(b, w.records, w.Codec, w.Level)
	w.count, w.records = 0, w.records[:0]
	return b
}

func appendVarbytes(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
