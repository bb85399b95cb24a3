package batch

import (
	"errors"
	"iter"
)

var errFraming = errors.New("a record's lengths do not add up")

// A Record is one decoded record. A nil Key or Value is null.
type Record struct {
	Offset     Offset // A Builder ignores it.
	Timestamp  int64
	Key, Value []byte
	Headers    []Header
}

// A Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// Records yields an intact batch's records, or an error that ends them. Their
// bytes belong to b or to c, and last until c is next used.
func (c *Checker) Records(b Batch, maxInflated int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := c.visit(b, maxInflated, func(at cursor) bool { return yield(at.record(b), nil) })
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// FindTime finds an intact batch's first record whose offset is at least from
// and whose timestamp is at least ts.
func (c *Checker) FindTime(b Batch, ts int64, from Offset, maxInflated int) (offset Offset, timestamp int64, found bool, err error) {
	if b.MaxTimestamp() < ts || b.NextOffset() <= from {
		return 0, 0, false, nil
	}
	err = c.visit(b, maxInflated, func(at cursor) bool {
		if at.offset(b) >= from && at.timestamp(b) >= ts {
			offset, timestamp, found = at.offset(b), at.timestamp(b), true
		}
		return !found
	})
	return offset, timestamp, found, err
}

// visit calls each for b's records in turn, until it returns false.
func (c *Checker) visit(b Batch, maxInflated int, each func(cursor) bool) error {
	data, err := c.codecs.inflate(b.Codec(), b[HeaderSize:], maxInflated)
	if err != nil {
		return err
	}
	at := cursor{data: data}
	for range b.Count() {
		if !at.next() {
			return errFraming
		}
		if !each(at) {
			break
		}
	}
	return nil
}
