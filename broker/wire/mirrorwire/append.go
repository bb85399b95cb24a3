package mirrorwire

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The refusals of an append that have a meaning of their own.
var (
	// ErrMismatch says that the log does not end where it was expected to. The answer has its real end.
	ErrMismatch = kerr.OffsetOutOfRange
	// ErrState says that mirror.state, as the leader knows it, is not the one that the request needs.
	ErrState = kerr.InvalidTopicException
)

// An AppendRequest stores batches at their own offsets, in each partition whose log ends where expected.
type AppendRequest struct {
	onlyVersion
	TimeoutMillis int32
	Partitions    []AppendPartition
}

// An AppendPartition is one partition's part of an AppendRequest.
type AppendPartition struct {
	TopicID   [16]byte
	Partition int32
	// ExpectedEnd is the offset after the log's last. A probe ignores it.
	ExpectedEnd int64
	// Closing marks a promotion's append, which needs mirror.state=sealed. Any other needs following.
	Closing bool
	// Batches are whole, with rising offsets from ExpectedEnd on. With none, the append is a probe.
	Batches []byte
}

// An AppendResponse answers the request's partitions, in their order.
type AppendResponse struct {
	onlyVersion
	ThrottleMillis int32
	Partitions     []AppendResult
}

// An AppendResult is one partition's part of an AppendResponse.
type AppendResult struct {
	TopicID      [16]byte
	Partition    int32
	ErrorCode    int16
	ErrorMessage string
	// End is where the log ended once the append had had its turn, and all below it is committed.
	// These three are -1 with any error but ErrMismatch.
	End, Start  int64
	LeaderEpoch int32
}

// The sizes of a partition's part, without its batches or its message.
const (
	AppendPartitionSize = 16 + 4 + 8 + 1 + 4
	appendResultSize    = 16 + 4 + 2 + 2 + 8 + 8 + 4
)

// Key is AppendKey.
func (*AppendRequest) Key() int16 { return int16(AppendKey) }

// ResponseKind returns an empty *AppendResponse.
func (*AppendRequest) ResponseKind() kmsg.Response { return new(AppendResponse) }

// AppendTo appends the request's body.
func (a *AppendRequest) AppendTo(dst []byte) []byte {
	dst = kbin.AppendArrayLen(kbin.AppendInt32(dst, a.TimeoutMillis), len(a.Partitions))
	for i := range a.Partitions {
		p := &a.Partitions[i]
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, p.TopicID), p.Partition)
		dst = kbin.AppendBool(kbin.AppendInt64(dst, p.ExpectedEnd), p.Closing)
		dst = kbin.AppendBytes(dst, p.Batches)
	}
	return dst
}

// ReadFrom is Decode without a limit.
func (a *AppendRequest) ReadFrom(body []byte) error { return a.Decode(body, math.MaxInt) }

// Decode replaces a with the request in body.
func (a *AppendRequest) Decode(body []byte, maxPartitions int) error {
	r := kbin.Reader{Src: body}
	a.TimeoutMillis = r.Int32()
	return readList(&r, &a.Partitions, AppendPartitionSize, maxPartitions, (*AppendPartition).read)
}

func (p *AppendPartition) read(r *kbin.Reader) {
	p.TopicID, p.Partition, p.ExpectedEnd, p.Closing, p.Batches = r.Uuid(), r.Int32(), r.Int64(), r.Bool(), r.Bytes()
}

// Key is AppendKey.
func (*AppendResponse) Key() int16 { return int16(AppendKey) }

// RequestKind returns an empty *AppendRequest.
func (*AppendResponse) RequestKind() kmsg.Request { return new(AppendRequest) }

// Size is the most that AppendTo adds.
func (a *AppendResponse) Size() int {
	size := 4 + 4
	for i := range a.Partitions {
		size += appendResultSize + len(a.Partitions[i].ErrorMessage)
	}
	return size
}

// AppendTo appends the response's body.
func (a *AppendResponse) AppendTo(dst []byte) []byte {
	dst = kbin.AppendArrayLen(kbin.AppendInt32(dst, a.ThrottleMillis), len(a.Partitions))
	for i := range a.Partitions {
		p := &a.Partitions[i]
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, p.TopicID), p.Partition)
		dst = appendMessage(kbin.AppendInt16(dst, p.ErrorCode), p.ErrorMessage)
		dst = kbin.AppendInt32(kbin.AppendInt64(kbin.AppendInt64(dst, p.End), p.Start), p.LeaderEpoch)
	}
	return dst
}

// ReadFrom replaces a with the response in body.
func (a *AppendResponse) ReadFrom(body []byte) error {
	r := kbin.Reader{Src: body}
	a.ThrottleMillis = r.Int32()
	return readList(&r, &a.Partitions, appendResultSize, math.MaxInt, (*AppendResult).read)
}

func (p *AppendResult) read(r *kbin.Reader) {
	p.TopicID, p.Partition, p.ErrorCode, p.ErrorMessage = r.Uuid(), r.Int32(), r.Int16(), r.String()
	p.End, p.Start, p.LeaderEpoch = r.Int64(), r.Int64(), r.Int32()
}
