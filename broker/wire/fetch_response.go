package wire

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine"
)

// A FetchResponse answers a Fetch. It holds no records, only their lengths.
type FetchResponse struct {
	ThrottleMillis int32
	ErrorCode      int16
	SessionID      int32
	ReadCommitted  bool // Lists of aborted transactions are empty instead of null.
	Partitions     []FetchedPartition
	Endpoints      []Endpoint // Of the partitions' leaders.
}

// A FetchedPartition is one partition's part of a FetchResponse.
type FetchedPartition struct {
	Topic                                           Topic
	Index                                           int32
	ErrorCode                                       int16
	HighWatermark, LastStableOffset, LogStartOffset int64

	// Where the fetcher's log parts from the leader's, if Diverged.
	DivergingEpoch int32
	DivergingEnd   int64
	Diverged       bool

	Aborted []engine.Aborted

	Leader Leader
	// The replica that the consumer should read from instead, if Redirected (KIP-392).
	ReadReplica int32
	Redirected  bool

	RecordsLen int
	Spliced    int // The caller splices in this many of the records' first bytes; Append leaves room for the rest.
	At         int // Append sets it: the index in its result at which the records belong.
}

// A partition's tagged fields.
const (
	divergingTag   = 0
	divergingSize  = 4 + 8 + 1 // An epoch, an end offset and its own empty tags.
	fetchLeaderTag = 1
)

func (p *FetchedPartition) room() int { return p.RecordsLen - p.Spliced }

func (r *FetchResponse) runs() runs {
	return runs{len(r.Partitions), func(i int) *Topic { return &r.Partitions[i].Topic }}
}

// Size is the most that Append adds, room for records included.
func (r *FetchResponse) Size(Header) int {
	const (
		top       = 4 + 2 + 4 + 1
		partition = 4 + 2 + 3*8 + maxLengthSize + 4 + maxLengthSize + 3 + divergingSize + 2 + leaderSize
		aborted   = 8 + 8 + 1
	)
	_, size := r.runs().measure()
	for i := range r.Partitions {
		size += r.Partitions[i].room() + len(r.Partitions[i].Aborted)*aborted
	}
	return MaxResponseHeaderSize + top + size + len(r.Partitions)*partition + endpointsSize(r.Endpoints)
}

// Append appends the frame that answers h, all but its records, which the size
// prefix counts. The room left for records is not cleared.
func (r *FetchResponse) Append(dst []byte, h Header) []byte {
	w := beginResponse(dst, h, flexible(kmsg.Fetch, h.Version))
	w.int32(r.ThrottleMillis)
	if h.Version >= 7 {
		w.int16(r.ErrorCode)
		w.int32(r.SessionID)
	}
	spliced := 0
	r.runs().write(&w, h.Version, func(i int) {
		p := &r.Partitions[i]
		p.write(&w, h.Version, r.ReadCommitted)
		spliced += p.Spliced
	})
	w.writeEndpoints(r.Endpoints)
	return w.finish(spliced)
}

func (p *FetchedPartition) write(w *writer, version int16, readCommitted bool) {
	w.int32(p.Index)
	w.int16(p.ErrorCode)
	w.int64(p.HighWatermark)
	w.int64(p.LastStableOffset)
	if version >= 5 {
		w.int64(p.LogStartOffset)
	}
	if readCommitted {
		p.writeAborted(w)
	} else {
		w.length(-1)
	}
	if version >= 11 {
		w.int32(p.readReplica())
	}
	w.length(p.RecordsLen)
	p.At = len(w.buf)
	w.buf = slices.Grow(w.buf, p.room())[:p.At+p.room()]
	p.writeTags(w)
}

func (p *FetchedPartition) writeAborted(w *writer) {
	w.length(len(p.Aborted))
	for _, a := range p.Aborted {
		w.int64(a.ProducerID)
		w.int64(int64(a.First))
		w.noTags()
	}
}

func (p *FetchedPartition) readReplica() int32 {
	if !p.Redirected {
		return -1
	}
	return p.ReadReplica
}

func (p *FetchedPartition) writeTags(w *writer) {
	if !w.flexible {
		return
	}
	count := len(w.buf)
	w.noTags()
	if p.Diverged {
		w.buf[count]++
		w.buf = append(w.buf, divergingTag, divergingSize)
		w.int32(p.DivergingEpoch)
		w.int64(p.DivergingEnd)
		w.noTags()
	}
	if p.Leader.Known {
		w.buf[count]++
		p.Leader.write(w, fetchLeaderTag)
	}
}
