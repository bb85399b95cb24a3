package faults

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// check compares all that a topic holds with the model.
func (m *model) check(topic string, records []*kgo.Record) error {
	got, want := make(ledger), m.topics[topic]
	for key, values := range valuesByKey(records) {
		got[key] = readers[topic](values)
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		g, w := got[key], want[key]
		if unordered[topic] {
			g, w = slices.Sorted(slices.Values(g)), slices.Sorted(slices.Values(w))
		}
		if i := commonPrefix(g, w); i < max(len(g), len(w)) {
			return fmt.Errorf("%s has %d values for %d; from value %d on, key %q has %q for %q",
				topic, got.size(), want.size(), i, key, g[i:min(i+4, len(g))], w[i:min(i+4, len(w))])
		}
	}
	return nil
}

// Within a key, these depend on how partitions interleave, or on an order that nobody promises.
var unordered = map[string]bool{tallies: true, payments: true, deadLetters: true}

// readers put one key's values in the model's terms.
var readers = map[string]func([][]byte) []string{
	counts: numbers, totals: numbers, visits: numbers,
	payments: texts, deadLetters: texts,
	tallies: increments, ranked: risingRanks,
}

func valuesByKey(records []*kgo.Record) map[string][][]byte {
	values := make(map[string][][]byte)
	for _, r := range records {
		values[string(r.Key)] = append(values[string(r.Key)], r.Value)
	}
	return values
}

func commonPrefix(a, b []string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func texts(values [][]byte) (out []string) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}

// number is negative, as nothing in the model is, for what is no Int64.
func number(value []byte) int64 {
	if len(value) != 8 {
		return -1
	}
	return int64(binary.BigEndian.Uint64(value))
}

func numbers(values [][]byte) (out []string) {
	for _, v := range values {
		out = append(out, fmt.Sprint(number(v)))
	}
	return out
}

// increments recovers the ids from their running sum. It tells a loss and a duplicate that a count would set off.
func increments(sums [][]byte) (ids []string) {
	var before int64
	for _, sum := range sums {
		ids, before = append(ids, fmt.Sprint(number(sum)-before)), number(sum)
	}
	return ids
}

// risingRanks keeps the events' ids and the last rank. Which rank an earlier event meets is a race
// between two topics, so it only must not be an older one than its predecessor met.
func risingRanks(values [][]byte) (out []string) {
	var highest int64
	for _, v := range values {
		var id, rank int64
		if _, err := fmt.Sscan(string(v), &id, &rank); err != nil || rank < highest {
			out = append(out, fmt.Sprintf("%s after rank %d", v, highest))
			continue
		}
		out, highest = append(out, fmt.Sprint(id)), rank
	}
	return append(out, lastRank(highest))
}
