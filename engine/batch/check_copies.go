package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// MaxOffset bounds the offsets that another cluster may dictate, so that no sum of them overflows.
const MaxOffset Offset = 1 << 62

// maxControlBytes is many times the size of any marker.
const maxControlBytes = 1 << 10

// QuickCopies is Quick for batches from another cluster, which keep their offsets and
// must lie at or above from. If it is not done, call Copies on a worker.
func (c *Checker) QuickCopies(batches []byte, from Offset, r *Rules) (done bool, f *Fault) {
	if len(batches) > quickPlainBytes || r.RequireKey && len(batches) > 0 {
		return false, nil
	}
	return true, c.Copies(batches, from, r)
}

// Copies changes nothing, and leaves sizes, times and keys to the cluster that first took
// the batches. It inflates them only for a compacted topic, whose cleaner must read every record.
func (c *Checker) Copies(batches []byte, from Offset, r *Rules) *Fault {
	for len(batches) > 0 {
		b := Batch(batches)
		if !Plausible(b) || b.Size() > len(b) {
			return Faultf(kerr.CorruptMessage, "what follows offset %d is not a whole batch of version 2", from)
		}
		b, batches = b[:b.Size()], b[b.Size():]
		if f := c.checkCopy(b, from, r); f != nil {
			f.Message = fmt.Sprintf("at offset %d: %s", b.BaseOffset(), f.Message)
			return f
		}
		from = b.NextOffset()
	}
	return nil
}

func (c *Checker) checkCopy(b Batch, from Offset, r *Rules) *Fault {
	switch {
	case !b.crcMatches():
		return Faultf(kerr.CorruptMessage, "the batch's CRC is wrong")
	case b.BaseOffset() < max(from, 0):
		return Faultf(kerr.InvalidRecord, "the batch starts below offset %d", max(from, 0))
	case b.BaseOffset() > MaxOffset || b.NextOffset() > MaxOffset:
		return Faultf(kerr.InvalidRecord, "the batch ends above offset %d", MaxOffset)
	case b.Codec() > Zstd:
		return Faultf(kerr.InvalidRecord, "the batch's codec is unknown")
	case b.Transactional() && b.ProducerID() < 0:
		return Faultf(kerr.InvalidRecord, "the batch is part of a transaction, and has no producer id")
	case b.Control() && !b.soundControl():
		return Faultf(kerr.InvalidRecord, "the control batch is not a transaction's marker")
	case b.Codec() != None && !r.RequireKey:
		return nil
	}
	records, err := c.codecs.inflate(b.Codec(), b[HeaderSize:], max(r.MaxInflatedBytes, len(b)))
	if err != nil {
		return inflateFault(b, r, err)
	}
	return checkCopiedRecords(b, records)
}

// soundControl also allows what Kafka's cleaner leaves of a marker: its header.
func (b Batch) soundControl() bool {
	_, isMarker := b.Marker()
	return (isMarker || b.Count() == 0) && b.Transactional() && b.LastOffsetDelta() == 0 && len(b) <= maxControlBytes
}

// checkCopiedRecords allows the gaps that compaction leaves.
func checkCopiedRecords(b Batch, records []byte) *Fault {
	at, last := cursor{data: records}, int64(-1)
	for i := range b.Count() {
		if !at.next() {
			return &Fault{kerr.InvalidRecord, errFraming.Error(), i}
		}
		if at.offsetDelta <= last || at.offsetDelta > int64(b.LastOffsetDelta()) {
			return &Fault{kerr.InvalidRecord, errOffsets.Error(), i}
		}
		last = at.offsetDelta
	}
	if at.end != len(records) {
		return Faultf(kerr.InvalidRecord, "bytes follow the batch's last record")
	}
	return nil
}
