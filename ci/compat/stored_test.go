package compat

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/ci/node"
)

// Bits of a batch's attributes.
const (
	codecBits        = 0x07
	deleteHorizonBit = 0x40
)

// storedBatches fetches a partition's batches without unpacking them.
func storedBatches(t *testing.T, n *node.Node, p partition) []kmsg.RecordBatch {
	conn := n.Client(kgo.MaxVersions(kversion.V2_4_0())) // Fetch still names its topics.
	defer conn.Close()
	var batches []kmsg.RecordBatch
	for offset, ctx := int64(0), node.Context(t); ; {
		resp, err := node.FetchRequest(p.topic, p.index, offset, 4<<20).RequestWith(ctx, conn.SeedBrokers()[0])
		check(t, err)
		answer := resp.Topics[0].Partitions[0]
		check(t, kerr.ErrorForCode(answer.ErrorCode))
		if offset == answer.HighWatermark {
			return batches
		}
		// The last batch of an answer may be cut short.
		var b kmsg.RecordBatch
		asked := offset
		for data := answer.RecordBatches; b.ReadFrom(data) == nil; data = data[12+b.Length:] {
			batches = append(batches, b)
			offset = b.FirstOffset + int64(b.LastOffsetDelta) + 1
		}
		// An answer may be empty while compaction replaces a segment.
		if offset <= asked && len(answer.RecordBatches) > 0 {
			t.Fatalf("%v: a fetch at offset %d, below the end at %d, got %d bytes that lead no further", p, asked, answer.HighWatermark, len(answer.RecordBatches))
		}
	}
}

func (tp topic) checkCodec(batches []kmsg.RecordBatch) error {
	const tooSmallToShrink = 2048
	err := errors.New("no batch is stored with " + tp.stored.String())
	for _, b := range batches {
		switch got := codec(b.Attributes & codecBits); {
		case got == tp.stored:
			err = nil
		case got == none && !tp.recompress && len(b.Records) < tooSmallToShrink:
			// Clients send a batch plain if compressing it gains nothing.
		default:
			return fmt.Errorf("the batch of %d bytes at offset %d is stored with %s", len(b.Records), b.FirstOffset, got)
		}
	}
	return err
}
