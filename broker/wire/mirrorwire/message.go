package mirrorwire

import (
	"errors"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The requests' keys. They spell "MR" and "MS", far from Kafka's and from other vendors'.
const (
	AppendKey kmsg.Key = 0x4d52
	RewindKey kmsg.Key = 0x4d53
)

// KeyName is key.Name, for these keys too.
func KeyName(key kmsg.Key) string {
	switch key {
	case AppendKey:
		return "MirrorAppend"
	case RewindKey:
		return "MirrorRewind"
	}
	return key.Name()
}

// NewRequest is key.Request, for these keys too.
func NewRequest(key kmsg.Key) kmsg.Request {
	switch key {
	case AppendKey:
		return new(AppendRequest)
	case RewindKey:
		return new(RewindRequest)
	}
	return key.Request()
}

// Why a message cannot be decoded.
var (
	ErrMalformed         = errors.New("malformed mirror message")
	ErrTooManyPartitions = errors.New("request has more partitions than max.request.elements")
)

// onlyVersion is the part of kmsg's interfaces that all four messages share.
type onlyVersion struct{}

func (onlyVersion) MaxVersion() int16 { return 0 }
func (onlyVersion) GetVersion() int16 { return 0 }
func (onlyVersion) SetVersion(int16)  {}
func (onlyVersion) IsFlexible() bool  { return false }

// readList refills list. The count must be one that the bytes left can hold, at minSize each.
func readList[T any](r *kbin.Reader, list *[]T, minSize, limit int, read func(*T, *kbin.Reader)) error {
	*list = (*list)[:0]
	n := int(r.Int32())
	switch {
	case n < 0 || n > len(r.Src)/minSize:
		return ErrMalformed
	case n > limit:
		return ErrTooManyPartitions
	}
	for i := range n {
		var zero T
		*list = append(*list, zero)
		read(&(*list)[i], r)
	}
	if !r.Ok() || len(r.Src) > 0 {
		return ErrMalformed
	}
	return nil
}

// appendMessage cuts a text that its length field cannot describe.
func appendMessage(dst []byte, s string) []byte {
	if len(s) > math.MaxInt16 {
		s = strings.ToValidUTF8(s[:math.MaxInt16], "")
	}
	return kbin.AppendString(dst, s)
}
