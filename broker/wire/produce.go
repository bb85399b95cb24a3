package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// MaxProduceVersion is the newest Produce that this package speaks. The oldest is 0.
const MaxProduceVersion = 13

// A Produce is a request and, once the broker has filled it in, its answer.
type Produce struct {
	TransactionalID []byte // nil if null
	Acks            int16
	TimeoutMillis   int32
	Partitions      []ProducePartition // in the request's order

	ThrottleMillis int32
	Endpoints      []Endpoint // of the answer's leaders
}

// A ProducePartition is one partition's part of a Produce.
type ProducePartition struct {
	Topic   Topic
	Index   int32
	Records []byte // aliases the frame; not yet checked

	// The answer. Decode sets BadRecord, the offsets and the time to -1.
	ErrorCode                                 int16
	ErrorMessage                              string
	BadRecord                                 int32 // its index in the batch
	BaseOffset, LogAppendTime, LogStartOffset int64
	Leader                                    Leader
}

// Decode replaces p with the request in body, reusing p.Partitions.
func (p *Produce) Decode(version int16, body []byte, maxElements int) error {
	*p = Produce{Partitions: p.Partitions[:0], Endpoints: p.Endpoints[:0]}
	if version < 0 || version > MaxProduceVersion {
		return ErrVersion
	}
	r := reader{rest: body, flexible: flexible(kmsg.Produce, version), elements: maxElements}
	if version >= 3 {
		p.TransactionalID = r.nullableString()
	}
	p.Acks, p.TimeoutMillis = r.int16(), r.int32()
	for topics := r.array(); topics > 0 && r.err == nil; topics-- {
		topic := r.topic(version)
		for n := r.array(); n > 0 && r.err == nil; n-- {
			p.Partitions = append(p.Partitions, ProducePartition{
				Topic: topic, Index: r.int32(), Records: r.nullableBytes(),
				BadRecord: -1, BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1,
			})
			r.skipTags()
		}
		r.skipTags()
	}
	r.skipTags()
	return r.err
}

func (p *Produce) runs() runs {
	return runs{len(p.Partitions), func(i int) *Topic { return &p.Partitions[i].Topic }}
}

// ResponseSize is the most that AppendResponse adds.
func (p *Produce) ResponseSize(Header) int {
	const (
		trailer     = 4 + 1
		recordError = 4 + maxLengthSize + 1
		partition   = 4 + 2 + 3*8 + maxLengthSize + recordError + maxLengthSize + 3 + leaderSize
	)
	_, size := p.runs().measure()
	for i := range p.Partitions {
		size += partition + 2*len(p.Partitions[i].ErrorMessage)
	}
	return MaxResponseHeaderSize + size + trailer + endpointsSize(p.Endpoints)
}

// AppendResponse appends the whole frame that answers the request.
func (p *Produce) AppendResponse(dst []byte, h Header) []byte {
	w := beginResponse(dst, h, flexible(kmsg.Produce, h.Version))
	p.runs().write(&w, h.Version, func(i int) { p.Partitions[i].write(&w, h.Version) })
	if h.Version >= 1 {
		w.int32(p.ThrottleMillis)
	}
	w.writeEndpoints(p.Endpoints)
	return w.finish(0)
}

func (p *ProducePartition) write(w *writer, version int16) {
	w.int32(p.Index)
	w.int16(p.ErrorCode)
	w.int64(p.BaseOffset)
	if version >= 2 {
		w.int64(p.LogAppendTime)
	}
	if version >= 5 {
		w.int64(p.LogStartOffset)
	}
	if version >= 8 {
		p.writeRecordErrors(w)
		w.message(p.ErrorMessage)
	}
	if !p.Leader.Known {
		w.noTags()
		return
	}
	const leaderTag = 0
	w.uvarint(1)
	p.Leader.write(w, leaderTag)
}

func (p *ProducePartition) writeRecordErrors(w *writer) {
	if p.ErrorCode == 0 || p.BadRecord < 0 {
		w.length(0)
		return
	}
	w.length(1)
	w.int32(p.BadRecord)
	w.message(p.ErrorMessage)
	w.noTags()
}
