package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/engine/batch"
)

// A memoryLog serves two batches a page.
type memoryLog struct {
	batches    []batch.Batch
	start, end batch.Offset
	reads      int
}

func (l *memoryLog) Read(_ context.Context, from batch.Offset) (Page, error) {
	l.reads++
	rest := l.batches
	for len(rest) > 0 && rest[0].NextOffset() <= max(from, l.start) {
		rest = rest[1:]
	}
	return Page{rest[:min(2, len(rest))], l.start, l.end}, nil
}

// logOf makes a batch of each word. "k=v" is a record and "k" a tombstone; a comma joins records,
// and "_" is one that was compacted away. "t:" puts them in a transaction, which "commit" or
// "abort" ends, and "z:" compresses them. "+h" adds a header, "+late" a millisecond, and "|" is the log's start.
func logOf(t *testing.T, text string) *memoryLog {
	l := &memoryLog{}
	for word := range strings.FieldsSeq(text) {
		if word == "|" {
			l.start = l.end
			continue
		}
		b := batchOf(t, word)
		b.Place(l.end, batch.Epoch(len(text)))
		if l.end = b.NextOffset(); b.Count() > 0 {
			l.batches = append(l.batches, b)
		}
	}
	return l
}

func batchOf(t *testing.T, word string) batch.Batch {
	if word == "commit" || word == "abort" {
		return batch.Marker{ProducerID: 7, Commit: word == "commit"}.Batch(100)
	}
	var w batch.Builder
	if rest, ok := strings.CutPrefix(word, "t:"); ok {
		word, w.Producer = rest, &batch.Producer{ID: 7, Transactional: true}
	} else if rest, ok := strings.CutPrefix(word, "z:"); ok {
		word, w.Codec = rest, batch.Zstd
	}
	for text := range strings.SplitSeq(word, ",") {
		text, extra, _ := strings.Cut(text, "+")
		key, value, live := strings.Cut(text, "=")
		r := batch.Record{Key: []byte(key), Timestamp: 100}
		if live {
			r.Value = []byte(value)
		}
		switch extra {
		case "h":
			r.Headers = []batch.Header{{Key: "h"}}
		case "late":
			r.Timestamp++
		}
		w.Add(r)
	}
	var sieve batch.Sieve
	b := w.Build()
	if _, err := sieve.Sift(b, func(k batch.Keyed) bool { return string(k.Key) != "_" }); err != nil {
		t.Fatal(err)
	}
	return sieve.Rebuild(b, batch.NoHorizon)
}

func TestCheckFindsEachDifferenceAndNothingElse(t *testing.T) {
	for _, c := range []struct{ policy, source, target, want string }{
		{"", "a=1,b=2 t:c=3 commit", "a=1,b=2 t:c=3 commit", ""},
		{"", "a=1,b=2 c=3", "a=1 z:b=2,c=3", ""},
		{"", "a=1 b=2", "a=1 x=2", "1, the keys differ"},
		{"", "a=1,b=2 c=3", "z:a=1,b=9 c=9", "1, the values differ"},
		{"", "a=", "a", "0, the values differ"},
		{"", "a=1+h", "a=1", "0, the headers differ"},
		{"", "a=1", "a=1+late", "0, the timestamp is 100 at the source, and 101"},
		{"", "t:a=1 commit", "t:a=1 abort", "1, the source has the commit of producer 7, and the target the abort"},
		{"", "t:a=1", "a=1", "0, the source has a record in a transaction"},
		{"", "a=1 a=2 a=3", "a=1 _ a=3", "1, the target lacks a record"},
		{"", "a=1 _", "a=1 b=2", "1, the source lacks a record"},
		{"", "a=1 | b=2", "a=1 b=2", ""},
		{"", "a=1 b=2", "a=1 | b=2", "0, the target lacks a record: its log starts at 1"},
		{"expire", "a=1 b=2", "a=1 | b=2", ""},
		{"expire", "a=1 b=2 c=3", "a=1 | _ c=3", "1, the target lacks a record"},
		{"compact", "a=1,b=1 _ a=2 c=2", "_,b=1 c=1 a=2 c=2", ""},
		{"compact", "_ b=1 a=2", "a=1 b=1", ""},
		{"compact", "a=1 a b=1", "_ _ b=1", ""},
		{"compact", "t:a=1 abort b=1", "_ _ b=1", ""},
		{"compact", "t:a=1 commit a=2", "_ _ a=2", ""},
		{"compact", "a=1 a=2 b=1", "a=1 _ b=1", "1, the target lacks the latest"},
		{"compact", "a=1 b=1 c=1", "_ _ c=9", "0, the target lacks the latest"},
		{"compact", "a=1 a b=1", "a=1 _ b=1", "1, the target lacks the latest"},
		{"compact", "_ _ b=1", "a=1 _ b=1", "0, the source lacks the latest"},
		{"compact", "a=1 t:a=2 abort", "_ t:a=2 abort", "0, the target lacks the latest"},
		{"compact", "t:a=1 commit b=1", "t:a=1 _ b=1", "1, the target lacks the commit"},
	} {
		for _, maxKeys := range []int{1, 100} {
			source, target := logOf(t, c.source), logOf(t, c.target)
			p := Pair{Source: source, Target: target, End: target.end, Compacted: c.policy == "compact", RetentionMillis: Forever, MaxKeys: maxKeys}
			if c.policy == "expire" {
				p.RetentionMillis = 1000
			}
			got, err := Check(t.Context(), p)
			if err != nil || (got.Difference == nil) != (c.want == "") || c.want != "" && !strings.HasPrefix(got.Difference.Error(), "at offset "+c.want) {
				t.Errorf("%+v with %d keys: got %v, %v", c, maxKeys, got.Difference, err)
			}
		}
	}
}

func TestForkIsAfterTheLastSharedBatch(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want batch.Offset // 0 if nothing is shared.
	}{
		{"a=1 b=1,c=1", "a=1 b=1,c=1 d=1", 3},
		{"a=1 b=1,c=1", "a=1 b=1,x=1 d=1", 1},
		{"a=1 t:b=1 commit", "a=1 t:b=1 abort", 2},
		{"a=1,b=1 c=1 d=1 x=1", "_,b=1 _ d=1 y=1", 4},
		{"a=1 b=1 x=1", "a=1 _ y=1", 1},
		{"a=1 x=1 c=1 d=1 e=1", "a=1 y=1 c=1 d=1 e=1", 1},
		{"x=1", "y=1", 0},
		{"a=1 x=1", "a=1 | y=1", 0},
	} {
		a, b := logOf(t, c.a), logOf(t, c.b)
		if got, found, err := Fork(t.Context(), a, b, 0, min(a.end, b.end)); err != nil || got != c.want || found != (c.want > 0) {
			t.Errorf("%+v: got %d, %v, %v", c, got, found, err)
		}
	}
}

func TestForkReadsLittle(t *testing.T) {
	run := func(key string, batches int) string {
		return strings.Repeat(fmt.Sprintln(strings.Join(slices.Repeat([]string{key}, 100), ",")), batches)
	}
	a, b := logOf(t, run("a=1", 1234)+run("x=1", 500)), logOf(t, run("a=1", 1234)+run("y=1", 700))
	if got, _, err := Fork(t.Context(), a, b, 0, a.end); err != nil || got != 123400 || a.reads > 30 {
		t.Errorf("got %d, %v after %d reads", got, err, a.reads)
	}
}
