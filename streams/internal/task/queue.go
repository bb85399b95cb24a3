package task

import (
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A queue holds the unprocessed records of one input.
type queue struct {
	Input
	sources []Source
	behind  bool
	sample  sample

	records []*kgo.Record // Those before head are spent, and nil.
	head    int
	bytes   int
	next    int64 // The offset after the last record taken.

	loaded   bool // The sources hold the head, decoded.
	headTime int64
}

func (q *queue) push(r *kgo.Record) {
	if len(q.records) == cap(q.records) && q.head >= len(q.records)/2 {
		n := copy(q.records, q.records[q.head:])
		clear(q.records[n:])
		q.records, q.head = q.records[:n], 0
	}
	q.records = append(q.records, r)
	q.bytes += footprint(r)
}

// load decodes the first data record, once, and reports whether there is one.
// If a topic is read several times, its first reader's event time orders it.
func (q *queue) load() bool {
	for !q.loaded && q.head < len(q.records) {
		r := q.records[q.head]
		if r.Attrs.IsControl() {
			q.pop()
			continue
		}
		q.loaded, q.headTime = true, q.sources[0].Load(r)
		for _, s := range q.sources[1:] {
			s.Load(r)
		}
	}
	return q.loaded
}

func (q *queue) pop() *kgo.Record {
	r := q.records[q.head]
	q.records[q.head] = nil
	q.head++
	q.bytes -= footprint(r)
	q.next, q.loaded = r.Offset+1, false
	return r
}

func footprint(r *kgo.Record) int {
	return int(unsafe.Sizeof(*r)) + payloadBytes(r.Key, r.Value, r.Headers)
}
