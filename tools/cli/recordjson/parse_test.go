package recordjson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestParseUndoesFrom(t *testing.T) {
	text := rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })
	present := rapid.OneOf(text, rapid.SliceOfN(rapid.Byte(), 1, 20))
	field := rapid.OneOf(rapid.Just([]byte(nil)), present)
	rapid.Check(t, func(t *rapid.T) {
		want := &kgo.Record{
			Key: field.Draw(t, "key"), Value: field.Draw(t, "value"), Partition: rapid.Int32Min(0).Draw(t, "partition"),
			Timestamp: time.UnixMilli(rapid.Int64Range(-maxMillis, maxMillis).Draw(t, "timestamp")),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, kgo.RecordHeader{Key: string(present.Draw(t, "name")), Value: field.Draw(t, "header")})
		}
		line, err := json.Marshal(From(want))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Parse(line); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v; want %+v", line, got, err, want)
		}
	})
}

func TestLinesWrittenByHandAreRead(t *testing.T) {
	for line, want := range map[string]kgo.Record{
		` { "value" : "\ud83d\uDE00\\ud800" } `:                       {Value: []byte(`😀\ud800`)},
		`{"key":7,"value":[1.0, "x"],"headers":null}`:                 {Key: []byte("7"), Value: []byte(`[1.0, "x"]`)},
		`{"value":null,"timestamp":"1970-01-01 02:00:03+0200"}`:       {Timestamp: time.UnixMilli(3000)},
		`{"value_base64":"","timestamp":1500}`:                        {Value: []byte{}, Timestamp: time.UnixMilli(1500)},
		`{"value":null,"timestamp":"1970-01-01T01:00:01.0019+01:00"}`: {Timestamp: time.UnixMilli(1001)},
	} {
		want.Partition = AnyPartition
		if got, err := Parse([]byte(line)); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}

func TestABadLineGetsItsCause(t *testing.T) {
	for line, want := range map[string]string{
		`paid`:                              "expected one object",
		`[{"value":1}]`:                     "expected one object",
		`{`:                                 "bad JSON at byte 1",
		`{"value":"a",}`:                    "bad JSON at byte 14",
		`{"value":"a"}{"value":"b"}`:        "bad JSON at byte 14",
		`{"value":"cut`:                     "unexpected end",
		`{"id":1,"value":2}`:                `the field "id" is not`,
		`{"value":1,"value":2}`:             "given twice",
		`{"key":"k"}`:                       `"value" is missing`,
		`{"value":"a","value_base64":"YQ"}`: "it has both",
		`{"value_base64":"!"}`:              "illegal base64",
		`{"value_base64":[1]}`:              "not a string",
		`{"value":"\ud83d."}`:               `\ud83d is half of a character`,
		"{\"value\":\"caf\xe9\"}":           "not UTF-8",
		"{\x00}\x00":                        "UTF-16",
		`{"value":1,"partition":-1}`:        "whole number from 0",
		`{"value":1,"headers":{"a":"b"}}`:   "is a list",

		`{"value":1,"timestamp":"2026-01-31 09:00"}`:               "with its zone",
		`{"value":1,"timestamp":1769850000000000}`:                 "counts milliseconds",
		`{"value":1,"headers":[{"key":"","value":1},{"value":1}]}`: `header 2: "key" is missing`,
	} {
		if _, err := Parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
