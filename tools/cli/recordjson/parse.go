package recordjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// AnyPartition is the partition of a record that names none.
const AnyPartition = -1

// maxMillis is as far from 1970 as the client can count, which it does in nanoseconds.
const maxMillis = math.MaxInt64 / int64(time.Millisecond)

var (
	headerFields = []string{"key", "key_base64", "value", "value_base64"}
	recordFields = append(slices.Clone(headerFields), "headers", "timestamp", "partition", "topic", "offset")
)

// Parse reads one line. The record has no topic, and a zero time if the line gives none.
func Parse(line []byte) (*kgo.Record, error) {
	if err := checkText(line); err != nil {
		return nil, err
	}
	o, err := parseObject(line, recordFields)
	if err != nil {
		return nil, err
	}
	r := new(kgo.Record)
	if r.Key, r.Value, err = o.pair(); err != nil {
		return nil, err
	}
	if r.Partition, err = parsePartition(o["partition"]); err != nil {
		return nil, err
	}
	if r.Timestamp, err = parseTimestamp(o["timestamp"]); err != nil {
		return nil, err
	}
	r.Headers, err = parseHeaders(o["headers"])
	return r, err
}

// escapes matches each escape that could hide a surrogate, and captures a surrogate that has no partner.
var escapes = regexp.MustCompile(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)`)

// checkText refuses what encoding/json would turn into U+FFFD without a word.
func checkText(line []byte) error {
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("it has zero bytes, as UTF-16 without its byte-order mark does; save the file as UTF-8")
	case !utf8.Valid(line):
		return errors.New(`it is not UTF-8; save the file as UTF-8, and put other bytes in "value_base64" or "key_base64"`)
	case !bytes.Contains(line, []byte(`\ud`)) && !bytes.Contains(line, []byte(`\uD`)):
		return nil
	}
	for _, match := range escapes.FindAllSubmatch(line, -1) {
		if match[1] != nil {
			return fmt.Errorf("%s is half of a character", match[1])
		}
	}
	return nil
}

type object map[string]json.RawMessage

// parseObject refuses unknown fields, or any other JSON file would be read as empty records.
func parseObject(text []byte, known []string) (object, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, errors.New(`expected one object, such as {"key":"alice","value":"paid"}`)
	}
	o := object{}
	for decoder.More() {
		token, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return nil, syntaxError(text)
		}
		switch name, _ := token.(string); {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("the field %.60q is not one of %s", name, strings.Join(known, ", "))
		case o[name] != nil:
			return nil, fmt.Errorf("%q is given twice", name)
		default:
			o[name] = value
		}
	}
	if _, err := decoder.Token(); err != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return nil, syntaxError(text)
	}
	return o, nil
}

func syntaxError(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("bad JSON at byte %d: %w; each record takes one line", syntax.Offset, err)
	}
	return errors.New("bad JSON")
}

func isNull(raw json.RawMessage) bool { return raw == nil || string(raw) == "null" }

// pair wants a value to be named, since a null one deletes its key from a compacted topic.
func (o object) pair() (key, value []byte, err error) {
	if o["value"] == nil && o["value_base64"] == nil {
		return nil, nil, errors.New(`"value" is missing; write "value":null if there is none`)
	}
	if key, err = o.bytes("key"); err != nil {
		return nil, nil, err
	}
	value, err = o.bytes("value")
	return key, value, err
}

// bytes takes any JSON but a string as its own text.
func (o object) bytes(name string) ([]byte, error) {
	plain, encoded := o[name], o[name+"_base64"]
	var text string
	switch {
	case isNull(plain) && isNull(encoded):
		return nil, nil
	case isNull(encoded) && plain[0] != '"':
		return plain, nil
	case isNull(encoded):
		err := json.Unmarshal(plain, &text)
		return []byte(text), err
	case !isNull(plain):
		return nil, fmt.Errorf("it has both %q and %q", name, name+"_base64")
	case json.Unmarshal(encoded, &text) != nil:
		return nil, fmt.Errorf("%q is not a string", name+"_base64")
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name+"_base64", err)
	}
	return decoded, nil
}

func parsePartition(raw json.RawMessage) (int32, error) {
	if isNull(raw) {
		return AnyPartition, nil
	}
	n, err := strconv.ParseUint(string(raw), 10, 31)
	if err != nil {
		return 0, fmt.Errorf(`"partition" is a whole number from 0, not %.40s`, raw)
	}
	return int32(n), nil
}

func parseTimestamp(raw json.RawMessage) (time.Time, error) {
	if isNull(raw) {
		return time.Time{}, nil
	}
	millis, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil {
		t, ok := parseTime(string(raw))
		if !ok {
			return t, fmt.Errorf(`"timestamp" is a time with its zone, such as "2026-01-31T09:00:00Z", or milliseconds since 1970, from 1678 to 2262, not %.60s`, raw)
		}
		millis = t.UnixMilli()
	}
	if millis < -maxMillis || millis > maxMillis {
		return time.Time{}, fmt.Errorf(`"timestamp" %.60s is not between the years 1678 and 2262; a number counts milliseconds`, raw)
	}
	return time.UnixMilli(millis), nil
}

// parseTime also takes a space for the T, and a zone without its colon or its minutes, as databases write them.
func parseTime(quoted string) (time.Time, bool) {
	text := strings.Replace(strings.ToUpper(strings.Trim(quoted, `"`)), " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func parseHeaders(raw json.RawMessage) (headers []kgo.RecordHeader, _ error) {
	var items []json.RawMessage
	if !isNull(raw) && json.Unmarshal(raw, &items) != nil {
		return nil, errors.New(`"headers" is a list, such as [{"key":"source","value":"till"}]`)
	}
	for i, item := range items {
		h, err := parseHeader(item)
		if err != nil {
			return nil, fmt.Errorf("header %d: %w", i+1, err)
		}
		headers = append(headers, h)
	}
	return headers, nil
}

func parseHeader(text []byte) (kgo.RecordHeader, error) {
	o, err := parseObject(text, headerFields)
	if err != nil {
		return kgo.RecordHeader{}, err
	}
	key, value, err := o.pair()
	if err == nil && key == nil {
		err = errors.New(`"key" is missing`)
	}
	return kgo.RecordHeader{Key: string(key), Value: value}, err
}
