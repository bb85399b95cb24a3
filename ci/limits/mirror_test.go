package limits

import (
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/ci/node"
	"millrace/engine/batch"
)

var mirrorRows = []row{
	{page: "mirror-protocol.md", limit: "at most 256 MiB", memory: large, set: []string{"socket.request.max.bytes=257MiB"}, try: func(r *rig) {
		add := r.newMirror()
		r.edge(256*mib, kerr.MessageTooLarge, func(n int) int16 { return add(0, sized(n, batchSize, record)) })
	}},
	{page: "replication.md", limit: "a batch at most 256 MiB", memory: large, set: []string{"socket.request.max.bytes=257MiB"}, try: func(r *rig) {
		r.createTopic("t", 1, "max.message.bytes=300000000")
		r.edge(256*mib, kerr.MessageTooLarge, func(n int) int16 { return r.produce("t", sized(n, batchSize, record)) })
	}},
	{page: "mirror-protocol.md", limit: "stay within 2^62", try: func(r *rig) {
		add := r.newMirror()
		r.edge(1<<62, kerr.InvalidRecord, func(end int) int16 { return add(batch.Offset(end-1), record(nil)) })
	}},
	{page: "mirror-protocol.md", limit: "inflated only for a compacted topic", try: func(r *rig) {
		add := r.newMirror("cleanup.policy=compact")
		r.edge(r.fitted()["max.inflated.batch.bytes"], kerr.MessageTooLarge, func(n int) int16 { return add(0, inflatingTo(n, batch.Zstd)) })
	}},
	{page: "operations.md", limit: "Compaction streams such a batch", memory: 256 * mib, set: []string{"log.cleaner.backoff.ms=100"}, try: largestCompacted},
}

// largestCompacted has each codec's batch lose its small record, and keep one that is most of the node's memory.
func largestCompacted(r *rig) {
	const codecs = int(batch.Zstd)
	add := r.newMirror("segment.ms=1", "min.cleanable.dirty.ratio=0")
	value, next := make([]byte, 192*mib-kib), batch.Offset(0)
	put := func(b *batch.Builder, records ...batch.Record) {
		for _, record := range records {
			record.Timestamp = time.Now().UnixMilli()
			b.Add(record)
		}
		r.want(nil, add(next, b.Build()))
		next += batch.Offset(len(records))
	}
	for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
		put(&batch.Builder{Codec: codec}, batch.Record{Key: []byte("old")}, batch.Record{Key: []byte(codec.String()), Value: value})
	}
	r.want(nil, r.alter(kmsg.ConfigResourceTypeTopic, "cleanup.policy", func(string) string { return "compact" }, "t"))
	for offset := 0; offset < 2*codecs; offset += 2 {
		var stays batch.Batch
		node.Await(r.T, "compaction", func() bool {
			put(new(batch.Builder), batch.Record{Key: []byte("old")})
			stays = ask[*kmsg.FetchResponse](r, node.FetchRequest("t", 0, int64(offset), 1)).Topics[0].Partitions[0].RecordBatches
			return stays.Count() == 1
		})
		for got, err := range new(batch.Checker).Records(stays[:stays.Size()], 192*mib) {
			if err != nil || got.Offset != batch.Offset(offset+1) || len(got.Value) != len(value) {
				r.Errorf("at offset %d are %d bytes: %v", got.Offset, len(got.Value), err)
			}
		}
	}
}

// newMirror creates a topic called t, and returns how to append to it.
func (r *rig) newMirror(settings ...string) func(batch.Offset, batch.Batch) int16 {
	const topic = "t"
	r.createTopic(topic, 1, append(settings, "mirror.state=following")...)
	topics, err := kadm.NewClient(r.node.Client()).ListTopics(node.Context(r.T), topic)
	node.Check(r.T, err)
	var end int64
	return func(at batch.Offset, b batch.Batch) int16 {
		b.Place(at, 0)
		result := ask[*mirrorwire.AppendResponse](r, &mirrorwire.AppendRequest{
			TimeoutMillis: int32(node.Patience.Milliseconds()),
			Partitions:    []mirrorwire.AppendPartition{{TopicID: topics[topic].ID, ExpectedEnd: end, Batches: b}},
		}).Partitions[0]
		end = max(end, result.End)
		return result.ErrorCode
	}
}
