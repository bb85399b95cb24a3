package inspect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// fields is a decoded structure, in its own order, for JSON or as text. Going by reflection keeps a
// dump complete as formats grow. It also keeps secrets out: every salt and key is a string
// of bytes, and of those only 16-byte ids are ever shown.
type fields []field

// A field's value is fields, a list, a map of strings, a string, a number or a flag.
type field struct {
	name  string
	value any
}

const withheld = "(withheld)"

func fieldsOf(v reflect.Value) (all fields) {
	v = reflect.Indirect(v)
	for f, value := range v.Fields() {
		if f.Anonymous && value.Kind() == reflect.Struct {
			all = append(all, fieldsOf(value)...)
		} else if f.IsExported() {
			all = append(all, field{snakeCase(f.Name), plain(value)})
		}
	}
	return all
}

func plain(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer, reflect.Struct:
		return fieldsOf(v)
	case reflect.Array, reflect.Slice:
		return plainList(v)
	case reflect.Map:
		if m, ok := reflect.TypeAssert[map[string]string](v.Convert(reflect.TypeFor[map[string]string]())); ok && m != nil {
			return m
		}
		return map[string]string{}
	}
	if named, ok := reflect.TypeAssert[fmt.Stringer](v); ok {
		return named.String()
	}
	return v.Interface()
}

func plainList(v reflect.Value) any {
	if v.Type().Elem().Kind() != reflect.Uint8 {
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	}
	if v.Kind() != reflect.Array || v.Len() != 16 {
		return withheld
	}
	id := make([]byte, 16)
	reflect.Copy(reflect.ValueOf(id), v)
	return base64.RawURLEncoding.EncodeToString(id)
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}"))
}

func (all fields) MarshalJSON() ([]byte, error) {
	object := bytes.NewBufferString("{")
	encoder := json.NewEncoder(object)
	encoder.SetEscapeHTML(false)
	for i, f := range all {
		if i > 0 {
			object.WriteByte(',')
		}
		object.WriteString(strconv.Quote(f.name) + ":")
		if err := encoder.Encode(f.value); err != nil {
			return nil, err
		}
	}
	return append(object.Bytes(), '}'), nil
}

func (all fields) String() string {
	words := make([]string, len(all))
	for i, f := range all {
		words[i] = f.name + "=" + text(f.value)
	}
	return strings.Join(words, " ")
}

var bareText = regexp.MustCompile(`^[\w./:()-]+$`)

func text(value any) string {
	switch v := value.(type) {
	case fields:
		return "{" + v.String() + "}"
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = text(item)
		}
		return "[" + strings.Join(items, " ") + "]"
	case map[string]string:
		return strings.TrimPrefix(fmt.Sprintf("%q", v), "map")
	case string:
		if !bareText.MatchString(v) {
			return strconv.Quote(v)
		}
	}
	return fmt.Sprint(value)
}
