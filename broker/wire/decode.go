package wire

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
)

// Decode decodes any request through kmsg. That allocates each array on its
// count's word, so the body is first walked without allocating: every length
// must be true, and array elements and tagged fields at most maxElements in all.
func Decode(h Header, body []byte, maxElements int) (kmsg.Request, error) {
	if h.Key == mirrorwire.RewindKey {
		req := new(mirrorwire.RewindRequest)
		return req, req.Decode(body, maxElements)
	}
	if !known(h.Key) {
		return nil, ErrUnknownKey
	}
	versions := layouts[h.Key]()
	if h.Version < 0 || int(h.Version) >= len(versions) {
		return nil, ErrVersion
	}
	r := reader{rest: body, flexible: flexible(h.Key, h.Version), elements: maxElements}
	if r.skip(&versions[h.Version]); r.err != nil {
		return nil, r.err
	}
	req := h.Key.Request()
	req.SetVersion(h.Version)
	if err := req.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return req, nil
}

// skip passes over one value.
func (r *reader) skip(l *layout) {
	switch l.kind {
	case fixedKind:
		r.take(l.size)
	case stringKind:
		r.nullableString()
	case bytesKind:
		r.nullableBytes()
	case arrayKind:
		for n := r.spend(max(r.length(), 0)); n > 0 && r.err == nil; n-- {
			r.skip(&l.parts[0])
		}
	case nullableKind:
		if r.int8() != -1 {
			r.skip(&l.parts[0])
		}
	case structKind:
		for i := range l.parts {
			r.skip(&l.parts[i])
		}
		r.skipTags()
	}
}
