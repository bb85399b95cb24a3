package tally

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the number that every input and output topic must have.
const Partitions = 4

const keyPrefix = "customer-"

func keyOf(n int) []byte { return strconv.AppendInt([]byte(keyPrefix), int64(n), 10) }

// numberOf undoes keyOf, for a number under limit.
func numberOf(key []byte, limit int) (int, bool) {
	digits, prefixed := strings.CutPrefix(string(key), keyPrefix)
	n, err := strconv.Atoi(digits)
	return n, prefixed && err == nil && n >= 0 && n < limit
}

func record(key int, at time.Time, value []byte) *kgo.Record {
	return &kgo.Record{Key: keyOf(key), Value: value, Timestamp: at, Partition: int32(key % Partitions)}
}

func write(ctx context.Context, broker, topic string, records iter.Seq[*kgo.Record]) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	if err != nil {
		return err
	}
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for r := range records {
		if client.Produce(ctx, r, outcome.Promise()); ctx.Err() != nil {
			break
		}
	}
	if err := outcome.Err(); err != nil {
		return fmt.Errorf("writing to %q: %w", topic, err)
	}
	return ctx.Err()
}

// readCounts visits every committed result in a topic that nothing writes to any more.
func readCounts(ctx context.Context, broker, topic string, visit func(key []byte, count int64) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err != nil {
		return err
	}
	unread := map[int32]bool{}
	for p, end := range ends[topic] {
		if end.Offset > 0 {
			unread[p] = true
		}
	}
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %q: %w", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= ends[topic][r.Partition].Offset {
				delete(unread, r.Partition)
			}
			if err := visitCount(r, visit); err != nil {
				return fmt.Errorf("offset %d of %s-%d: %w", r.Offset, topic, r.Partition, err)
			}
		}
	}
	return nil
}

func visitCount(r *kgo.Record, visit func(key []byte, count int64) error) error {
	switch {
	case r.Attrs.IsControl():
		return nil
	case !r.Attrs.IsTransactional():
		return fmt.Errorf("the result for %q was not written in a transaction", r.Key)
	case len(r.Value) != 8:
		return fmt.Errorf("%q is not a count", r.Value)
	}
	return visit(r.Key, int64(binary.BigEndian.Uint64(r.Value)))
}
