package flood

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/engine/batch"
)

const produceVersion = 7

// Deaf ignores the throttle. It sends one request over and over, without waiting for
// answers, so it is held only by a broker that does not read.
func Deaf(ctx context.Context, f *Flood) error {
	frame := f.newRequest()
	return f.connected(ctx, func(c *dial.Conn) error {
		sending := make(chan struct{})
		go func() {
			defer close(sending)
			for err := error(nil); err == nil; { // Receiving fails too, and says more.
				err = c.Send(frame)
			}
		}()
		var err error
		for err == nil {
			err = f.receive(c)
		}
		c.Abort()
		<-sending
		return err
	})
}

// Reconnecting ignores the throttle too, and leaves a muted connection behind: it
// connects and logs in anew for each request.
func Reconnecting(ctx context.Context, f *Flood) (err error) {
	for frame := f.newRequest(); err == nil; {
		err = f.connected(ctx, func(c *dial.Conn) error {
			if err := c.Send(frame); err != nil {
				return err
			}
			return f.receive(c)
		})
	}
	return err
}

// connected lends use a new connection. When ctx ends it is reset, or the kernel would go on
// feeding the broker from its buffers.
func (f *Flood) connected(ctx context.Context, use func(*dial.Conn) error) error {
	c, err := f.cfg.Security.Dial(ctx, f.cfg.Addr)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.Abort)()
	return use(c)
}

// newRequest has a batch for each partition.
func (f *Flood) newRequest() dial.Frame {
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

func (f *Flood) receive(c *dial.Conn) error {
	resp := kmsg.ProduceResponse{Version: produceVersion}
	if err := c.Receive(&resp); err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			f.bytes.Add(batchRecords * RecordSize)
		}
	}
	return nil
}
