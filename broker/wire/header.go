package wire

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
)

// maxHeaderTags bounds the work of skipping a header's tags. Kafka defines none.
const maxHeaderTags = 64

// A Header starts every request.
type Header struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
	ClientID      []byte // aliases the frame; nil if null
}

// firstFlexible is, by key, the first version with tagged fields, or -1 for an unknown key.
var firstFlexible = func() (first [kmsg.MaxKey + 1]int16) {
	for key := range first {
		first[key] = firstFlexibleVersion(kmsg.Key(key).Request())
	}
	return first
}()

func firstFlexibleVersion(req kmsg.Request) int16 {
	if req == nil {
		return -1
	}
	for v := range req.MaxVersion() + 1 {
		if req.SetVersion(v); req.IsFlexible() {
			return v
		}
	}
	return math.MaxInt16
}

func known(key kmsg.Key) bool { return key >= 0 && key <= kmsg.MaxKey && firstFlexible[key] >= 0 }

// private reports whether key is one of Millrace's own.
func private(key kmsg.Key) bool { return key == mirrorwire.AppendKey || key == mirrorwire.RewindKey }

func flexible(key kmsg.Key, version int16) bool {
	return !private(key) && version >= firstFlexible[key]
}

// ParseHeader splits a frame, without its size prefix, into header and body. It
// does not judge the version, so that an ApiVersions that is too new can be answered.
func ParseHeader(frame []byte) (h Header, body []byte, err error) {
	r := reader{rest: frame, elements: maxHeaderTags}
	h = Header{Key: kmsg.Key(r.int16()), Version: r.int16(), CorrelationID: r.int32()}
	if !known(h.Key) && !private(h.Key) {
		return h, nil, fmt.Errorf("%w %d", ErrUnknownKey, int16(h.Key))
	}
	h.ClientID = r.nullableString() // never in the flexible form
	r.flexible = flexible(h.Key, h.Version)
	r.skipTags()
	return h, r.rest, r.err
}

// PeekClientID reads the client id from as much of a header as has arrived after its key and version.
func PeekClientID(rest []byte) (id []byte, ok bool) {
	r := reader{rest: rest}
	r.int32()
	id = r.nullableString()
	return id, r.err == nil
}

// AppendResponse appends the whole frame that answers h, at resp's own version.
func AppendResponse(dst []byte, h Header, resp kmsg.Response) []byte {
	// A client reads ApiVersions' header before it knows what the broker speaks.
	w := beginResponse(dst, h, resp.IsFlexible() && h.Key != kmsg.ApiVersions)
	w.buf = resp.AppendTo(w.buf)
	return w.finish(0)
}
