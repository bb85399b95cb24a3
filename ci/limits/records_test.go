package limits

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
	"millrace/engine/batch"
)

var recordRows = []row{
	{limit: "max.message.bytes", try: func(r *rig) { r.largestBatch(1_048_588, kerr.MessageTooLarge) }},
	{limit: "`segment.bytes`, for one batch", try: func(r *rig) { r.largestBatch(mib, kerr.RecordListTooLarge, "segment.bytes=1048576") }},
	{limit: "max.inflated.batch.bytes", try: largestInflated},
	{limit: "max.inflated.batch.bytes", variant: "in full", memory: large, try: largestInflated},
	{limit: "message.timestamp.before.max.ms", set: []string{"log.message.timestamp.before.max.ms=1h"}, try: func(r *rig) { r.furthestTime(-1) }},
	{limit: "message.timestamp.after.max.ms", try: func(r *rig) { r.furthestTime(1) }},
	{limit: "max.producer.ids.per.partition", try: func(r *rig) {
		r.createTopic("t", 1)
		r.fill(10_000, kerr.PolicyViolation, func(from, to int) int16 { return r.addProducers("t", 1, from, to) })
	}},
	{limit: "`producer.state.max.bytes`, at 400 bytes", try: mostProducers},
	{limit: "fetch.max.bytes", memory: large, try: func(r *rig) {
		r.createTopic("t", 1)
		for range 56 {
			r.want(nil, r.produce("t", sized(mib, batchSize, record)))
		}
		if got := len(r.fetch("t", 100*mib)); got > 55*mib || got < 54*mib {
			r.Errorf("the answer has %d bytes of records", got)
		}
	}},
	{limit: "fetch.max.bytes", variant: "below one batch", set: []string{"fetch.max.bytes=1024"}, try: func(r *rig) {
		r.createTopic("t", 1)
		for range 2 {
			r.want(nil, r.produce("t", sized(1025, batchSize, record)))
		}
		if got := len(r.fetch("t", mib)); got != 1025 {
			r.Errorf("the answer has %d bytes of records", got)
		}
	}},
}

func (r *rig) largestBatch(most int, refusal *kerr.Error, settings ...string) {
	r.createTopic("t", 1, settings...)
	r.edge(most, refusal, func(n int) int16 { return r.produce("t", sized(n, batchSize, record)) })
	if got := len(r.fetch("t", 10*mib)); got != most {
		r.Errorf("the topic holds %d bytes, not only the batch of %d", got, most)
	}
}

func largestInflated(r *rig) {
	r.createTopic("inflated", 1, "max.message.bytes=8000000") // Snappy packs no tighter.
	for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
		most := r.fitted()["max.inflated.batch.bytes"]
		r.want(kerr.MessageTooLarge, r.produce("inflated", inflatingTo(most+1, codec)))
		largest := produceRequest("inflated", inflatingTo(most, codec))
		for _, resp := range atOnce[*kmsg.ProduceResponse](r, 6, func(int) kmsg.Request { return largest }) {
			r.want(nil, produceError(resp))
		}
	}
}

func inflatingTo(size int, codec batch.Codec) batch.Batch {
	value := sized(batch.HeaderSize+size, func(v []byte) int { return len(record(v)) }, func(v []byte) []byte { return v })
	return build(&batch.Builder{Codec: codec, Level: 1}, time.Now(), value)
}

// furthestTime tries ten seconds to each side of an hour ahead, or behind.
func (r *rig) furthestTime(sign int) {
	at := func(d time.Duration) int16 {
		return r.produce(witness, build(new(batch.Builder), time.Now().Add(time.Duration(sign)*d), nil))
	}
	r.want(kerr.InvalidTimestamp, at(time.Hour+10*time.Second))
	r.want(nil, at(time.Hour-10*time.Second))
}

func mostProducers(r *rig) {
	const partitions = 100
	r.createTopic("crowded", partitions)
	most := r.budget() / 4 / 400 / partitions
	got := r.untilRefused(most, kerr.PolicyViolation, func(i int) int16 { return r.addProducers("crowded", partitions, i, i+1) })
	if got < most*9/10 { // Shards may have unequal shares of the topic.
		r.Errorf("only %d producers of %d fit", got, most)
	}
	r.want(nil, r.addProducers("crowded", partitions, 0, 1))
	r.want(nil, r.addProducers(witness, 1, 0, 1))
}

// addProducers has each write its first batch to each partition.
func (r *rig) addProducers(topic string, partitions, from, to int) (code int16) {
	pipeline(r, to-from, func(i int) kmsg.Request {
		first := build(&batch.Builder{Producer: &batch.Producer{ID: int64(from + i)}}, time.Now(), nil)
		return produceRequest(topic, slices.Repeat([]batch.Batch{first}, partitions)...)
	}, func(_ int, resp *kmsg.ProduceResponse) { code = max(code, produceError(resp)) })
	return code
}

func build(b *batch.Builder, at time.Time, value []byte) batch.Batch {
	b.Add(batch.Record{Timestamp: at.UnixMilli(), Value: value})
	return b.Build()
}

func record(value []byte) batch.Batch { return build(new(batch.Builder), time.Now(), value) }

// produceRequest sends each batch to the partition of its index.
func produceRequest(topic string, batches ...batch.Batch) kmsg.Request {
	partitions := each(0, len(batches), func(i int) kmsg.ProduceRequestTopicPartition {
		return kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batches[i]}
	})
	return &kmsg.ProduceRequest{
		Version: 8, Acks: -1, TimeoutMillis: int32(node.Patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

func produceError(resp *kmsg.ProduceResponse) int16 {
	return firstError(resp.Topics[0].Partitions, func(p kmsg.ProduceResponseTopicPartition) int16 { return p.ErrorCode })
}

func (r *rig) produce(topic string, batches ...batch.Batch) int16 {
	r.Helper()
	return produceError(ask[*kmsg.ProduceResponse](r, produceRequest(topic, batches...)))
}

// fetch reads partition 0 from its start.
func (r *rig) fetch(topic string, maxBytes int32) []byte {
	return ask[*kmsg.FetchResponse](r, node.FetchRequest(topic, 0, 0, maxBytes)).Topics[0].Partitions[0].RecordBatches
}
