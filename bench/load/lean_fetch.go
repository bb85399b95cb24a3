package load

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// fetchVersion is the newest without tagged fields.
	fetchVersion    = 11
	fetchBufferSize = 256 << 10
)

// A leanFetcher has one session with each leader.
type leanFetcher map[string]*session

// A session is a fetch loop on one connection (KIP-227). It checks records in
// the connection's buffer, without copying them.
type session struct {
	*consumer
	conn         *leanConn
	partitions   []int32
	moved        []int32 // Partitions whose offset the broker has yet to hear.
	request      *kmsg.FetchRequest
	decompressor kgo.Decompressor
	checked      tally
	records      int // In the current response.
}

func newLeanFetcher(ctx context.Context, c *consumer) (fetcher, error) {
	f := make(leanFetcher)
	for partition, addr := range c.readLeaders {
		if f[addr] == nil {
			conn, err := dialLean(ctx, c.run, addr, fetchBufferSize)
			if err != nil {
				return nil, err
			}
			f[addr] = newSession(c, conn)
		}
		f[addr].partitions = append(f[addr].partitions, int32(partition))
	}
	return f, nil
}

func newSession(c *consumer, conn *leanConn) *session {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.SessionEpoch = fetchVersion, 0
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(fetchMaxWait.Milliseconds()), 1, c.fetchBytes()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: c.cfg.Topic}}
	return &session{consumer: c, conn: conn, request: req, decompressor: kgo.DefaultDecompressor()}
}

func (f leanFetcher) fetch(ctx context.Context) error {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ended := make(chan error, len(f))
	for _, s := range f {
		sessions.Go(func() { ended <- s.loop(ctx) })
	}
	first := <-ended
	for _, s := range f {
		s.conn.Close()
	}
	return first
}

// loop ends only with an error, if only that of its closed connection.
func (s *session) loop(ctx context.Context) error {
	for {
		if err := s.sendRequest(); err != nil {
			return err
		}
		if err := s.readResponse(); err != nil {
			return err
		}
		s.pace(ctx, s.records)
	}
}

func (s *session) sendRequest() error {
	listed, first := s.moved, 0
	if s.request.SessionEpoch == 0 {
		// Without a session the broker serves in our order, so rotate it.
		listed, first = s.partitions, int(uint32(s.conn.requests))
	}
	topics := s.request.Topics[:1]
	entries := topics[0].Partitions[:0]
	for i := range listed {
		entry := kmsg.NewFetchRequestTopicPartition()
		entry.Partition = listed[(first+i)%len(listed)]
		entry.FetchOffset, entry.PartitionMaxBytes = s.offsets[entry.Partition], fetchPartitionBytes
		entries = append(entries, entry)
	}
	topics[0].Partitions = entries
	s.request.Topics = topics[:min(len(entries), 1)]
	s.moved, s.records = s.moved[:0], 0
	return s.conn.send(s.request)
}

func (s *session) readResponse() error {
	c := s.conn
	c.beginResponse()
	c.int32() // Throttle time.
	code, id := c.int16(), c.int32()
	switch evicted := code == kerr.FetchSessionIDNotFound.Code; {
	case code != 0 && !evicted:
		return kerr.ErrorForCode(code)
	case evicted || id == 0:
		s.request.SessionID, s.request.SessionEpoch = 0, 0
	default:
		s.request.SessionID, s.request.SessionEpoch = id, s.request.SessionEpoch%math.MaxInt32+1
	}
	if err := c.eachPartition(s.readPartition); err != nil {
		return err
	}
	return c.endResponse()
}

func (s *session) readPartition(partition int32) error {
	c := s.conn
	if partition < 0 || int(partition) >= len(s.offsets) {
		return fmt.Errorf("%w: it has a partition %d", errMalformed, partition)
	}
	if code := c.int16(); code != 0 {
		return fmt.Errorf("partition %d: %w", partition, kerr.ErrorForCode(code))
	}
	c.bytes(3 * 8)                          // High watermark, last stable offset and log start.
	c.bytes(max(0, int(c.int32())) * 2 * 8) // Aborted transactions.
	c.int32()                               // Preferred replica.
	from := s.offsets[partition]
	if err := s.readBatches(partition, max(0, int(c.int32()))); err != nil {
		return err
	}
	if s.offsets[partition] != from {
		s.moved = append(s.moved, partition)
	}
	return nil
}

// readBatches reads size bytes of batches, of which the last may be cut short.
func (s *session) readBatches(partition int32, size int) error {
	c := s.conn
	for size >= batchPrefixSize {
		prefix := c.bytes(batchPrefixSize)
		if prefix == nil {
			return c.err
		}
		base, length := int64(be.Uint64(prefix)), int(be.Uint32(prefix[batchLengthAt:]))
		if size -= batchPrefixSize; length > size {
			break
		}
		size -= length
		if err := s.checkBatch(partition, base, c.bytes(length)); err != nil {
			return err
		}
	}
	c.bytes(size)
	return nil
}
