package flood

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/engine/batch"
)

// Both versions leave it to the client to wait out a throttle (KIP-219).
const (
	produceVersion = 7
	fetchVersion   = 11
)

// A request is what one lean client sends again and again.
type request struct {
	frame dial.Frame
	// receive counts the next answer's bytes, and returns the pause that it asks for.
	receive func(*dial.Conn) (time.Duration, error)
}

func (f *Flood) newRequest() request {
	if f.cfg.Fetch {
		return request{f.newFetch(), f.receiveFetch}
	}
	return request{f.newProduce(), f.receiveProduce}
}

func (r request) ask(c *dial.Conn) (time.Duration, error) {
	if err := c.Send(r.frame); err != nil {
		return 0, err
	}
	return r.receive(c)
}

// newProduce has a batch for each partition.
func (f *Flood) newProduce() dial.Frame {
	var builder batch.Builder
	for range batchRecords {
		builder.Add(batch.Record{Timestamp: time.Now().UnixMilli(), Value: newValue()})
	}
	topic, records := kmsg.ProduceRequestTopic{Topic: f.cfg.Topic}, builder.Build()
	for p := range f.cfg.Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(p), Records: records})
	}
	return dial.Encode(&kmsg.ProduceRequest{Version: produceVersion, Acks: -1, TimeoutMillis: math.MaxInt32, Topics: []kmsg.ProduceRequestTopic{topic}})
}

func newValue() []byte {
	value := make([]byte, RecordSize)
	rand.Read(value)
	return value
}

func (f *Flood) receiveProduce(c *dial.Conn) (time.Duration, error) {
	resp := kmsg.ProduceResponse{Version: produceVersion}
	err := c.Receive(&resp)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			err = f.count(err, p.Partition, p.ErrorCode, batchRecords*RecordSize)
		}
	}
	return time.Duration(resp.ThrottleMillis) * time.Millisecond, err
}

// newFetch asks for the start of each partition, without a session.
func (f *Flood) newFetch() dial.Frame {
	topic := kmsg.FetchRequestTopic{Topic: f.cfg.Topic}
	for i := range f.cfg.Partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = int32(i), int32(requestBytes/f.cfg.Partitions)
		topic.Partitions = append(topic.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxBytes, req.Topics = fetchVersion, requestBytes, []kmsg.FetchRequestTopic{topic}
	return dial.Encode(req)
}

func (f *Flood) receiveFetch(c *dial.Conn) (time.Duration, error) {
	resp := kmsg.FetchResponse{Version: fetchVersion}
	err := c.Receive(&resp)
	err = errors.Join(err, kerr.ErrorForCode(resp.ErrorCode))
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			err = f.count(err, p.Partition, p.ErrorCode, len(p.RecordBatches))
		}
	}
	return time.Duration(resp.ThrottleMillis) * time.Millisecond, err
}

// count adds a partition's bytes, unless the answer has failed already, or does so here.
func (f *Flood) count(failure error, partition int32, code int16, bytes int) error {
	if failure != nil {
		return failure
	}
	if err := kerr.ErrorForCode(code); err != nil {
		return fmt.Errorf("partition %d: %w", partition, err)
	}
	f.bytes.Add(int64(bytes))
	return nil
}
