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

// storedBatches fetches a partition's batches without unpacking them.
func storedBatches(t *testing.T, n *node.Node, p partition) []kmsg.RecordBatch {
	conn := n.Client(kgo.MaxVersions(kversion.V2_4_0())) // Fetch still names its topics.
	defer conn.Close()
	var batches []kmsg.RecordBatch
	for offset := int64(0); ; {
		resp, err := node.FetchRequest(p.topic, p.index, offset, 4<<20).RequestWith(node.Context(t), conn.SeedBrokers()[0])
		check(t, err)
		answer := resp.Topics[0].Partitions[0]
		check(t, kerr.ErrorForCode(answer.ErrorCode))
		if offset == answer.HighWatermark {
			return batches
		}
		// The last batch of an answer may be cut short.
		var b kmsg.RecordBatch
		for data := answer.RecordBatches; b.ReadFrom(data) == nil; data = data[12+b.Length:] {
			batches = append(batches, b)
			offset = b.FirstOffset + int64(b.LastOffsetDelta) + 1
		}
	}
}

func (tp topic) checkCodec(batches []kmsg.RecordBatch) error {
	const codecBits, tooSmallToShrink = 0x07, 2048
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
