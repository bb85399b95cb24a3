package wire

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestParseHeaderOfEveryRequest(t *testing.T) {
	forEveryRequest(1, func(want Header, req kmsg.Request) {
		if want.Key == kmsg.ControlledShutdown && want.Version == 0 {
			return // Kafka 4 dropped it, and with it the header that has no client id.
		}
		h, body, err := ParseHeader(frame(want, req))
		if err != nil || h.Key != want.Key || h.Version != want.Version || h.CorrelationID != want.CorrelationID ||
			string(h.ClientID) != "client" || !bytes.Equal(body, req.AppendTo(nil)) {
			t.Errorf("got %+v, %v; want %+v", h, err, want)
		}
	})
}

func TestUnusualHeaders(t *testing.T) {
	for name, tc := range map[string]struct {
		frame string
		want  error
	}{
		"null client id":    {"\x00\x03\x00\x01corr\xff\xffbody", nil},
		"tags":              {"\x00\x03\x00\x09corr\x00\x00\x02\x01\x02ab\x05\x00body", nil},
		"newer ApiVersions": {"\x00\x12\x00\x63corr\x00\x00\x00body", nil},
		"empty":             {"", ErrMalformed},
		"lying client id":   {"\x00\x03\x00\x01corr\x00\x09body", ErrMalformed},
		"lying tag count":   {"\x00\x03\x00\x09corr\x00\x00\xff\xff\xff\xff\x07", ErrMalformed},
		"HTTP":              {"/ HTTP/1.1\r\n", ErrUnknownKey},
		"negative key":      {"\xff\xff\x00\x00corr\x00\x00", ErrUnknownKey},
	} {
		if _, body, err := ParseHeader([]byte(tc.frame)); !errors.Is(err, tc.want) || err == nil && string(body) != "body" {
			t.Errorf("%s: got %q, %v; want %v", name, body, err, tc.want)
		}
	}
}

func TestClientIDIsPeekedOnlyOnceItIsWhole(t *testing.T) {
	const rest = "corr\x00\x06clientbody"
	for n := range len(rest) + 1 {
		id, ok := PeekClientID([]byte(rest[:n]))
		if ok != (n >= len(rest)-len("body")) || ok && string(id) != "client" {
			t.Errorf("%d bytes: got %q, %v", n, id, ok)
		}
	}
}

func TestResponseHeaders(t *testing.T) {
	for _, tc := range []struct {
		resp kmsg.Response
		want string
	}{
		{&kmsg.HeartbeatResponse{Version: 0, ErrorCode: 9}, "old\x00\x00\x00\x06\x00\x00\x00\x07\x00\x09"},
		{&kmsg.HeartbeatResponse{Version: 4, ErrorCode: 9}, "old\x00\x00\x00\x0c\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x09\x00"},
		{&kmsg.ApiVersionsResponse{Version: 0, ErrorCode: 35}, "old\x00\x00\x00\x0a\x00\x00\x00\x07\x00\x23\x00\x00\x00\x00"},
		{&kmsg.ApiVersionsResponse{Version: 3, ErrorCode: 9, FinalizedFeaturesEpoch: -1}, "old\x00\x00\x00\x0c\x00\x00\x00\x07\x00\x09\x01\x00\x00\x00\x00\x00"},
	} {
		h := Header{Key: kmsg.Key(tc.resp.Key()), Version: 99, CorrelationID: 7}
		if got := AppendResponse([]byte("old"), h, tc.resp); string(got) != tc.want {
			t.Errorf("%s %d: got %q, want %q", h.Key.Name(), tc.resp.GetVersion(), got, tc.want)
		}
	}
}
