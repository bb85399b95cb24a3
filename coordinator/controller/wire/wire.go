package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
)

// ErrMalformed is the error for bytes that Encode cannot have made.
var ErrMalformed = errors.New("a malformed message")

// Encode returns the bytes of v.
func Encode[T any](v T) []byte { return appendValue(nil, reflect.ValueOf(v)) }

// Decode is the inverse of Encode. The result does not alias data, and takes memory
// only as data gives it items.
func Decode[T any](data []byte) (v T, err error) {
	v, rest, err := Cut[T](data)
	if len(rest) > 0 {
		err = ErrMalformed
	}
	return v, err
}

// Cut is Decode for a value that other bytes follow.
func Cut[T any](data []byte) (v T, rest []byte, err error) {
	d := decoder{rest: data}
	d.value(reflect.ValueOf(&v).Elem())
	return v, d.rest, d.err
}

func appendValue(buf []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case v.CanInt():
		return binary.AppendVarint(buf, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(buf, v.Uint())
	case kind == reflect.Float64:
		return binary.AppendUvarint(buf, math.Float64bits(v.Float()))
	case kind == reflect.String:
		return append(binary.AppendUvarint(buf, uint64(v.Len())), v.String()...)
	case kind == reflect.Array:
		return appendItems(buf, v)
	case kind == reflect.Struct:
		for _, field := range exported(v) {
			buf = appendValue(buf, field)
		}
		return buf
	case v.IsZero():
		return append(buf, 0)
	case kind == reflect.Bool:
		return append(buf, 1)
	case kind == reflect.Pointer:
		return appendValue(append(buf, 1), v.Elem())
	case kind == reflect.Slice:
		return appendItems(binary.AppendUvarint(buf, uint64(v.Len()+1)), v)
	case kind == reflect.Map:
		return appendMap(binary.AppendUvarint(buf, uint64(v.Len()+1)), v)
	}
	panic("wire: cannot encode " + v.Type().String())
}

func appendItems(buf []byte, v reflect.Value) []byte {
	for i := range v.Len() {
		buf = appendValue(buf, v.Index(i))
	}
	return buf
}

func appendMap(buf []byte, v reflect.Value) []byte {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		buf = appendValue(appendValue(buf, key), v.MapIndex(key))
	}
	return buf
}

func exported(v reflect.Value) []reflect.Value {
	fields := make([]reflect.Value, 0, v.NumField())
	for i := range v.NumField() {
		if field := v.Field(i); field.CanInterface() {
			fields = append(fields, field)
		}
	}
	return fields
}

// After an error, a decoder reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) need(ok bool) bool {
	if !ok {
		d.rest, d.err = nil, ErrMalformed
	}
	return ok
}

func (d *decoder) upTo(limit uint64) uint64 {
	n, size := binary.Uvarint(d.rest)
	if !d.need(size > 0 && n <= limit) {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads a number that is at most one more than the bytes that follow it.
func (d *decoder) count() int { return int(d.upTo(uint64(len(d.rest)))) }

func (d *decoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		if n, size := binary.Varint(d.rest); d.need(size > 0 && !v.OverflowInt(n)) {
			d.rest = d.rest[size:]
			v.SetInt(n)
		}
	case v.CanUint():
		v.SetUint(d.upTo(1<<v.Type().Bits() - 1))
	case kind == reflect.Float64:
		v.SetFloat(math.Float64frombits(d.upTo(math.MaxUint64)))
	case kind == reflect.Bool:
		v.SetBool(d.upTo(1) == 1)
	case kind == reflect.String:
		if n := d.count(); d.need(n <= len(d.rest)) {
			v.SetString(string(d.rest[:n]))
			d.rest = d.rest[n:]
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			d.value(v.Index(i))
		}
	case kind == reflect.Struct:
		for _, field := range exported(v) {
			d.value(field)
		}
	case kind == reflect.Pointer:
		if d.upTo(1) == 1 {
			v.Set(reflect.New(v.Type().Elem()))
			d.value(v.Elem())
		}
	case kind == reflect.Slice:
		d.slice(v, d.count()-1)
	case kind == reflect.Map:
		d.pairs(v, d.count()-1)
	default:
		panic("wire: cannot decode " + v.Type().String())
	}
}

func (d *decoder) slice(v reflect.Value, n int) {
	if n >= 0 {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	for i := 0; i < n && d.err == nil; i++ {
		v.Grow(1)
		v.SetLen(i + 1)
		d.value(v.Index(i))
	}
}

func (d *decoder) pairs(v reflect.Value, n int) {
	if n >= 0 {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for i := 0; i < n && d.err == nil; i++ {
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		d.value(key)
		d.value(item)
		v.SetMapIndex(key, item)
	}
}
