package mirror

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
)

// appendTimeout bounds how long a partition that cannot commit delays the answers behind its own.
const appendTimeout = 5 * time.Second

// ErrNotMillrace says that a side cannot be a target.
var ErrNotMillrace = errors.New("the broker has no conditional append; only Millrace can be a mirror's target")

// Append is one conditional append, without retries; with no batches it only probes the log's end.
// The result is also valid with mirrorwire.ErrMismatch.
func (s *Side) Append(ctx context.Context, at Place, expectedEnd int64, closing bool, batches []byte) (mirrorwire.AppendResult, error) {
	if at.Leader == "" {
		return mirrorwire.AppendResult{}, kerr.LeaderNotAvailable
	}
	part := mirrorwire.AppendPartition{TopicID: at.ID, Partition: at.Index, ExpectedEnd: expectedEnd, Closing: closing, Batches: batches}
	var results []mirrorwire.AppendResult
	err := s.with(ctx, at.Leader, func(c *conn) (err error) {
		if err = c.sendAppend([]mirrorwire.AppendPartition{part}); err == nil {
			results, err = c.receiveAppend(1)
		}
		return err
	})
	if err != nil {
		return mirrorwire.AppendResult{}, err
	}
	return results[0], appendError(results[0])
}

// Ask sends the broker at an address a request that franz-go does not know, without retries.
func (s *Side) Ask(ctx context.Context, address string, req kmsg.Request, resp kmsg.Response) error {
	return s.with(ctx, address, func(c *conn) error {
		_, err := c.ask(req, resp, nil)
		return err
	})
}

func appendError(result mirrorwire.AppendResult) error {
	return explained(kerr.ErrorForCode(result.ErrorCode), result.ErrorMessage)
}

// sendAppend encodes the request without its batches, which are written from where they lie.
func (c *conn) sendAppend(parts []mirrorwire.AppendPartition) error {
	req := mirrorwire.AppendRequest{TimeoutMillis: int32(appendTimeout.Milliseconds()), Partitions: make([]mirrorwire.AppendPartition, len(parts))}
	for i, part := range parts {
		part.Batches = nil
		req.Partitions[i] = part
	}
	c.sent++
	c.out = c.formatter.AppendRequest(c.out[:0], &req, c.sent)
	pieces := make([][]byte, 0, 2*len(parts))
	size, begin, end := len(c.out)-4, 0, len(c.out)-len(parts)*mirrorwire.AppendPartitionSize
	for _, part := range parts {
		end += mirrorwire.AppendPartitionSize
		binary.BigEndian.PutUint32(c.out[end-4:], uint32(len(part.Batches)))
		pieces = append(pieces, c.out[begin:end], part.Batches)
		size, begin = size+len(part.Batches), end
	}
	binary.BigEndian.PutUint32(c.out, uint32(size))
	return c.write(pieces...)
}

func (c *conn) receiveAppend(partitions int) ([]mirrorwire.AppendResult, error) {
	var resp mirrorwire.AppendResponse
	body, err := c.receive(nil)
	if err == nil {
		err = resp.ReadFrom(body)
	}
	if err == nil && len(resp.Partitions) != partitions {
		err = fmt.Errorf("the broker answered for %d partitions of %d", len(resp.Partitions), partitions)
	}
	return resp.Partitions, err
}
