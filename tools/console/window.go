package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/tools/cli/display"
)

// maxInflatedBytes bounds one batch's records. A window also ends once it has read that many.
const maxInflatedBytes = 16 << 20

// A window reads what one fetch has brought for one source. It walks the batches in place, so
// that a million tiny records cost no more memory than the few that it keeps.
type window struct {
	scan   *scan
	source *source
	aborts aborts
	// Every wanted record from low up to but not including next is in found, by offset.
	low, next int64
	found     []record
	bytes     int
}

func (w *window) read(data []byte) {
	for first := true; len(data) >= batch.HeaderSize && w.next < w.source.high && w.bytes < maxInflatedBytes; first = false {
		size := batch.Batch(data).Size()
		if size > len(data) {
			return
		}
		b := batch.Batch(data[:max(size, batch.HeaderSize)])
		if !b.Intact() {
			w.source.err = fmt.Errorf("the batch at offset %d is damaged", w.next)
			return
		}
		if first && w.scan.backward { // The start of the batch comes free.
			w.low = max(w.source.low, min(w.low, int64(b.BaseOffset())))
		}
		w.bytes += size
		if !w.aborts.hides(b) && !w.readBatch(b) {
			return
		}
		data, w.next = data[size:], max(w.next, int64(b.NextOffset()))
	}
}

// readBatch reports whether the window has room for more.
func (w *window) readBatch(b batch.Batch) bool {
	s := w.scan
	for r, err := range s.checker.Records(b, maxInflatedBytes) {
		if err != nil {
			w.bytes += maxInflatedBytes
			s.note("Partition %d: skipped offsets %d to %d: %v (%s).", w.source.Partition, b.BaseOffset(), b.NextOffset()-1, err, display.Size(maxInflatedBytes))
			break
		}
		if b.Codec() != batch.None {
			w.bytes += footprint(r)
		}
		offset := int64(r.Offset)
		if offset >= w.source.high {
			break
		}
		if offset < w.low || !s.search.matches(r) {
			continue
		}
		if len(w.found) == s.keep { // Only a backward scan gets here, and it wants the last ones.
			w.low, w.found = int64(w.found[0].Offset)+1, w.found[1:]
		}
		w.found = append(w.found, newRecord(w.source.Partition, r, s.show))
		if len(w.found) == s.keep && !s.backward {
			w.next = offset + 1
			return false
		}
	}
	return true
}

// footprint is about the size of an inflated record.
func footprint(r batch.Record) int {
	size := 7 + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += 2 + len(h.Key) + len(h.Value)
	}
	return size
}

// aborts follows the aborted transactions through a fetch's batches (KIP-98).
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction // By first offset.
	open  map[int64]bool                                       // By producer.
}

func newAborts(listed []kmsg.FetchResponseTopicPartitionAbortedTransaction) aborts {
	slices.SortFunc(listed, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return aborts{listed, map[int64]bool{}}
}

// hides reports whether the next batch is a marker, or was aborted.
func (a *aborts) hides(b batch.Batch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset < int64(b.NextOffset()) {
		a.open[a.ahead[0].ProducerID], a.ahead = true, a.ahead[1:]
	}
	if marker, ok := b.Marker(); ok && !marker.Commit {
		delete(a.open, b.ProducerID())
	}
	return b.Control() || b.Transactional() && a.open[b.ProducerID()]
}
