package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
)

// errorPlaces says where the structs of one type keep error codes.
type errorPlaces struct {
	code  int // The index of the struct's own field, or -1.
	lists []errorList
}

// An errorList is a field that holds structs with error codes.
type errorList struct {
	field    int
	elements *errorPlaces
}

var errorPlacesByKey = func() map[int16]*errorPlaces {
	all := map[int16]*errorPlaces{mirrorwire.RewindKey.Int16(): findErrorPlaces(reflect.TypeFor[mirrorwire.RewindResponse]())}
	for key := range int16(kmsg.MaxKey + 1) {
		if resp := kmsg.ResponseForKey(key); resp != nil {
			all[key] = findErrorPlaces(reflect.TypeOf(resp).Elem())
		}
	}
	return all
}()

// findErrorPlaces returns nil for a type that has none.
func findErrorPlaces(t reflect.Type) *errorPlaces {
	places := &errorPlaces{code: -1}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Name == "ErrorCode":
			places.code = i
		case f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct:
			if elements := findErrorPlaces(f.Type.Elem()); elements != nil {
				places.lists = append(places.lists, errorList{i, elements})
			}
		}
	}
	if places.code < 0 && places.lists == nil {
		return nil
	}
	return places
}

// FirstError is the error code of a response, or else of the first of its parts that has one, or zero.
func FirstError(resp kmsg.Response) int16 {
	if places := errorPlacesByKey[resp.Key()]; places != nil {
		return places.first(reflect.ValueOf(resp).Elem())
	}
	return 0
}

func (p *errorPlaces) first(v reflect.Value) (code int16) {
	if p.code >= 0 {
		code = int16(v.Field(p.code).Int())
	}
	for _, l := range p.lists {
		list := v.Field(l.field)
		for i := 0; code == 0 && i < list.Len(); i++ {
			code = l.elements.first(list.Index(i))
		}
	}
	return code
}
