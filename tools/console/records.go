package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

const (
	// maxBrowsed partitions keep a cursor within the limit on a request's headers.
	maxBrowsed = 256
	// maxWaiting bounds the records that a scan holds.
	maxWaiting = 2000
)

type recordsPage struct {
	Records []record `json:"records"`
	// Rest, as the next request's "cursor", goes on from here.
	Rest cursor `json:"rest"`
	// Ends, as a request's "after", gets only records that have come since.
	Ends cursor `json:"ends"`
	// Covered and Remaining count offsets.
	Covered   int64    `json:"covered"`
	Remaining int64    `json:"remaining"`
	Notes     []string `json:"notes,omitempty"`
}

// A cursor has an offset for each browsed partition, or nowhere.
type cursor []int64

const nowhere = -1

// MarshalText implements encoding.TextMarshaler.
func (c cursor) MarshalText() ([]byte, error) {
	words := make([]string, len(c))
	for i, offset := range c {
		words[i] = strconv.FormatInt(offset, 36)
	}
	return []byte(strings.Join(words, ".")), nil
}

func parseCursor(text string) (c cursor, _ error) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '.' }) {
		offset, err := strconv.ParseInt(word, 36, 64)
		if err != nil || offset < nowhere {
			return nil, refuse(http.StatusBadRequest, "%.40q is not a cursor that the console gave out", text)
		}
		c = append(c, offset)
	}
	return c, nil
}

// at is the i'th offset, or otherwise if the cursor has none.
func (c cursor) at(i int, otherwise int64) int64 {
	if i < len(c) && c[i] != nowhere {
		return c[i]
	}
	return otherwise
}

// A browse is what a request for records asks for.
type browse struct {
	partitions    []*partition
	unbrowsed     int // Partitions past maxBrowsed.
	from          string
	number        int64 // The offset or the time.
	cursor, after cursor
}

func (v *viewer) parseBrowse(q url.Values) (*browse, error) {
	partitions, err := v.readable(q)
	if err != nil {
		return nil, err
	}
	b := &browse{partitions: partitions[:min(len(partitions), maxBrowsed)], from: cmp.Or(q.Get("from"), "newest")}
	b.unbrowsed = len(partitions) - len(b.partitions)
	var badCursor, badAfter error
	b.cursor, badCursor = parseCursor(q.Get("cursor"))
	b.after, badAfter = parseCursor(q.Get("after"))
	switch b.from {
	case "newest", "oldest":
	case "offset", "time":
		b.number, err = whole(q, b.from)
	default:
		err = refuse(http.StatusBadRequest, "records are read from newest, oldest, offset or time, not from %.40q", b.from)
	}
	return b, cmp.Or(err, badCursor, badAfter)
}

// readable returns the partition that the query names, or all of its topic's.
func (v *viewer) readable(q url.Values) ([]*partition, error) {
	l, err := v.layout.get()
	if err != nil {
		return nil, err
	}
	t, err := l.topic(q.Get("topic"))
	switch {
	case err != nil:
		return nil, err
	case !v.visitor.May(kmsg.ACLOperationRead, access.Topic(t.name)):
		return nil, forbidden("Read", "this topic")
	case !q.Has("partition"):
		return t.partitions, nil
	}
	n, err := whole(q, "partition")
	if err != nil {
		return nil, err
	}
	if n >= int64(len(t.partitions)) {
		return nil, refuse(http.StatusNotFound, "this topic has no partition %d: its last is %d", n, len(t.partitions)-1)
	}
	return t.partitions[n : n+1], nil
}

// plan makes a scan with a source for each partition, and says where they end.
func (b *browse) plan(v *viewer, search *search) (*scan, cursor) {
	s := &scan{viewer: v, backward: b.from == "newest", isolation: readCommitted, search: search, show: previewBytes}
	s.keep = min(pageRows, maxWaiting/len(b.partitions))
	starts := v.listOffsets(b.partitions, logStart, readCommitted)
	ends := v.listOffsets(b.partitions, logEnd, readCommitted)
	var times listing
	if b.from == "time" {
		times = v.listOffsets(b.partitions, b.number, readCommitted)
	}
	reached := make(cursor, len(b.partitions))
	for i, p := range b.partitions {
		start, end, err := between(starts, ends, p.place())
		found := times[p.place()]
		low, high := b.bounds(i, end, found.offset)
		reached[i] = end
		src := s.add(p, max(start, low), high)
		if src.err = cmp.Or(err, found.err); src.err != nil {
			src.low, src.high, reached[i] = nowhere, nowhere, b.after.at(i, nowhere)
		}
	}
	return s, reached
}

// bounds is the range to read of the i'th partition, which may reach below its start.
// atTime is where the query's time lies in it, or negative if that is past the end.
func (b *browse) bounds(i int, end, atTime int64) (low, high int64) {
	switch b.from {
	case "newest":
		return b.after.at(i, 0), min(end, b.cursor.at(i, end))
	case "offset":
		low = b.number
	case "time":
		if low = atTime; low < 0 {
			low = end
		}
	}
	return b.cursor.at(i, low), end
}

func (c *Console) records(ctx context.Context, v *viewer, q url.Values) (*recordsPage, error) {
	b, err := v.parseBrowse(q)
	if err != nil {
		return nil, err
	}
	s, ends := b.plan(v, newSearch(q.Get("search")))
	page := &recordsPage{Ends: ends, Covered: s.remaining()}
	if err := c.inTurn(ctx, func() { page.Records = s.take(ctx, pageRows) }); err != nil {
		return nil, err
	}
	page.Remaining = s.remaining()
	page.Covered -= page.Remaining
	if b.unbrowsed > 0 {
		s.note("These are from the first %d partitions. Choose a partition to read one of the other %d.", maxBrowsed, b.unbrowsed)
	}
	for i, src := range s.sources {
		at, high := s.rest(src)
		if s.backward {
			at = high
		}
		if at == nowhere {
			at = b.cursor.at(i, nowhere)
		}
		if page.Rest = append(page.Rest, at); src.err != nil {
			s.note("Partition %d could not be read: %s.", src.Partition, briefly(src.err))
		}
	}
	page.Notes = s.notes
	return page, nil
}

func (s *scan) remaining() (offsets int64) {
	for _, src := range s.sources {
		low, high := s.rest(src)
		offsets += high - low
	}
	return offsets
}

// record answers with all that the console shows of one record.
func (c *Console) record(ctx context.Context, v *viewer, q url.Values) (*record, error) {
	partitions, err := v.readable(q)
	_, badPartition := whole(q, "partition")
	offset, badOffset := whole(q, "offset")
	if err := cmp.Or(err, badPartition, badOffset); err != nil {
		return nil, err
	}
	s, _ := (&browse{partitions: partitions, from: "offset", number: offset}).plan(v, nil)
	src := s.sources[0]
	if s.keep, s.show = 1, detailBytes; src.low == offset && !src.exhausted() {
		src.high = offset + 1
		err = c.inTurn(ctx, func() { s.fill(ctx) })
	}
	switch err = cmp.Or(err, src.err); {
	case err != nil:
		return nil, err
	case len(src.found) > 0:
		return &src.found[0], nil
	case len(s.notes) > 0:
		return nil, refuse(http.StatusUnprocessableEntity, "%s", s.notes[0])
	default:
		return nil, refuse(http.StatusNotFound, "partition %d has no committed record at offset %d", src.Partition, offset)
	}
}
