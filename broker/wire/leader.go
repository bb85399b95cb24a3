package wire

// A Leader tells a client that came to the wrong broker which to ask (KIP-951).
type Leader struct {
	Known     bool
	ID, Epoch int32
}

// An Endpoint is the address of a broker that a Leader in the same response names.
type Endpoint struct {
	ID, Port   int32
	Host, Rack string // No rack is an empty one.
}

// The versions from which a response may have leaders and their endpoints. The caller
// leaves them out of older ones.
const (
	ProduceLeadersSince = 10
	FetchLeadersSince   = 16
)

// leaderSize is that of a Leader as a tagged field's value, its own empty tags included.
const leaderSize = 4 + 4 + 1

func (l Leader) write(w *writer, tag byte) {
	w.buf = append(w.buf, tag, leaderSize)
	w.int32(l.ID)
	w.int32(l.Epoch)
	w.noTags()
}

// endpointsSize is the most that writeEndpoints adds beyond an empty list of tags.
func endpointsSize(endpoints []Endpoint) int {
	size := 1 + 2*maxLengthSize
	for _, e := range endpoints {
		size += 4 + 4 + 2*maxLengthSize + len(e.Host) + len(e.Rack) + 1
	}
	return size
}

// writeEndpoints ends a response with its only tagged field, if there is anything to put in it.
func (w *writer) writeEndpoints(endpoints []Endpoint) {
	if len(endpoints) == 0 {
		w.noTags()
		return
	}
	const count, tag = 1, 0
	w.buf = append(w.buf, count, tag)
	// The value's size goes before it. It is written once to learn that, and then over again.
	at := len(w.buf)
	w.endpoints(endpoints)
	size := len(w.buf) - at
	w.buf = w.buf[:at]
	w.uvarint(size)
	w.endpoints(endpoints)
}

func (w *writer) endpoints(endpoints []Endpoint) {
	w.length(len(endpoints))
	for _, e := range endpoints {
		w.int32(e.ID)
		w.stringLength(len(e.Host))
		w.buf = append(w.buf, e.Host...)
		w.int32(e.Port)
		w.message(e.Rack)
		w.noTags()
	}
}
