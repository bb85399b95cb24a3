package batch

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The most that Quick takes on. Inflating a byte costs tens of times more than
// checking one.
const (
	quickInflatedBytes = 64 << 10
	quickPlainBytes    = 2 << 20
)

// Rules are what a topic and a request ask of a produced batch.
type Rules struct {
	MaxBytes         int   // max.message.bytes, before and after recompression
	MaxInflatedBytes int   // of a compressed batch's records
	Codec            Codec // to store the batch in, or Keep
	Level            int   // for Codec, on Kafka's scale; 0 is its default
	AllowZstd        bool  // Produce is version 7 or later
	RequireKey       bool  // the topic is compacted

	// AppendTime says that the caller will Stamp the batch, so the producer's
	// times do not matter. Otherwise each must lie from MaxBefore milliseconds
	// before Now to MaxAfter after it.
	AppendTime               bool
	Now, MaxBefore, MaxAfter int64
}

// timeRange returns the earliest and the latest time that a record may have.
func (r *Rules) timeRange() (earliest, latest int64) {
	earliest, latest = math.MinInt64, math.MaxInt64
	if r.AppendTime {
		return earliest, latest
	}
	if t := r.Now - r.MaxBefore; t <= r.Now {
		earliest = t
	}
	if t := r.Now + r.MaxAfter; t >= r.Now {
		latest = t
	}
	return earliest, latest
}

func (r *Rules) recompresses(b Batch) bool { return r.Codec != Keep && r.Codec != b.Codec() }

// A Checker checks and reads batches, reusing its codecs and memory. The zero
// value is ready. One goroutine at a time may use it.
type Checker struct {
	codecs       codecs
	recompressed Batch
}

// Quick checks a produce request's records for one partition, if that is little
// enough work for an event loop. If it is not done, call Full on a worker.
// Like Kafka, both correct a wrong max timestamp or timestamp type in place.
func (c *Checker) Quick(b Batch, r *Rules) (done bool, f *Fault) {
	if f := checkEnvelope(b, r); f != nil {
		return true, f
	}
	if r.recompresses(b) || len(b) > quickPlainBytes || b.Codec() != None && len(b) > quickInflatedBytes {
		return false, nil
	}
	if f := checkHeader(b, r); f != nil {
		return true, f
	}
	records, err := c.codecs.inflate(b.Codec(), b[HeaderSize:], min(r.MaxInflatedBytes, quickInflatedBytes))
	if errors.Is(err, ErrTooLarge) && r.MaxInflatedBytes > quickInflatedBytes {
		return false, nil
	}
	if err != nil {
		return true, inflateFault(b, r, err)
	}
	return true, checkRecords(b, records, r)
}

// Full is Quick without the bound on work. It returns b or, if the rules name
// another codec, a batch that is valid until the next call.
func (c *Checker) Full(b Batch, r *Rules) (out Batch, f *Fault) {
	if f := checkEnvelope(b, r); f != nil {
		return nil, f
	}
	if f := checkHeader(b, r); f != nil {
		return nil, f
	}
	records, err := c.codecs.inflate(b.Codec(), b[HeaderSize:], r.MaxInflatedBytes)
	if err != nil {
		return nil, inflateFault(b, r, err)
	}
	if f := checkRecords(b, records, r); f != nil {
		return nil, f
	}
	if !r.recompresses(b) {
		return b, nil
	}
	out = c.codecs.assemble(append(c.recompressed[:0], b[:HeaderSize]...), records, r.Codec, r.Level)
	if cap(out) <= keptScratchBytes {
		c.recompressed = out
	}
	if f := checkSize(out, r); f != nil {
		return nil, f
	}
	return out, nil
}

// checkEnvelope checks that b is one batch of a kind and size that may be stored.
func checkEnvelope(b Batch, r *Rules) *Fault {
	const smallestMessage = 26 // in any format
	switch {
	case len(b) >= atLeaderEpoch && b.Size() < smallestMessage:
		return Faultf(kerr.CorruptMessage, "the batch's length is too small")
	case len(b) <= atMagic:
		return Faultf(kerr.InvalidRecord, "there is no record batch")
	case b[atMagic] > magic:
		return Faultf(kerr.CorruptMessage, "the batch's magic byte is unknown")
	case len(b) < b.Size():
		return Faultf(kerr.InvalidRecord, "the batch is shorter than its length")
	case b[atMagic] < magic:
		return Faultf(kerr.InvalidRecord, "only record batches of version 2 are accepted")
	case b.Size() < HeaderSize:
		return Faultf(kerr.CorruptMessage, "the batch is smaller than a header")
	case b.Codec() == Zstd && !r.AllowZstd:
		return Faultf(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later")
	case len(b) > b.Size() && len(b) < b.Size()+smallestMessage:
		return Faultf(kerr.CorruptMessage, "the batch is longer than its length")
	case len(b) > b.Size():
		return Faultf(kerr.InvalidRecord, "a partition's records must be exactly one batch")
	case b.BaseOffset() != 0:
		return Faultf(kerr.InvalidRecord, "a produced batch's base offset must be 0")
	}
	return checkSize(b, r)
}

func checkSize(b Batch, r *Rules) *Fault {
	if len(b) > r.MaxBytes {
		return Faultf(kerr.MessageTooLarge, "the batch takes %d bytes with compression %v, and max.message.bytes is %d", len(b), b.Codec(), r.MaxBytes)
	}
	return nil
}

// checkHeader checks the CRC, and then the header fields that it covers.
func checkHeader(b Batch, r *Rules) *Fault {
	switch {
	case !b.crcMatches():
		return Faultf(kerr.CorruptMessage, "the batch's CRC is wrong")
	case b.Count() <= 0:
		return Faultf(kerr.InvalidRecord, "the batch's record count is not positive")
	case b.Count()-1 != b.LastOffsetDelta():
		return Faultf(kerr.InvalidRecord, "the batch's record count disagrees with its last offset delta")
	case b.Control():
		return Faultf(kerr.InvalidRecord, "clients may not write control batches")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return Faultf(kerr.InvalidRecord, "the batch has a producer id and a negative sequence")
	case b.AppendTime() && r.AppendTime:
		return Faultf(kerr.InvalidTimestamp, "a producer may not set the timestamp type to LogAppendTime")
	}
	return nil
}

func inflateFault(b Batch, r *Rules, err error) *Fault {
	if errors.Is(err, ErrTooLarge) {
		return Faultf(kerr.MessageTooLarge, "the batch inflates past max.inflated.batch.bytes, which is %d", r.MaxInflatedBytes)
	}
	return Faultf(kerr.InvalidRecord, "the batch does not decompress as %v: %v", b.Codec(), err)
}

// checkRecords walks b's uncompressed records, and makes its header agree
// with their times.
func checkRecords(b Batch, records []byte, r *Rules) *Fault {
	earliest, latest := r.timeRange()
	first, newest := b.FirstTimestamp(), int64(noTimestamp)
	at := cursor{data: records}
	for i := range b.Count() {
		if !at.next() {
			return &Fault{kerr.InvalidRecord, errFraming.Error(), i}
		}
		t := first + at.timestampDelta
		switch {
		case at.offsetDelta != int64(i):
			return &Fault{kerr.InvalidRecord, "the records' offset deltas are not consecutive", i}
		case r.RequireKey && !at.hasKey():
			return &Fault{kerr.InvalidRecord, "a compacted topic needs a key in every record", i}
		case (t < earliest || t > latest) && t != noTimestamp:
			return &Fault{kerr.InvalidTimestamp, fmt.Sprintf("timestamp %d is outside the range from %d to %d", t, earliest, latest), i}
		}
		newest = max(newest, t)
	}
	if at.end != len(records) {
		return Faultf(kerr.InvalidRecord, "bytes follow the batch's last record")
	}
	if !r.AppendTime && (newest != b.MaxTimestamp() || b.AppendTime()) {
		b[atFlags] &^= appendTimeFlag
		b.putInt64(atMaxTimestamp, newest)
		b.seal()
	}
	if b[atFlags]&deleteHorizonFlag != 0 { // Only compaction may say when tombstones go.
		b[atFlags] &^= deleteHorizonFlag
		b.seal()
	}
	return nil
}
