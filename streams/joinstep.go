package streams

import (
	"bytes"
	"cmp"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/window"
)

// A joinStep is both sides of a windowed join in a task.
type joinStep[K, L, R, O any] struct {
	timedStep
	joiner[K, L, R, O]
	keyCodec Codec[K]
	left     Codec[L]
	right    Codec[R]
	forward  handler[K, O]
	records  *window.Join

	key, value, headers []byte // Of the record in process.
	// results are held back until all are computed, so that a bad record has none.
	results []record[K, O]
}

func (s *joinStep[K, L, R, O]) open(spec window.JoinSpec) {
	var err error
	s.records, err = window.OpenJoin(s.store.Store, spec)
	s.start(s.records, err, func() error { return s.records.Sweep(s.release) })
}

func (s *joinStep[K, L, R, O]) fromLeft(r record[K, L]) {
	kept, alone, err := match(s, window.Left, r, s.left, s.right, func(partner R) (O, error) {
		return call3(s.pair, r.key, r.value, partner)
	})
	switch {
	case err != nil:
	case alone:
		var result O
		result, err = call2(s.alone, r.key, r.value)
		s.results = append(s.results, withValue(r, result))
	case s.records.Unmatched(window.Left):
		s.headers = appendHeaders(s.headers[:0], r.headers)
		kept.Attachment, err = s.headers, s.fits(s.key, s.headers)
	}
	s.settle(window.Left, kept, err)
}

func (s *joinStep[K, L, R, O]) fromRight(r record[K, R]) {
	kept, _, err := match(s, window.Right, r, s.right, s.left, func(partner L) (O, error) {
		return call3(s.pair, r.key, partner, r.value)
	})
	s.settle(window.Right, kept, err)
}

// match computes the results of r with its partners, and returns r as it is to be kept.
func match[K, L, R, O, V, P any](s *joinStep[K, L, R, O], side window.Side, r record[K, V], own Codec[V], other Codec[P], pair func(P) (O, error)) (kept window.Record, alone bool, bad error) {
	s.drain()
	if s.key, bad = stateKey(s.keyCodec, s.key, r); bad != nil {
		return kept, false, bad
	}
	kept = window.Record{Key: s.key, Time: r.time}
	if !r.noValue {
		s.value, bad = encode(own, "value", s.value[:0], r.value)
		kept.Value = s.value
	}
	if bad = cmp.Or(bad, s.fits(kept.Key, kept.Value)); bad != nil {
		return kept, false, bad
	}
	alone, err := s.records.Match(side, s.key, r.time, func(found window.Record) bool {
		var partner P
		if partner, bad = decode(other, "state", found.Value); bad != nil {
			return false
		}
		result := record[K, O]{key: r.key, meta: meta{time: max(r.time, found.Time), headers: r.headers}}
		result.value, bad = pair(partner)
		s.results = append(s.results, result)
		return bad == nil
	})
	s.ok(err)
	return kept, alone, cmp.Or(err, bad)
}

// settle gives a record its effects, unless it is bad.
func (s *joinStep[K, L, R, O]) settle(side window.Side, r window.Record, bad error) {
	if bad != nil {
		s.Fail(s.name, bad)
	} else {
		s.accept(side, r)
	}
	clear(s.results)
	s.results = s.results[:0]
}

func (s *joinStep[K, L, R, O]) accept(side window.Side, r window.Record) {
	if s.records.Late(r.Time) {
		s.Late(s.name, r.Time)
	}
	s.ok(s.records.Put(side, r))
	// What the record releases is older than its results, and a later window must see it first.
	for !s.halted && s.records.Releasing() {
		s.ok(s.sweep())
	}
	for _, result := range s.results {
		s.forward(result)
	}
	s.catchUp()
}

// release passes on the result of a left record that found no partner.
func (s *joinStep[K, L, R, O]) release(left window.Record) {
	s.Release(left.Key, left.Value, left.Time, func() {
		if result, err := s.resultAlone(left); err != nil {
			s.Fail(s.name, err)
		} else {
			s.forward(result)
		}
	})
}

func (s *joinStep[K, L, R, O]) resultAlone(left window.Record) (r record[K, O], err error) {
	r.time = left.Time
	if r.headers, err = readHeaders(left.Attachment); err != nil {
		return r, err
	}
	if r.key, err = decode(s.keyCodec, "key", left.Key); err != nil {
		return r, err
	}
	value, err := decode(s.left, "state", left.Value)
	if err == nil {
		r.value, err = call2(s.alone, r.key, value)
	}
	return r, err
}

// appendHeaders writes each header as | key length | key | value length | value |, with varints and -1 for a null.
func appendHeaders(dst []byte, headers []kgo.RecordHeader) []byte {
	for _, h := range headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, h.Key), h.Value)
	}
	return dst
}

func readHeaders(data []byte) (headers []kgo.RecordHeader, err error) {
	r := kbin.Reader{Src: bytes.Clone(data)}
	for len(r.Src) > 0 && r.Ok() {
		headers = append(headers, kgo.RecordHeader{Key: r.VarintString(), Value: r.VarintBytes()})
	}
	return headers, r.Complete()
}
