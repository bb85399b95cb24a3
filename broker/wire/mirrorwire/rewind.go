package mirrorwire

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A RewindRequest discards the end of partitions of mirrored topics. Any node takes it.
type RewindRequest struct {
	onlyVersion
	TimeoutMillis int32
	Partitions    []RewindPartition
}

// A RewindPartition is one partition's part of a RewindRequest.
type RewindPartition struct {
	TopicID   [16]byte
	Partition int32
	// LeaderEpoch must be the partition's. A rewind raises it, so a late copy of the request does nothing.
	LeaderEpoch int32
	// Offset is the first to go. A batch that holds it goes whole.
	Offset int64
}

// A RewindResponse answers the request's partitions, in their order, once the metadata has
// the rewinds. A probe that is answered in a later leader epoch sees the outcome.
type RewindResponse struct {
	onlyVersion
	ThrottleMillis int32
	Partitions     []RewindResult
}

// A RewindResult is one partition's part of a RewindResponse.
type RewindResult struct {
	TopicID      [16]byte
	Partition    int32
	ErrorCode    int16
	ErrorMessage string
}

const (
	rewindPartitionSize = 16 + 4 + 4 + 8
	rewindResultSize    = 16 + 4 + 2 + 2
)

// Key is RewindKey.
func (*RewindRequest) Key() int16 { return int16(RewindKey) }

// ResponseKind returns an empty *RewindResponse.
func (*RewindRequest) ResponseKind() kmsg.Response { return new(RewindResponse) }

// AppendTo appends the request's body.
func (w *RewindRequest) AppendTo(dst []byte) []byte {
	dst = kbin.AppendArrayLen(kbin.AppendInt32(dst, w.TimeoutMillis), len(w.Partitions))
	for _, p := range w.Partitions {
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, p.TopicID), p.Partition)
		dst = kbin.AppendInt64(kbin.AppendInt32(dst, p.LeaderEpoch), p.Offset)
	}
	return dst
}

// ReadFrom is Decode without a limit.
func (w *RewindRequest) ReadFrom(body []byte) error { return w.Decode(body, math.MaxInt) }

// Decode replaces w with the request in body.
func (w *RewindRequest) Decode(body []byte, maxPartitions int) error {
	r := kbin.Reader{Src: body}
	w.TimeoutMillis = r.Int32()
	return readList(&r, &w.Partitions, rewindPartitionSize, maxPartitions, (*RewindPartition).read)
}

func (p *RewindPartition) read(r *kbin.Reader) {
	p.TopicID, p.Partition, p.LeaderEpoch, p.Offset = r.Uuid(), r.Int32(), r.Int32(), r.Int64()
}

// Key is RewindKey.
func (*RewindResponse) Key() int16 { return int16(RewindKey) }

// RequestKind returns an empty *RewindRequest.
func (*RewindResponse) RequestKind() kmsg.Request { return new(RewindRequest) }

// SetThrottle sets ThrottleMillis.
func (w *RewindResponse) SetThrottle(millis int32) { w.ThrottleMillis = millis }

// AppendTo appends the response's body.
func (w *RewindResponse) AppendTo(dst []byte) []byte {
	dst = kbin.AppendArrayLen(kbin.AppendInt32(dst, w.ThrottleMillis), len(w.Partitions))
	for _, p := range w.Partitions {
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, p.TopicID), p.Partition)
		dst = appendMessage(kbin.AppendInt16(dst, p.ErrorCode), p.ErrorMessage)
	}
	return dst
}

// ReadFrom replaces w with the response in body.
func (w *RewindResponse) ReadFrom(body []byte) error {
	r := kbin.Reader{Src: body}
	w.ThrottleMillis = r.Int32()
	return readList(&r, &w.Partitions, rewindResultSize, math.MaxInt, (*RewindResult).read)
}

func (p *RewindResult) read(r *kbin.Reader) {
	p.TopicID, p.Partition, p.ErrorCode, p.ErrorMessage = r.Uuid(), r.Int32(), r.Int16(), r.String()
}
