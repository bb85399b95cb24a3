package parity

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An outcome is all that one run made of a case.
type outcome struct {
	results results
	late    int64
}

type outcomes map[*testCase]outcome

// A subject is what a result is about: a key's window, or for a join one left record. The
// order of results is compared within a subject, and means nothing between two.
type subject struct {
	partition  int32 // Of the output topic.
	key        string
	start, end int64 // For a join, both are the left record's time.
	leftID     int
}

// results has each subject's output records, as "value@timestamp".
type results map[subject][]string

const deleted = "deleted"

func (c *testCase) parse(t *testing.T, records []*kgo.Record) results {
	parsed := make(results)
	for _, r := range records {
		s, err := c.subjectOf(r)
		if err != nil {
			t.Fatalf("%s-%d has %q: %q at offset %d: %v", r.Topic, r.Partition, r.Key, r.Value, r.Offset, err)
		}
		parsed[s] = append(parsed[s], fmt.Sprintf("%s@%d", c.valueOf(r), r.Timestamp.UnixMilli()))
	}
	return parsed
}

// subjectOf reads Kafka Streams' windowed keys without the help of the library under test.
func (c *testCase) subjectOf(r *kgo.Record) (s subject, err error) {
	s.partition, s.key = r.Partition, string(r.Key)
	switch c.kind {
	case tumbling, hopping:
		s.key, s.start = cutInt64(s.key)
		s.end = s.start + c.size
	case session:
		s.key, s.start = cutInt64(s.key)
		s.key, s.end = cutInt64(s.key)
	case tableJoin, streamJoin:
		if _, err = fmt.Sscanf(string(r.Value), "%d&", &s.leftID); err == nil {
			s.start, s.end = c.input[s.leftID-1].time, c.input[s.leftID-1].time
		}
	}
	return s, err
}

func cutInt64(s string) (before string, last int64) {
	cut := len(s) - 8
	return s[:cut], int64(binary.BigEndian.Uint64([]byte(s[cut:])))
}

func (c *testCase) valueOf(r *kgo.Record) string {
	switch {
	case r.Value == nil:
		return deleted
	case len(r.Value) == 8 && (c.operation == count || c.operation == aggregate):
		return fmt.Sprint(int64(binary.BigEndian.Uint64(r.Value)))
	}
	return string(r.Value)
}

func (r results) contain(text string) bool {
	for _, values := range r {
		if strings.Contains(strings.Join(values, " "), text) {
			return true
		}
	}
	return false
}

// mustBeTelling checks that the reference's outcome has all that the case is about.
func (c *testCase) mustBeTelling(t *testing.T, o outcome) {
	written := make(map[int32]bool)
	for s := range o.results {
		written[s.partition] = true
	}
	for what, missing := range map[string]bool{
		"a hundred results":   len(o.results) < 100,
		"some partition":      len(written) < partitions,
		"late records":        !c.isJoin() && o.late == 0,
		"merged sessions":     c.kind == session && !c.final && !o.results.contain(deleted),
		"unmatched records":   c.operation == leftJoin && !o.results.contain("&null"),
		"records that paired": c.isJoin() && !o.results.contain("&1"),
	} {
		if missing {
			t.Errorf("%s: Kafka Streams' outcome lacks %s", c.name, what)
		}
	}
}

func (c *testCase) mustAgree(t *testing.T, run string, got, want outcome) {
	// Kafka Streams' joins have no such count: they report only what falls in a segment that they have deleted.
	if got.late != want.late && c.kind != streamJoin {
		t.Errorf("%s, %s: %d records were late, and in Kafka Streams %d", c.name, run, got.late, want.late)
	}
	all := maps.Clone(want.results)
	maps.Copy(all, got.results)
	differing := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(s subject) bool {
		return slices.Equal(got.results[s], want.results[s])
	})
	if len(differing) > 0 {
		s := slices.MinFunc(differing, func(a, b subject) int { return cmp.Compare(a.end, b.end) })
		t.Errorf("%s, %s: %d of %d results differ, first %+v:\n           Go: %v\nKafka Streams: %v\n%s",
			c.name, run, len(differing), len(all), s, got.results[s], want.results[s], c.inputAround(s))
	}
}

// inputAround lists the events that may bear on a subject.
func (c *testCase) inputAround(s subject) string {
	var text strings.Builder
	for a := range c.arrivals {
		if a.key == s.key && a.time >= s.start-2*reach && a.time <= s.end+2*reach {
			fmt.Fprintf(&text, "at stream time %d: %+v\n", a.streamTime, a.event)
		}
	}
	return text.String()
}
