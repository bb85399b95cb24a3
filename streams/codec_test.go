package streams_test

import (
	"math"
	"math/big"
	"reflect"
	"testing"

	"millrace/streams"
)

func wantEncoding[T any](t *testing.T, c streams.Codec[T], v T, want string) {
	t.Helper()
	data, err := c.Append([]byte("before"), v)
	if err != nil || string(data) != "before"+want {
		t.Fatalf("%v encodes to %q, %v; want %q", v, data, err, want)
	}
	got, err := c.Decode(data[len("before"):])
	clear(data)
	if err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("%q decodes to %v, %v; want %v", want, got, err, v)
	}
}

func wantUndecodable[T any](t *testing.T, c streams.Codec[T], inputs ...[]byte) {
	t.Helper()
	for _, data := range inputs {
		if v, err := c.Decode(data); err == nil {
			t.Errorf("%q decodes to %v", data, v)
		}
	}
}

func TestCodecsAppendAndDecodeCopies(t *testing.T) {
	wantEncoding(t, streams.String(), "é\xff", "é\xff")
	wantEncoding(t, streams.Bytes(), []byte{0, 1}, "\x00\x01")
	wantEncoding(t, streams.Int32(), -2, "\xff\xff\xff\xfe")
	wantEncoding(t, streams.Int64(), math.MinInt64+1, "\x80\x00\x00\x00\x00\x00\x00\x01")
	wantEncoding(t, streams.JSON[map[string]int](), map[string]int{"b": 1, "a": 2}, `{"a":2,"b":1}`)
	wantEncoding(t, streams.JSON[*int](), nil, "null")
	wantEncoding(t, streams.JSON[big.Int](), *big.NewInt(42), "42") // Its methods are on the pointer.
}

func TestCodecsRefuseWhatIsNotTheirs(t *testing.T) {
	wantUndecodable(t, streams.Int32(), nil, make([]byte, 3), make([]byte, 8))
	wantUndecodable(t, streams.Int64(), nil, make([]byte, 4), make([]byte, 9))
	wantUndecodable(t, streams.JSON[int](), nil, []byte{}, []byte(`"1"`), []byte("1 2"))
	if data, err := streams.JSON[float64]().Append(nil, math.NaN()); err == nil {
		t.Errorf("NaN encodes to %q", data)
	}
}
