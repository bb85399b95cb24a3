package compare

import (
	"context"
	"hash/maphash"

	"millrace/engine/batch"
)

// A digest stands for a key of any length.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(key []byte) digest {
	return digest{maphash.Bytes(seeds[0], key), maphash.Bytes(seeds[1], key)}
}

// doubts are the keys of which one side of a compacted partition lacks a record.
// That is harmless if a reader of either side ends up with the same value.
type doubts map[digest]struct{}

func (d doubts) add(key []byte) { d[digestOf(key)] = struct{}{} }

// A version is a key's latest committed record. The zero value is that of a key with none.
type version struct {
	next batch.Offset // The record's offset plus one, or beyond while a transaction has the key open.
	live bool         // It is no tombstone.
}

// settle returns the first key's *Difference, or forgets them all.
func (d doubts) settle(ctx context.Context, p Pair) error {
	if len(d) == 0 {
		return nil
	}
	// The source is read last, so that it shows whatever the target was compacted by.
	target, _, err := d.latest(ctx, p.Target, p.From)
	if err != nil {
		return err
	}
	source, start, err := d.latest(ctx, p.Source, p.From)
	if err != nil {
		return err
	}
	first := &Difference{Offset: beyond}
	for key := range d {
		s, t := source[key], target[key]
		at := max(s.next, t.next) - 1
		if s != t && (s.live || t.live) && start <= at && at < min(p.End, first.Offset) {
			first = &Difference{at, "the target lacks the latest record of a key"}
			if t.next > s.next {
				first.What = "the source lacks the latest record of a key, and has none that replaces it"
			}
		}
	}
	if first.Offset != beyond {
		return first
	}
	clear(d)
	return nil
}

// latest reads a log to its present end, since what replaced a record may lie past the end of the check.
func (d doubts) latest(ctx context.Context, log Log, from batch.Offset) (_ map[digest]version, start batch.Offset, _ error) {
	v := versions{committed: map[digest]version{}, open: map[int64]map[digest]version{}}
	for c := (cursor{log: log, next: from, end: beyond}); ; c.pop() {
		b, err := c.peek(ctx)
		if b == nil {
			return v.final(), c.start, err
		}
		if marker, ok := b.Marker(); ok {
			v.end(marker)
			continue
		}
		records, err := c.records(b)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range records {
			key := digestOf(r.Key)
			if _, doubted := d[key]; doubted && r.Key != nil {
				v.of(b)[key] = version{r.Offset + 1, r.Value != nil}
			}
		}
	}
}

// versions keeps each transaction's records apart until its marker.
type versions struct {
	committed map[digest]version
	open      map[int64]map[digest]version // By producer.
}

func (v versions) of(b batch.Batch) map[digest]version {
	if !b.Transactional() {
		return v.committed
	}
	if v.open[b.ProducerID()] == nil {
		v.open[b.ProducerID()] = map[digest]version{}
	}
	return v.open[b.ProducerID()]
}

func (v versions) end(m batch.Marker) {
	for key, written := range v.open[m.ProducerID] {
		if m.Commit && written.next > v.committed[key].next {
			v.committed[key] = written
		}
	}
	delete(v.open, m.ProducerID)
}

func (v versions) final() map[digest]version {
	for _, keys := range v.open {
		for key := range keys {
			v.committed[key] = version{next: beyond}
		}
	}
	return v.committed
}
