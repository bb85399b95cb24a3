package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzRequest checks that no frame takes more memory than its size and its
// elements allow, and that our Produce and Fetch codecs agree with kmsg.
func FuzzRequest(f *testing.F) {
	const maxElements, bytesPerElement = 64, 1 << 10
	forEveryRequest(1, func(h Header, req kmsg.Request) {
		f.Add(frame(h, req))
		layouts[h.Key]()
	})
	f.Fuzz(func(t *testing.T, data []byte) {
		h, body, err := ParseHeader(data)
		if err != nil {
			return
		}
		var (
			req                  kmsg.Request
			produce              Produce
			fetch                Fetch
			produceErr, fetchErr error
		)
		decode := func() {
			produce, fetch = Produce{}, Fetch{}
			req, err = Decode(h, body, maxElements)
			produceErr = produce.Decode(h.Version, body, maxElements)
			fetchErr = fetch.Decode(h.Version, body, maxElements)
		}
		// The count includes the fuzzer's own goroutines, so take the lesser of two.
		if bound := 4*len(body) + maxElements*bytesPerElement; min(allocated(decode), allocated(decode)) > bound {
			t.Fatalf("%s %d took more than %d bytes", h.Key.Name(), h.Version, bound)
		}
		switch {
		case h.Key == kmsg.Produce && produceErr == nil:
			wantProduce(t, &produce, h.Version, body)
			if n := len(produce.AppendResponse(nil, h)); n > produce.ResponseSize(h) {
				t.Fatalf("the answer's %d bytes are above its bound", n)
			}
		case h.Key == kmsg.Fetch && fetchErr == nil && err == nil: // kmsg also judges tags that we skip
			wantFetch(t, &fetch, req.(*kmsg.FetchRequest))
		}
	})
}
