package mirror

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

var codecs = map[string]struct {
	option kgo.CompressionCodec
	stored kgo.CompressionCodecType
}{
	"copy-gzip":   {kgo.GzipCompression(), kgo.CodecGzip},
	"copy-snappy": {kgo.SnappyCompression(), kgo.CodecSnappy},
	"copy-lz4":    {kgo.Lz4Compression(), kgo.CodecLz4},
	"copy-zstd":   {kgo.ZstdCompression(), kgo.CodecZstd},
}

var compacted = []string{"cleanup.policy=compact", "segment.ms=500", "max.compaction.lag.ms=500", "min.cleanable.dirty.ratio=0.01"}

// An estate is topics of every kind at a source, and their writers.
type estate struct {
	*crew
	// Compaction thins the tables, and leaves the logs alone.
	logs, tables []string
}

func copiesExactlyThroughKills(t *testing.T, source *site) {
	e := &estate{crew: newCrew(source)}
	e.addPlainAndCompressed()
	e.addTrimmed()
	e.addTransactional()
	compactedTo := e.addTables()

	target := startMillrace(t, 3)
	s := newStorm(newLink(source, target, "copy-.*"), "copy-plain")
	for round := range *rounds {
		s.round(
			blow{"the mirror", s.killMirror},
			blow{"a source broker", s.killBroker(source)},
			blow{"a target broker, and one of two mirrors", s.withTwoMirrors(s.killBroker(target))},
			blow{"the whole target", target.crash},
			blow{"the mirror, as the source changed", func() {
				e.change(round)
				s.killMirror()
			}},
		)
	}
	e.awaitGapAbove("copy-table", compactedTo)
	e.stop()

	for _, topic := range e.logs {
		s.mustBeIdentical(topic)
	}
	for _, topic := range e.tables {
		s.mustBeTheSameTable(topic, &e.written)
	}
	mustHoldEveryKind(t, target)
	eventually(t, "the changed setting", func(ctx context.Context) error {
		got, err := target.setting(ctx, "copy-plain", "retention.ms")
		if want := retention(*rounds - 1); err == nil && got != want {
			err = fmt.Errorf("retention.ms is %s in place of %s", got, want)
		}
		return err
	})
	s.run("check")
	e.mustBeReadable(target)
	s.mirror.kill()
}

func (e *estate) log(topic string, partitions int32, settings ...string) {
	e.site.create(topic, partitions, settings...)
	e.logs = append(e.logs, topic)
}

func (e *estate) addPlainAndCompressed() {
	e.log("copy-plain", 3)
	e.keep(e.writer("copy-plain", 3).someRecords)
	for topic, codec := range codecs {
		e.log(topic, 1)
		e.keep(e.writer(topic, 1, kgo.ProducerBatchCompression(codec.option)).someRecords)
	}
	// The source stamps and compresses these. The target must do neither again.
	e.log("copy-stamped", 1, "message.timestamp.type=LogAppendTime", "compression.type=lz4")
	e.keep(e.writer("copy-stamped", 1).someRecords)
	e.log("copy-bulk", 1)
	node.Check(e.t, e.writer("copy-bulk", 1).send(node.Context(e.t), 12_000))
}

// addTrimmed makes logs that start inside a batch, and at their end.
func (e *estate) addTrimmed() {
	for topic, start := range map[string]int64{"copy-trimmed": 25, "copy-emptied": 50, "copy-refilled": 50} {
		e.log(topic, 1)
		w := e.writer(topic, 1)
		w.write(5)
		e.site.deleteRecords(topic, start)
		if topic == "copy-trimmed" {
			e.keep(w.someRecords)
		}
	}
}

func (e *estate) addTransactional() {
	e.log("copy-bank", 2)
	e.keep(e.teller("copy-bank", 2).someTransaction)
	e.keep(e.teller("copy-bank", 2, node.TransactionsV1(), kgo.ProducerBatchCompression(kgo.ZstdCompression())).someTransaction)
	e.keep(e.writer("copy-bank", 2).someRecords)

	e.log("copy-open", 1)
	done, open := e.teller("copy-open", 1), e.teller("copy-open", 1)
	done.begin()
	done.end(kgo.TryCommit)
	open.begin()
	done.begin()
	done.end(kgo.TryCommit)
}

// addTables returns once the source has compacted, with the end of copy-table.
func (e *estate) addTables() (end int64) {
	e.tables = []string{"copy-table", "copy-accounts"}
	for _, topic := range e.tables {
		e.site.create(topic, 1, compacted...)
	}
	w := e.writer("copy-table", 1, kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	w.write(30)
	e.keep(w.someRecords)
	e.keep(e.teller("copy-accounts", 1).someTransaction)
	e.awaitGapAbove("copy-table", 0)
	return e.site.ends("copy-table")[0]
}

// awaitGapAbove waits until the source has compacted away a record above the offset.
func (e *estate) awaitGapAbove(topic string, offset int64) {
	node.Await(e.t, "the compaction of "+topic, func() bool {
		records := e.site.committed(topic)
		for i := 1; i < len(records); i++ {
			if before := records[i-1].Offset; before >= offset && records[i].Offset > before+1 {
				return true
			}
		}
		return false
	})
}

// change adds a topic and a partition, alters a setting, and writes past a log's empty start.
func (e *estate) change(round int) {
	late := fmt.Sprint("copy-late-", round)
	e.log(late, 2)
	e.writer(late, 2).write(5)

	partitions := int32(round + 2)
	eventually(e.t, "a further partition", func(ctx context.Context) error {
		answers, err := e.site.admin.UpdatePartitions(ctx, int(partitions), "copy-refilled")
		if err != nil {
			return err
		}
		return answers.Error()
	})
	node.Await(e.t, "its leader", func() bool { return len(e.site.ends("copy-refilled")) == int(partitions) })
	e.writer("copy-refilled", partitions).write(5)
	e.site.set("copy-plain", "retention.ms", retention(round))
}

func retention(round int) string { return fmt.Sprint(999_000_000 + round) }

// mustHoldEveryKind shows that the comparison had something to compare.
func mustHoldEveryKind(t *testing.T, target *site) {
	first := func(topic string) partition { return target.read(topic)[0] }
	bank, open, table := first("copy-bank"), first("copy-open"), first("copy-table")
	kinds := map[string]bool{
		"aborted records":           len(bank.committed.data()) < len(bank.uncommitted.data()) && bank.Stable == bank.End,
		"markers":                   len(bank.uncommitted.data()) < len(bank.uncommitted.records),
		"an open transaction":       0 < open.Stable && open.Stable < open.End,
		"gaps":                      int64(len(table.uncommitted.records)) < table.End-table.Start,
		"tombstones":                slices.ContainsFunc(table.committed.records, func(r record) bool { return r.Value == null }),
		"the source's append times": first("copy-stamped").committed.records[0].AppendTime,
		"a start inside a batch":    first("copy-trimmed").Start == 25,
		"an empty log above 0":      first("copy-emptied").bounds == bounds{50, 50, 50},
	}
	for topic, codec := range codecs {
		kinds["the codec of "+topic] = slices.ContainsFunc(first(topic).committed.batches, func(b batch) bool { return b.codec() == codec.stored })
	}
	for kind, held := range kinds {
		if !held {
			t.Errorf("the target lacks %s", kind)
		}
	}
}

// mustBeReadable has Java and kcat read the target, once compaction there has come to rest.
func (e *estate) mustBeReadable(target *site) {
	for _, topic := range e.tables {
		eventually(e.t, "the target to compact "+topic, func(context.Context) error {
			p := target.read(topic)[0]
			if kept, live := len(p.uncommitted.data()), len(latest(p.committed)); kept != live {
				return fmt.Errorf("it has %d records for %d keys", kept, live)
			}
			return nil
		})
	}
	topics := slices.Concat(e.logs, e.tables)
	byJava := java(e.t, append([]string{"read", target.seeds}, topics...)...)
	for _, topic := range topics {
		var committed, uncommitted []record
		for _, p := range target.read(topic) {
			committed, uncommitted = append(committed, p.committed.data()...), append(uncommitted, p.uncommitted.data()...)
		}
		for level, want := range map[string][]record{"read_committed": committed, "read_uncommitted": uncommitted} {
			mustEqual(e.t, "Java's "+level+" of "+topic, printed(byJava, level+" "+topic+" "), lines(want))
			mustEqual(e.t, "kcat's "+level+" of "+topic, kcat(target, topic, level), lines(want))
		}
	}
}
