package console

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func keysOf(records []record) (keys []string) {
	for _, r := range records {
		keys = append(keys, string(r.Key.Start))
	}
	return keys
}

// readAll follows the cursor to the end.
func (r *rig) readAll(query string) (keys []string) {
	r.Helper()
	for rest := ""; ; {
		page := get[recordsPage](r, "records?"+query+"&cursor="+rest)
		if len(page.Notes) > 0 {
			r.Fatalf("%s: %q", query, page.Notes)
		}
		if keys, rest = append(keys, keysOf(page.Records)...), page.Rest.String(); page.Remaining == 0 {
			return keys
		}
	}
}

func (r *rig) wantKeys(query string, want ...string) {
	r.Helper()
	if got := r.readAll(query); !slices.Equal(got, want) {
		r.Errorf("%s gave %d records, not %d:\n%.40q\n%.40q", query, len(got), len(want), got, want)
	}
}

func reversed(keys []string) []string {
	keys = slices.Clone(keys)
	slices.Reverse(keys)
	return keys
}

func TestPagesHoldEveryRecordOnceAndInOrder(t *testing.T) {
	r := start(t, false)
	r.create(3, "t")
	random := rand.New(rand.NewPCG(1, 2))
	var all, odd, ofOne []string
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.ZstdCompression(), kgo.NoCompression()} {
		client := r.newClient(kgo.ProducerBatchCompression(codec))
		for _, count := range []int{1, 120, 3, 40} {
			var records []*kgo.Record
			for range count {
				n := len(all)
				key, size := fmt.Sprint("k", n), []int{0, 10, 10, 10, 2000, 70_000}[random.IntN(6)]
				record := &kgo.Record{Topic: "t", Partition: random.Int32N(3), Key: []byte(key), Value: make([]byte, size), Timestamp: time.UnixMilli(int64(1000 + n))}
				if n%7 == 0 {
					record.Value, odd = append(record.Value, "An ODD one"...), append(odd, key)
				}
				if record.Partition == 1 {
					ofOne = append(ofOne, key)
				}
				all, records = append(all, key), append(records, record)
			}
			must(t, client.ProduceSync(t.Context(), records...).FirstErr())
		}
	}
	// A page that runs out of time merges only what it has read, so the order is checked in one partition.
	for query, want := range map[string][]string{
		"": all, "&from=oldest": all, "&from=time&time=1300": all[300:], "&from=time&time=9000": nil,
		"&search=odd+ONE": odd, "&search=odd&from=oldest": odd, "&search=absent": nil,
	} {
		if got := r.readAll("topic=t" + query); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%q gave %d records, not %d: %q", query, len(got), len(want), got)
		}
	}
	r.wantKeys("topic=t&partition=1", reversed(ofOne)...)
	r.wantKeys("topic=t&partition=1&from=offset&offset=17", ofOne[17:]...)
	r.wantKeys(fmt.Sprint("topic=t&partition=1&from=offset&offset=", int64(math.MaxInt64)))

	var trim kadm.Offsets
	trim.AddOffset("t", 1, 30, -1)
	_, err := r.admin.DeleteRecords(t.Context(), trim)
	must(t, err)
	r.wantKeys("topic=t&partition=1", reversed(ofOne[30:])...)
	r.wantKeys("topic=t&partition=1&from=offset&offset=17", ofOne[30:]...)
}

func TestPartitionsAreMergedByTime(t *testing.T) {
	r := start(t, false)
	r.create(2, "t")
	for i, partition := range []int32{0, 1, 1, 0} {
		r.produce(&kgo.Record{Topic: "t", Partition: partition, Key: []byte{'a' + byte(i)}, Timestamp: time.UnixMilli(int64(i + 1))})
	}
	r.wantKeys("topic=t", "d", "c", "b", "a")
	r.wantKeys("topic=t&from=oldest", "a", "b", "c", "d")
}

func TestOnlyCommittedRecordsAreShown(t *testing.T) {
	r := start(t, false)
	r.create(1, "t")
	producer := r.newClient(kgo.TransactionalID("p"))
	write := func(key string) {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Key: []byte(key)}).FirstErr())
	}
	for _, key := range []string{"first", "aborted", "second", "aborted"} {
		write(key)
		must(t, producer.EndTransaction(t.Context(), key != "aborted"))
	}
	write("open")
	r.produce(&kgo.Record{Topic: "t", Key: []byte("held back")})
	r.wantKeys("topic=t", "second", "first")
	r.wantKeys("topic=t&from=oldest", "first", "second")
	for _, offset := range []string{"1", "2", "8", "9", "10"} {
		r.wantRefusal("record?topic=t&partition=0&offset="+offset, http.StatusNotFound, "no committed record at offset "+offset)
	}
}

func TestSearchStopsAtItsBoundAndGoesOn(t *testing.T) {
	r := start(t, false)
	r.create(1, "t")
	r.produce(&kgo.Record{Topic: "t", Key: []byte("first"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("needle")}}})
	hay := &kgo.Record{Topic: "t", Value: make([]byte, 900_000)} // It is compressed.
	for range scanBytes/len(hay.Value) + 30 {
		r.client.Produce(t.Context(), new(*hay), nil)
	}
	must(t, r.client.Flush(t.Context()))
	if page := get[recordsPage](r, "records?topic=t&search=needle"); len(page.Records) > 0 || page.Remaining == 0 {
		t.Errorf("the first step found %d records, and left %d offsets", len(page.Records), page.Remaining)
	}
	r.wantKeys("topic=t&search=needle", "first")
}

func TestBatchThatInflatesTooFarIsSkipped(t *testing.T) {
	r := start(t, false)
	_, err := r.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("30000000")}, "t")
	must(t, err)
	r.produce(&kgo.Record{Topic: "t", Key: []byte("small")})
	producer := r.newClient(kgo.ProducerBatchMaxBytes(30<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: make([]byte, maxInflatedBytes+1)}).FirstErr())
	page := get[recordsPage](r, "records?topic=t")
	if !slices.Equal(keysOf(page.Records), []string{"small"}) || len(page.Notes) != 1 || !strings.Contains(page.Notes[0], "skipped offsets 1 to 1") {
		t.Errorf("got %+v", page)
	}
}

func TestTailGetsTheNewestOfWhatHasCome(t *testing.T) {
	r := start(t, false)
	r.create(2, "t")
	r.produce(&kgo.Record{Topic: "t", Key: []byte("old")})
	ends := get[recordsPage](r, "records?topic=t").Ends
	r.wantKeys("topic=t&after=" + ends.String())
	var burst []*kgo.Record
	for i := range 80 {
		burst = append(burst, &kgo.Record{Topic: "t", Partition: 1, Key: fmt.Append(nil, i)})
	}
	r.produce(burst...)
	page := get[recordsPage](r, "records?topic=t&after="+ends.String())
	if keys := keysOf(page.Records); len(keys) != pageRows || keys[0] != "79" || page.Remaining != 80-pageRows || !slices.Equal(page.Ends, cursor{1, 80}) {
		t.Errorf("got %q, with %d left out, up to %v", keys, page.Remaining, page.Ends)
	}
}

func TestRecordKeepsNullApartFromEmptyAndIsCut(t *testing.T) {
	r := start(t, false)
	r.create(1, "t")
	large := bytes.Repeat([]byte{0xff, 0}, detailBytes)
	r.produce(&kgo.Record{Topic: "t", Key: []byte{}, Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}}, &kgo.Record{Topic: "t", Value: large})

	got := get[record](r, "record?topic=t&partition=0&offset=0")
	if got.Key == nil || got.Key.Size != 0 || got.Value != nil || len(got.Headers) != 2 || got.Headers[0].Value != nil || got.Headers[1].Value == nil {
		t.Errorf("got %+v", got)
	}
	if got := get[record](r, "record?topic=t&partition=0&offset=1").Value; got.Size != len(large) || !bytes.Equal(got.Start, large[:detailBytes]) {
		t.Errorf("got %d of %d bytes", len(got.Start), got.Size)
	}
	if got := get[recordsPage](r, "records?topic=t").Records[0].Value; got.Size != len(large) || len(got.Start) != previewBytes {
		t.Errorf("the list has %d of %d bytes", len(got.Start), got.Size)
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	r := start(t, false)
	r.create(2, "t")
	for path, cause := range map[string]string{
		"records?topic=t&from=sideways":                          `not from "sideways"`,
		"records?topic=t&from=offset&offset=-1":                  `the offset must be a whole number from 0 up, not "-1"`,
		"records?topic=t&from=offset&offset=9223372036854775808": "the offset must be",
		"records?topic=t&from=time":                              "the time must be",
		"records?topic=t&cursor=1.-7":                            "not a cursor",
		"records?topic=t&partition=x":                            "the partition must be",
		"record?topic=t&offset=0":                                "the partition must be",
		"topics?sort=colour":                                     `no column "colour"`,
	} {
		r.wantRefusal(path, http.StatusBadRequest, cause)
	}
	r.wantRefusal("records?topic=t&partition=2", http.StatusNotFound, "its last is 1")
	r.wantRefusal("records?topic=../x", http.StatusNotFound, `no topic "../x"`)
	r.wantRefusal("group?group=g", http.StatusNotFound, `no group "g"`)
	if page := get[paged[topicRow]](r, "topics?internal=1"); page.Total != 1 {
		t.Errorf("looking made topics: %+v", page.Rows)
	}
}
