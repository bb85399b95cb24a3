package mirrorwire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
)

type message interface {
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}

var topic = [16]byte{15: 7}

const topicHex = "00000000000000000000000000000007"

// The bytes are those that docs/mirror-protocol.md describes.
var samples = []struct {
	message
	hex string
}{
	{
		&AppendRequest{TimeoutMillis: 1, Partitions: []AppendPartition{{topic, 2, 3, true, []byte{0xab}}}},
		"00000001 00000001" + topicHex + "00000002 0000000000000003 01 00000001 ab",
	},
	{
		&AppendResponse{ThrottleMillis: 1, Partitions: []AppendResult{{topic, 2, 3, "a", 4, 5, 6}}},
		"00000001 00000001" + topicHex + "00000002 0003 0001 61 0000000000000004 0000000000000005 00000006",
	},
	{
		&RewindRequest{TimeoutMillis: 1, Partitions: []RewindPartition{{topic, 2, 3, 4}}},
		"00000001 00000001" + topicHex + "00000002 00000003 0000000000000004",
	},
	{
		&RewindResponse{ThrottleMillis: 1, Partitions: []RewindResult{{topic, 2, 3, "a"}}},
		"00000001 00000001" + topicHex + "00000002 0003 0001 61",
	},
}

func emptyLike(m message) message { return reflect.New(reflect.TypeOf(m).Elem()).Interface().(message) }

func TestMessagesHaveTheDocumentedBytesAndNoOthers(t *testing.T) {
	for _, s := range samples {
		body, got := s.AppendTo(nil), emptyLike(s.message)
		if want := strings.ReplaceAll(s.hex, " ", ""); hex.EncodeToString(body) != want {
			t.Errorf("%T is %x, want %s", got, body, want)
		}
		if err := got.ReadFrom(body); err != nil || !reflect.DeepEqual(got, s.message) {
			t.Errorf("decoded %+v, %v; want %+v", got, err, s.message)
		}
		for n := range body {
			if got.ReadFrom(body[:n]) == nil {
				t.Errorf("%T is accepted with %d of %d bytes", got, n, len(body))
			}
		}
		if got.ReadFrom(append(body, 0)) == nil {
			t.Errorf("%T is accepted with a byte too many", got)
		}
	}
}

func TestPartitionsAreLimited(t *testing.T) {
	body := (&AppendRequest{Partitions: make([]AppendPartition, 3)}).AppendTo(nil)
	if err := new(AppendRequest).Decode(body, 2); !errors.Is(err, ErrTooManyPartitions) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		f.Add(s.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, s := range samples {
			first, second := emptyLike(s.message), emptyLike(s.message)
			if first.ReadFrom(body) != nil {
				continue
			}
			again := first.AppendTo(nil)
			if err := second.ReadFrom(again); err != nil || len(again) != len(body) || !bytes.Equal(second.AppendTo(nil), again) {
				t.Fatalf("%T of %x is encoded as %x, which gives %v", first, body, again, err)
			}
		}
	})
}
