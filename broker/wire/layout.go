package wire

import (
	"bytes"
	"reflect"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A layout is enough of a value's schema to pass over it.
type layout struct {
	kind  kind
	size  int      // of a fixed value
	parts []layout // a struct's untagged fields, or what an array or a nullable holds
}

type kind int8

const (
	fixedKind kind = iota
	stringKind
	bytesKind
	arrayKind
	nullableKind // a byte, and a struct unless that is -1
	structKind
)

// layouts gives, by key, the layout of each version of a request.
//
// kmsg publishes no schemas, so they are learned from it on first use. Its
// structs list their fields in wire order, and its encoder shows which of them a
// version has. A new kmsg therefore needs no change here.
var layouts = func() (byKey [kmsg.MaxKey + 1]func() []layout) {
	for key := range byKey {
		byKey[key] = sync.OnceValue(func() []layout { return learnVersions(kmsg.Key(key)) })
	}
	return byKey
}()

func learnVersions(key kmsg.Key) []layout {
	versions := make([]layout, key.Request().MaxVersion()+1)
	for v := range versions {
		p := probe{key.Request()}
		p.request.SetVersion(int16(v))
		versions[v] = p.learn(reflect.ValueOf(p.request).Elem())
	}
	return versions
}

// A probe changes the fields of a request one at a time, and watches its encoding.
type probe struct{ request kmsg.Request }

// learn returns the layout of v, a part of the request that is on the wire.
func (p probe) learn(v reflect.Value) layout {
	t := v.Type()
	switch {
	case t.Kind() == reflect.Struct:
		return layout{kind: structKind, parts: p.learnFields(v)}
	case t.Kind() == reflect.String || t == reflect.TypeFor[*string]():
		return layout{kind: stringKind}
	case t == reflect.TypeFor[[]byte]():
		return layout{kind: bytesKind}
	case t.Kind() == reflect.Slice:
		vary(v, 1)
		return layout{kind: arrayKind, parts: []layout{p.learn(v.Index(0))}}
	case t.Kind() == reflect.Pointer:
		vary(v, 1)
		return layout{kind: nullableKind, parts: []layout{p.learn(v.Elem())}}
	}
	return layout{kind: fixedKind, size: int(t.Size())}
}

func (p probe) learnFields(v reflect.Value) (parts []layout) {
	_, isRequest := v.Addr().Interface().(kmsg.Request)
	for info, field := range v.Fields() {
		if info.Name == "UnknownTags" || isRequest && info.Name == "Version" {
			continue
		}
		if p.untagged(field) {
			parts = append(parts, p.learn(field))
		}
	}
	return parts
}

// untagged reports whether a field, still at its default, has a fixed place in
// this version. An absent field changes nothing. A tagged one is left out at its
// default, so the first step away from that costs more bytes than the second.
func (p probe) untagged(field reflect.Value) bool {
	if field.Kind() == reflect.Struct {
		return p.untagged(field.Field(0))
	}
	original := reflect.ValueOf(field.Interface())
	defer field.Set(original)
	var encoded [3][]byte
	for step := range encoded {
		field.Set(original)
		if step > 0 {
			vary(field, step)
		}
		encoded[step] = p.request.AppendTo(nil)
	}
	if bytes.Equal(encoded[0], encoded[1]) {
		return false
	}
	nullableStruct := field.Kind() == reflect.Pointer && field.Type().Elem().Kind() == reflect.Struct
	return nullableStruct || len(encoded[1])-len(encoded[0]) == len(encoded[2])-len(encoded[1])
}

// vary moves v the given number of equal steps away from its default.
func vary(v reflect.Value, steps int) {
	switch {
	case v.CanInt():
		v.SetInt(v.Int() ^ int64(steps))
	case v.CanUint():
		v.SetUint(v.Uint() ^ uint64(steps))
	case v.CanFloat():
		v.SetFloat(v.Float() + float64(steps))
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(v.String() + strings.Repeat("x", steps))
	case v.Kind() == reflect.Array:
		vary(v.Index(0), steps)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), steps, steps))
		for i := range steps {
			setDefault(v.Index(i))
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setDefault(v.Elem())
		vary(v.Elem(), steps)
	}
}

func setDefault(v reflect.Value) {
	if s, ok := v.Addr().Interface().(interface{ Default() }); ok {
		s.Default()
	}
}
