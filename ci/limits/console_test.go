package limits

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"millrace/ci/node"
	"millrace/engine/batch"
)

type (
	shownBytes struct {
		Size  int
		Start []byte
	}
	shownRecord struct {
		Key, Value  shownBytes
		HeaderCount int
		Headers     []struct{ Value shownBytes }
	}
	recordsPage struct {
		Records []shownRecord
		Notes   []string
	}
	lagTable struct {
		Rows  []struct{ Lag, Seconds *int }
		Pages int
	}
)

// A step of reading also ends after a second, so on a busy machine a row may have to ask again.
var consoleRows = []row{
	{page: "console.md", limit: "One batch, after decompression", set: []string{"max.inflated.batch.bytes=17MiB"}, try: func(r *rig) {
		r.wantShown("at", inflatingTo(16*mib, batch.Zstd), "")
		r.wantShown("past", inflatingTo(16*mib+1, batch.Zstd), "skipped offsets 0 to 0")
	}},
	{page: "console.md", limit: "One answer from a node", set: []string{"socket.request.max.bytes=33MiB"}, try: func(r *rig) {
		r.wantShown("at", sized(32*mib-kib, batchSize, record), "") // The answer has some fields too.
		r.wantShown("past", sized(32*mib, batchSize, record), "could not be read")
	}},
	{page: "console.md", limit: "A key or value", try: func(r *rig) {
		got := r.showRecord(batch.Record{Key: make([]byte, 256*kib), Value: make([]byte, 256*kib+1)})
		if len(got.Key.Start) != got.Key.Size || len(got.Value.Start) != 256*kib || got.Value.Size != 256*kib+1 {
			r.Errorf("it shows %d of %d bytes, and %d of %d", len(got.Key.Start), got.Key.Size, len(got.Value.Start), got.Value.Size)
		}
	}},
	{page: "console.md", limit: "100, of 2 KiB each", try: func(r *rig) {
		got := r.showRecord(batch.Record{Headers: each(0, 101, func(i int) batch.Header { return batch.Header{Key: "h", Value: make([]byte, 2*kib+i)} })})
		if got.HeaderCount != 101 || len(got.Headers) != 100 {
			r.Fatalf("it shows %d headers of %d", len(got.Headers), got.HeaderCount)
		}
		for i, h := range got.Headers {
			if len(h.Value.Start) != 2*kib || h.Value.Size != 2*kib+i {
				r.Errorf("it shows %d bytes of %d", len(h.Value.Start), h.Value.Size)
			}
		}
	}},
	{page: "console.md", limit: "Partitions read together", try: func(r *rig) {
		for _, n := range []int{256, 257} {
			r.createTopic(named(n), n)
			r.writeToEach(named(n), n)
		}
		for n, note := range map[int]string{256: "", 257: "one of the other 1."} {
			r.awaitRecords(named(n), note, func(p recordsPage) bool { return len(p.Records) > 0 })
		}
	}},
	{page: "console.md", limit: "2,000 for each node", try: func(r *rig) {
		r.awaitGroups()
		for i := range 2001 {
			r.want(nil, r.commit(named(i), witness, 1, 0))
		}
		node.Await(r.T, "the lag of 2,000 groups", func() bool {
			lags, _, rows := countKnown(func(n int) lagTable { return page[lagTable](r, fmt.Sprint("groups?page=", n)) })
			return lags == 2000 && rows == 2001
		})
	}},
	{page: "console.md", limit: "the 50 furthest behind", try: func(r *rig) {
		r.createTopic("t", 51)
		r.writeToEach("t", 51)
		r.awaitGroups()
		r.want(nil, r.commit("g", "t", 51, 0))
		node.Await(r.T, "the age of 50 partitions", func() bool {
			lags, ages, _ := countKnown(func(n int) lagTable {
				return page[struct{ Table lagTable }](r, fmt.Sprint("group?group=g&page=", n)).Table
			})
			return lags == 51 && ages == 50
		})
	}},
}

// wantShown wants a batch's record on a page, or else a note.
func (r *rig) wantShown(topic string, b batch.Batch, note string) {
	r.createTopic(topic, 1, "max.message.bytes=40000000")
	r.want(nil, r.produce(topic, b))
	r.awaitRecords(topic, note, func(p recordsPage) bool { return (len(p.Records) == 1) == (note == "") })
}

func (r *rig) awaitRecords(topic, note string, right func(recordsPage) bool) {
	node.Await(r.T, fmt.Sprintf("a page of %s with the note %q", topic, note), func() bool {
		p := page[recordsPage](r, "records?topic="+topic)
		noted := slices.ContainsFunc(p.Notes, func(n string) bool { return strings.Contains(n, note) })
		return right(p) && noted == (note != "")
	})
}

func (r *rig) showRecord(stored batch.Record) shownRecord {
	var b batch.Builder
	stored.Timestamp = time.Now().UnixMilli()
	b.Add(stored)
	r.want(nil, r.produce(witness, b.Build()))
	return page[shownRecord](r, "record?partition=0&offset=1&topic="+witness)
}

func countKnown(table func(page int) lagTable) (lags, ages, rows int) {
	for n, pages := 1, 1; n <= pages; n++ {
		t := table(n)
		pages, rows = t.Pages, rows+len(t.Rows)
		for _, row := range t.Rows {
			if row.Lag != nil {
				lags++
			}
			if row.Seconds != nil {
				ages++
			}
		}
	}
	return lags, ages, rows
}
