package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"millrace/ci/node"
)

// A codec's value is its number in a batch's attributes.
type codec int

const (
	none codec = iota
	gzip
	snappy
	lz4
	zstd

	codecs
)

func (c codec) String() string { return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c] }

type partition struct {
	topic string
	index int32
}

// A shipment is records for one partition. They all have the same headers, since
// kcat takes those once.
type shipment struct {
	partition
	codec   codec
	records []record
}

// A client drives one Kafka implementation with its default settings, but for
// the codec and the choice of partitions.
type client interface {
	fmt.Stringer
	// write returns once every record is acknowledged.
	write(t *testing.T, n *node.Node, shipments []shipment)
	// read returns the topics from their start to the end that the broker reports.
	read(t *testing.T, n *node.Node, topics []string) logs
}

// logs holds each partition's records, indexed by offset.
type logs map[partition][]record

func (l logs) add(t *testing.T, p partition, offset int64, r record) {
	if offset != int64(len(l[p])) {
		t.Fatalf("%v: offset %d follows %d records", p, offset, len(l[p]))
	}
	l[p] = append(l[p], r)
}

// addPrinted takes records printed as topic, partition, offset, key, headers, value.
func (l logs) addPrinted(t *testing.T, printed string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(printed, recordEnd), recordEnd) {
		f := strings.Split(line, fieldEnd)
		if len(f) != 6 {
			t.Fatalf("not a record: %.200q", line)
		}
		l.add(t, partition{f[0], int32(number(t, f[1]))}, number(t, f[2]), record{f[3], f[4], f[5]})
	}
}

func (l logs) mustEqual(t *testing.T, want logs) {
	t.Helper()
	if len(l) != len(want) {
		t.Fatalf("read %d partitions, want %d", len(l), len(want))
	}
	for p, records := range want {
		if len(l[p]) != len(records) {
			t.Fatalf("%v: read %d records, want %d", p, len(l[p]), len(records))
		}
		for offset, r := range records {
			if l[p][offset] != r {
				t.Fatalf("%v at offset %d:\nread %.200q\nwant %.200q", p, offset, l[p][offset], r)
			}
		}
	}
}

// file writes the shipment's keys and values for an outside program.
func (s shipment) file(t *testing.T) string {
	var text strings.Builder
	for _, r := range s.records {
		text.WriteString(r.key + fieldEnd + r.value + recordEnd)
	}
	return tempFile(t, text.String())
}

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func number(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	check(t, err)
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
