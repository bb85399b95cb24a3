package console

import (
	"bytes"

	"millrace/engine/batch"
)

const (
	// previewBytes of a key and of a value go in a list, and detailBytes in the answer about one record.
	previewBytes = 400
	detailBytes  = 256 << 10
	maxHeaders   = 100
	headerBytes  = 2 << 10
)

type record struct {
	Partition   int32    `json:"partition"`
	Offset      exact    `json:"offset"`
	Timestamp   exact    `json:"timestamp"`
	Key         *blob    `json:"key"`
	Value       *blob    `json:"value"`
	HeaderCount int      `json:"headerCount"`
	Headers     []header `json:"headers,omitempty"`
}

type header struct {
	Key   *blob `json:"key"`
	Value *blob `json:"value"`
}

// A blob is the start of some bytes. A nil one is null, which is not the same as empty.
type blob struct {
	Size  int    `json:"size"`
	Start []byte `json:"start"`
}

func newBlob(b []byte, show int) *blob {
	if b == nil {
		return nil
	}
	return &blob{len(b), bytes.Clone(b[:min(len(b), show)])}
}

func newRecord(partition int32, r batch.Record, show int) record {
	out := record{partition, exact(r.Offset), exact(r.Timestamp), newBlob(r.Key, show), newBlob(r.Value, show), len(r.Headers), nil}
	if show > previewBytes {
		for _, h := range r.Headers[:min(len(r.Headers), maxHeaders)] {
			out.Headers = append(out.Headers, header{newBlob([]byte(h.Key), headerBytes), newBlob(h.Value, headerBytes)})
		}
	}
	return out
}

// A search looks for text in keys, values and headers. It ignores the case of ASCII letters.
type search struct {
	text    []byte
	scratch []byte
}

// newSearch returns nil, which matches everything, for no text.
func newSearch(text string) *search {
	if text == "" {
		return nil
	}
	return &search{text: appendFolded(nil, text)}
}

func (s *search) matches(r batch.Record) bool {
	if s == nil || holds(s, r.Key) || holds(s, r.Value) {
		return true
	}
	for _, h := range r.Headers {
		if holds(s, h.Key) || holds(s, h.Value) {
			return true
		}
	}
	return false
}

func holds[T string | []byte](s *search, field T) bool {
	s.scratch = appendFolded(s.scratch[:0], field)
	return bytes.Contains(s.scratch, s.text)
}

func appendFolded[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, text...)
	for i, c := range dst {
		if c-'A' <= 'Z'-'A' {
			dst[i] = c + 'a' - 'A'
		}
	}
	return dst
}
