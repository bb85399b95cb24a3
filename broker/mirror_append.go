package broker

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/broker/wire/mirrorwire"
	"millrace/engine"
	"millrace/replication"
)

// appendRights are what a conditional append needs on its topic. Write alone must not do:
// it dictates offsets and producer ids, and writes markers.
var appendRights = []kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationAlter}

// appendPartCost is what one partition of a conditional append takes beside partCost.
const appendPartCost = int(unsafe.Sizeof(mirrorwire.AppendPartition{}) + unsafe.Sizeof(mirrorwire.AppendResult{}) + unsafe.Sizeof(replication.Conditional{}))

// A mirrorAppend is what a produce has more when it is a conditional append. That travels
// as a Produce with acks=all, and so shares its order, its pacing and its bounds.
type mirrorAppend struct {
	req        mirrorwire.AppendRequest
	conditions []replication.Conditional // Parallel to the partitions.
	resp       mirrorwire.AppendResponse
}

func (p *produce) mirrored() bool { return p.header.Key == mirrorwire.AppendKey }

// carriesBatches reports whether a request is served as a produce.
func carriesBatches(key kmsg.Key) bool { return key == kmsg.Produce || key == mirrorwire.AppendKey }

func (p *produce) decodeAppend(body []byte, maxElements int) error {
	m := &p.mirror
	if err := m.req.Decode(body, maxElements); err != nil {
		return fmt.Errorf("bad MirrorAppend request: %w", err)
	}
	p.req = wire.Produce{Acks: -1, TimeoutMillis: m.req.TimeoutMillis, Partitions: p.req.Partitions[:0], Endpoints: p.req.Endpoints[:0]}
	m.conditions = m.conditions[:0]
	for _, sent := range m.req.Partitions {
		c := replication.Conditional{By: replication.Mirror, Expected: engine.Offset(sent.ExpectedEnd)}
		if sent.Closing {
			c.By = replication.Promotion
		}
		m.conditions = append(m.conditions, c)
		p.req.Partitions = append(p.req.Partitions, wire.ProducePartition{Topic: wire.Topic{ID: sent.TopicID}, Index: sent.Partition, Records: sent.Batches})
	}
	return nil
}

// fillAppendAnswer restates the answer that the produce has, and returns the size of its frame.
func (p *produce) fillAppendAnswer() int {
	m := &p.mirror
	m.resp.Partitions = slices.Grow(m.resp.Partitions[:0], len(p.parts))
	for i := range p.parts {
		out, c := &p.req.Partitions[i], &m.conditions[i]
		result := mirrorwire.AppendResult{
			TopicID: out.Topic.ID, Partition: out.Index, ErrorCode: out.ErrorCode, ErrorMessage: out.ErrorMessage,
			End: -1, Start: -1, LeaderEpoch: -1,
		}
		if code := kerr.TypedErrorForCode(out.ErrorCode); code == nil || code == mirrorwire.ErrMismatch {
			result.End, result.Start, result.LeaderEpoch = int64(c.End), out.LogStartOffset, int32(c.Epoch)
		}
		m.resp.Partitions = append(m.resp.Partitions, result)
	}
	return wire.MaxResponseHeaderSize + m.resp.Size()
}
