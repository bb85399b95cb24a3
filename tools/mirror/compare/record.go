package compare

import (
	"bytes"
	"fmt"
	"slices"

	"millrace/engine/batch"
)

// afterEpoch is where a batch's bytes begin to be the same on both sides.
const afterEpoch = 16

func identical(a, b batch.Batch) bool {
	return a.BaseOffset() == b.BaseOffset() && bytes.Equal(a[afterEpoch:], b[afterEpoch:])
}

// An entry is a record with the batch that it is in.
type entry struct {
	batch.Record
	in batch.Batch
}

// role is the entry's part in a transaction.
func (e entry) role() string {
	switch marker, ok := e.in.Marker(); {
	case ok && marker.Commit:
		return fmt.Sprintf("the commit of producer %d", marker.ProducerID)
	case ok:
		return fmt.Sprintf("the abort of producer %d", marker.ProducerID)
	case e.in.Control():
		return "a control record"
	case e.in.Transactional():
		return fmt.Sprintf("a record in a transaction of producer %d", e.in.ProducerID())
	default:
		return "a record"
	}
}

// contrast says how two entries at one offset differ, if they do. It quotes no user's data.
func contrast(source, target entry) string {
	if source.in.Transactional() || target.in.Transactional() {
		if s, t := source.role(), target.role(); s != t {
			return fmt.Sprintf("the source has %s, and the target %s", s, t)
		}
	}
	switch {
	case source.in.Control():
		return "" // Only its outcome reaches a reader.
	case !sameBytes(source.Key, target.Key):
		return "the keys differ"
	case !sameBytes(source.Value, target.Value):
		return "the values differ"
	case !slices.EqualFunc(source.Headers, target.Headers, sameHeader):
		return "the headers differ"
	case source.Timestamp != target.Timestamp:
		return fmt.Sprintf("the timestamp is %d at the source, and %d at the target", source.Timestamp, target.Timestamp)
	default:
		return ""
	}
}

// sameBytes tells null from empty.
func sameBytes(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func sameHeader(a, b batch.Header) bool { return a.Key == b.Key && sameBytes(a.Value, b.Value) }
