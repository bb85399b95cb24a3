package cli_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"
)

const roundTripPartitions = 3

// awkward holds the pieces that text formats tend to lose.
var awkward = []string{
	"a", "é", "😀", "\x00", "\n", "\r\n", "\t", " ", `"`, `\`, `\ud800`, "\xff", "\xed\xa0\x80", "\xc3", "\ufeff", "\ufffd",
	"\u2028", "\u202e", "\u009b", "\x7f", "\x1b[2J", "<b>", "null", `{"a":1}`,
}

func awkwardBytes(rng *rand.Rand) []byte {
	if rng.IntN(5) == 0 {
		return nil
	}
	text := []byte{}
	for range rng.IntN(5) {
		text = append(text, awkward[rng.IntN(len(awkward))]...)
	}
	return text
}

func awkwardRecord(rng *rand.Rand) *kgo.Record {
	stamps := []int64{-1, 0, rng.Int64N(1_700_000_000_000), time.Now().UnixMilli()}
	r := &kgo.Record{Key: awkwardBytes(rng), Value: awkwardBytes(rng), Timestamp: time.UnixMilli(stamps[rng.IntN(len(stamps))])}
	for range rng.IntN(4) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: []string{"", "twice", "twice", "\u202e\n"}[rng.IntN(4)], Value: awkwardBytes(rng)})
	}
	return r
}

// records TOPIC SEED N writes N random records, the first two as large as Java's producer sends.
func writeRecords(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := otherClient(ts, kgo.DefaultProduceTopic(args[0]), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(1048588))
	rng := rand.New(rand.NewPCG(uint64(number(ts, args[1])), 0))
	records := []*kgo.Record{{Value: make([]byte, 1048489)}, {Value: []byte(strings.Repeat("\xff", 1048489))}}
	for int64(len(records)) < number(ts, args[2]) {
		records = append(records, awkwardRecord(rng))
	}
	for _, r := range records {
		r.Partition = rng.Int32N(roundTripPartitions)
	}
	ts.Check(client.ProduceSync(ctx, records...).FirstErr())
}

// same TOPIC TOPIC N compares the first N records of two topics, as another client reads them.
func sameRecords(ts *testscript.TestScript, _ bool, args []string) {
	n := int(number(ts, args[2]))
	want, got := readRecords(ts, args[0], n), readRecords(ts, args[1], n)
	for i := range want {
		if got[i] != want[i] {
			ts.Fatalf("got %.300s\nwant %.300s", got[i], want[i])
		}
	}
}

func readRecords(ts *testscript.TestScript, topic string, n int) (described []string) {
	ctx, client := otherClient(ts, kgo.ConsumeTopics(topic))
	for len(described) < n {
		fetches := client.PollFetches(ctx)
		ts.Check(fetches.Err())
		for r := range fetches.RecordsAll() {
			text := fmt.Sprintf("%d@%06d at %d, key %v %x, value %v %x", r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key != nil, r.Key, r.Value != nil, r.Value)
			described = append(described, fmt.Sprintf("%s, %#v", text, r.Headers))
		}
	}
	slices.Sort(described)
	return described
}
