package member

import (
	"fmt"
	"strconv"
	"strings"
)

// maxNoteBytes is half of Kafka's default offset.metadata.max.bytes.
const maxNoteBytes = 2048

// note is the metadata of a job's committed offsets: how far each changelog went, as "counts=1042 totals=77".
// By it the next owner tells a changelog that was lost from one that was never written.
func (j *job) note() string {
	var words []string
	size := 0
	for _, s := range j.stores {
		word := fmt.Sprintf("%s=%d", s.name, s.end)
		if size += len(word) + 1; size <= maxNoteBytes {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// notedEnd returns how far a store's changelog must go, or zero.
func notedEnd(offsets []offset, store string) (end int64) {
	for _, o := range offsets {
		for word := range strings.FieldsSeq(o.note) {
			if number, ok := strings.CutPrefix(word, store+"="); ok {
				n, _ := strconv.ParseInt(number, 10, 64)
				end = max(end, n)
			}
		}
	}
	return end
}
