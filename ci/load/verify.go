package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/ci/node"
)

// ErrLost says that the broker cannot show a record that it promised.
var ErrLost = errors.New("promised records are lost")

// Verify fails the test if Check finds a fault.
func (l *Ledger) Verify(t *testing.T, n *node.Node) {
	t.Helper()
	if err := l.Check(node.Context(t), n); err != nil {
		t.Fatal(err)
	}
}

// Check reads every partition in full. It must hold all that was promised and
// nothing that was not sent, each record in its place. What Check has read counts
// as promised from then on.
func (l *Ledger) Check(ctx context.Context, n *node.Node) error {
	client := n.Client(kgo.MaxVersions(kversion.V2_4_0())) // Fetch still names its topics.
	defer client.Close()
	var faults []error
	for a := range l.accounts {
		faults = append(faults, a.check(ctx, client.SeedBrokers()[0]))
	}
	return errors.Join(faults...)
}

// check fetches by hand, since a consumer would retry past errors and drop repeats.
func (a *account) check(ctx context.Context, broker *kgo.Broker) error {
	for next := a.start; ; {
		resp, err := node.FetchRequest(a.Name, a.index, next, 4<<20).RequestWith(ctx, broker)
		if err != nil {
			return fmt.Errorf("%v: %w", a, err)
		}
		answer := &resp.Topics[0].Partitions[0]
		switch err := kerr.ErrorForCode(answer.ErrorCode); {
		case errors.Is(err, kerr.OffsetOutOfRange):
			if next, err = a.skipTrimmed(ctx, broker, next); err != nil {
				return err
			}
			continue
		case errors.Is(err, kerr.KafkaStorageError), errors.Is(err, kerr.UnknownTopicOrPartition):
			return fmt.Errorf("%w: %v at offset %d: %w", ErrLost, a, next, err)
		case err != nil:
			return fmt.Errorf("%v at offset %d: %w", a, next, err)
		case next == answer.HighWatermark:
			return a.checkEnd(next)
		}
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: next}, answer, kgo.DefaultDecompressor(), nil)
		if next, err = a.checkRecords(next, fetched); err != nil {
			return err
		}
	}
}

func (a *account) checkRecords(next int64, fetched kgo.FetchPartition) (int64, error) {
	if fetched.Err != nil {
		return 0, fmt.Errorf("%w: %v after offset %d: %w", ErrLost, a, next, fetched.Err)
	}
	for _, record := range fetched.Records {
		if record.Offset != next {
			return 0, fmt.Errorf("%w: %v skips from offset %d to %d", ErrLost, a, next, record.Offset)
		}
		if err := a.checkValue(record); err != nil {
			return 0, err
		}
		next++
	}
	return next, nil
}

func (a *account) checkValue(record *kgo.Record) error {
	if want := a.value(record.Offset); !bytes.Equal(record.Value, want) {
		return fmt.Errorf("%w: %v holds %.40q (%d bytes) in place of %.40q (%d bytes)", ErrLost, a, record.Value, len(record.Value), want, len(want))
	}
	return nil
}

func (a *account) checkEnd(end int64) error {
	if end < a.promised {
		return fmt.Errorf("%w: %v ends at %d, and was promised up to %d", ErrLost, a, end, a.promised)
	}
	if end > a.sent {
		return fmt.Errorf("%v ends at %d, but was sent only up to %d", a, end, a.sent)
	}
	a.promised = end
	return nil
}

// skipTrimmed moves to the log start, if retention explains why next is gone.
func (a *account) skipTrimmed(ctx context.Context, broker *kgo.Broker, next int64) (int64, error) {
	start, err := node.LogStart(ctx, broker, a.Name, a.index)
	if err != nil {
		return 0, fmt.Errorf("%v: finding the log start: %w", a, err)
	}
	const maxFraming = 100 // Of a record in a batch of its own.
	var kept int64
	for offset := start; offset < a.sent && kept < a.RetentionBytes; offset++ {
		kept += int64(len(a.value(offset))) + maxFraming
	}
	if start <= next || a.RetentionBytes == 0 || kept < a.RetentionBytes {
		return 0, fmt.Errorf("%w: %v lacks offset %d; it starts at %d and keeps at most %d bytes", ErrLost, a, next, start, kept)
	}
	a.start = start
	return start, nil
}
