package wire

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

type sample struct {
	Flag   bool
	Small  int8
	Large  uint64
	Text   string
	ID     [3]byte
	Maybe  *string
	Nested [][]int32
	Values map[string]string
}

func TestValuesSurvive(t *testing.T) {
	survives := func(t rapid.TB, want sample) {
		data := Encode(want)
		if got, err := Decode[sample](data); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v (%v), want %#v", got, err, want)
		}
		for _, bad := range [][]byte{data[:len(data)-1], append(data, 0)} {
			if _, err := Decode[sample](bad); err == nil {
				t.Fatalf("%x passed for %x", bad, data)
			}
		}
	}
	survives(t, sample{Text: "\xff", Maybe: new(""), Nested: [][]int32{nil, {}}, Values: map[string]string{}})
	rapid.Check(t, func(t *rapid.T) { survives(t, rapid.Make[sample]().Draw(t, "value")) })
}

// These bytes are on disks, and between binaries of different versions.
func TestLayoutIsFixed(t *testing.T) {
	got := Encode(sample{true, -2, 300, "hi", [3]byte{1, 2, 3}, nil, [][]int32{{1}}, map[string]string{"b": "", "a": "x"}})
	if want := "\x01\x03\xac\x02\x02hi\x01\x02\x03\x00\x02\x02\x02\x03\x01a\x01x\x01b\x00"; string(got) != want {
		t.Errorf("got %q", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(sample{Text: "hi", Maybe: new("x"), Nested: [][]int32{{1}}, Values: map[string]string{"a": "b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode[sample](data)
		if err != nil {
			return
		}
		if second, err := Decode[sample](Encode(first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%#v became %#v: %v", first, second, err)
		}
	})
}
