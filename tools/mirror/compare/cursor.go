package compare

import (
	"context"
	"fmt"
	"math"

	"millrace/engine/batch"
)

// maxInflated bounds one batch's records, far above what a broker accepts by default.
const maxInflated = 1 << 30

// beyond is the offset of what does not exist, so that it sorts last.
const beyond = batch.Offset(math.MaxInt64)

// A Log is one side's copy of a partition, with its aborted and open transactions.
type Log interface {
	// Read returns intact batches, from the one that holds the offset or is next after it.
	// An offset that has expired reads from the log's start.
	Read(ctx context.Context, from batch.Offset) (Page, error)
}

// A Page is a run of batches, and the log's bounds when they were read. It is empty only at the end.
type Page struct {
	Batches    []batch.Batch
	Start, End batch.Offset
}

// A cursor walks the batches that hold records, and keeps one page in memory.
type cursor struct {
	log     Log
	next    batch.Offset // The first offset that no page has covered.
	end     batch.Offset // Not included. It falls to the log's end, if that comes first.
	start   batch.Offset // The log's, as last heard.
	page    []batch.Batch
	checker batch.Checker
}

// peek returns the current batch, or nil after the last.
func (c *cursor) peek(ctx context.Context) (batch.Batch, error) {
	for {
		for len(c.page) > 0 && c.page[0].Count() == 0 {
			c.pop()
		}
		if len(c.page) > 0 && c.page[0].BaseOffset() < c.end {
			return c.page[0], nil
		}
		if c.next >= c.end {
			return nil, nil
		}
		page, err := c.log.Read(ctx, c.next)
		if err != nil {
			return nil, err
		}
		c.page, c.start, c.end = page.Batches, page.Start, min(c.end, page.End)
		if c.next = c.end; len(c.page) > 0 {
			c.next = c.page[len(c.page)-1].NextOffset()
		}
	}
}

func (c *cursor) pop() { c.page = c.page[1:] }

// records returns a batch's records, which last until the next call.
func (c *cursor) records(b batch.Batch) ([]batch.Record, error) {
	var records []batch.Record
	for r, err := range c.checker.Records(b, maxInflated) {
		if err != nil {
			return nil, fmt.Errorf("cannot decode the batch at offset %d: %w", b.BaseOffset(), err)
		}
		records = append(records, r)
	}
	return records, nil
}

// Each visits the batches that hold records, from one offset up to another, which is not included.
func Each(ctx context.Context, log Log, from, end batch.Offset, visit func(batch.Batch) error) error {
	for c := (cursor{log: log, next: from, end: end}); ; c.pop() {
		b, err := c.peek(ctx)
		if b == nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
}
