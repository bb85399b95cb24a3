package streams

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// A Codec turns values into bytes and back. Queries use it too, so it must be safe for concurrent use.
// A codec for keys must always give equal keys the same bytes.
type Codec[T any] interface {
	// Append appends the encoding of v to dst, and returns the result. It keeps neither.
	Append(dst []byte, v T) ([]byte, error)
	// Decode must not keep or modify data, which is nil for a stream's null value.
	Decode(data []byte) (T, error)
}

// String returns the codec that takes a string's bytes as they are. A null decodes to "".
func String() Codec[string] { return stringCodec{} }

// Bytes returns the codec that copies bytes. A null decodes to nil.
func Bytes() Codec[[]byte] { return bytesCodec{} }

// Int32 returns the codec for four big-endian bytes, as in Kafka's Serdes.Integer. A null does not decode.
func Int32() Codec[int32] { return int32Codec{} }

// Int64 returns the codec for eight big-endian bytes, as in Kafka's Serdes.Long. A null does not decode.
func Int64() Codec[int64] { return int64Codec{} }

// JSON returns the codec that uses [encoding/json]. A record's null value does not decode.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type stringCodec struct{}

func (stringCodec) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (stringCodec) Decode(data []byte) (string, error)          { return string(data), nil }

type bytesCodec struct{}

func (bytesCodec) Append(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }
func (bytesCodec) Decode(data []byte) ([]byte, error)   { return bytes.Clone(data), nil }

type int32Codec struct{}

func (int32Codec) Append(dst []byte, v int32) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, uint32(v)), nil
}

func (int32Codec) Decode(data []byte) (int32, error) {
	if len(data) != 4 {
		return 0, fmt.Errorf("an Int32 is 4 bytes, not %d", len(data))
	}
	return int32(binary.BigEndian.Uint32(data)), nil
}

type int64Codec struct{}

func (int64Codec) Append(dst []byte, v int64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(v)), nil
}

func (int64Codec) Decode(data []byte) (int64, error) {
	if len(data) != 8 {
		return 0, fmt.Errorf("an Int64 is 8 bytes, not %d", len(data))
	}
	return int64(binary.BigEndian.Uint64(data)), nil
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	// Through a pointer, so that a MarshalJSON on *T is found, as its UnmarshalJSON will be.
	data, err := json.Marshal(&v)
	return append(dst, data...), err
}

func (jsonCodec[T]) Decode(data []byte) (v T, err error) {
	if data == nil {
		return v, errors.New("a null value is not JSON")
	}
	err = json.Unmarshal(data, &v)
	return v, err
}

// A prefixPartitioner is a codec for keys of which only a part chooses the partition.
type prefixPartitioner interface {
	partitionKey(encoded []byte) []byte
}

// partitionKey returns the bytes of an encoded key that choose its partition.
func partitionKey[K any](c Codec[K], encoded []byte) []byte {
	if p, ok := c.(prefixPartitioner); ok {
		return p.partitionKey(encoded)
	}
	return encoded
}
