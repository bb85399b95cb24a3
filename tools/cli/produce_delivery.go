package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/display"
)

// errSettled ends a delivery in which every record was acknowledged.
var errSettled = errors.New("settled")

// A tally counts what became of the records that were read.
type tally struct {
	Records         int64 `json:"records"`
	Bytes           int64 `json:"bytes"` // Of keys and values.
	Failed          int64 `json:"failed"`
	FirstFailedLine int64 `json:"first_failed_line,omitempty"`
	LastSentLine    int64 `json:"last_sent_line,omitempty"` // Shown only after a failure.
}

// A delivery carries records from the input to the brokers.
type delivery struct {
	cluster *cluster
	// abort gives up on every record in flight. The first cause is kept.
	abort context.CancelCauseFunc
	// unsettled counts the records whose fate is not yet in the tally.
	unsettled sync.WaitGroup

	mu     sync.Mutex
	tally  tally
	closed bool // No more records may start.
}

// deliver produces records until the input ends or is bad, ctx is cancelled, or
// one fails. Unless one fails, it waits for all that were read. It closes c.
func deliver(ctx context.Context, c *cluster, input *recordReader, progress *progress) (tally, error) {
	sending, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	d := &delivery{cluster: c, abort: abort}
	var watcher sync.WaitGroup
	watcher.Go(func() { d.watch(sending, progress) })
	defer c.gate.onRejection(abort)()

	// A read of stdin cannot be cancelled, so the reader may be left behind.
	ended := make(chan error, 1)
	go func() { ended <- d.send(sending, input) }()
	var inputErr error
	select {
	case inputErr = <-ended:
	case <-ctx.Done():
		inputErr = fmt.Errorf("%w before the end of the input", context.Cause(ctx))
	case <-sending.Done():
	}

	d.close()
	go func() {
		d.unsettled.Wait()
		abort(errSettled)
	}()
	<-sending.Done()
	watcher.Wait()
	c.client.Close() // Fails whatever is still in flight.
	d.unsettled.Wait()
	if failure := context.Cause(sending); !errors.Is(failure, errSettled) {
		return d.tally, errors.Join(failure, inputErr)
	}
	return d.tally, inputErr
}

func (d *delivery) send(ctx context.Context, input *recordReader) error {
	for {
		record, err := input.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if ctx.Err() != nil || !d.admit(input.line) {
			return nil
		}
		line := input.line
		d.cluster.client.Produce(ctx, record, func(r *kgo.Record, err error) { d.settle(line, r, err) })
	}
}

func (d *delivery) admit(line int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.unsettled.Add(1)
		d.tally.LastSentLine = line
	}
	return !d.closed
}

func (d *delivery) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

func (d *delivery) settle(line int64, r *kgo.Record, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.unsettled.Done()
	if err == nil {
		d.tally.Records++
		d.tally.Bytes += int64(len(r.Key) + len(r.Value))
		return
	}
	if d.tally.Failed++; d.tally.Failed == 1 {
		d.tally.FirstFailedLine = line
		d.abort(d.explain(line, r, err))
	}
	d.tally.FirstFailedLine = min(d.tally.FirstFailedLine, line)
}

func (d *delivery) explain(line int64, r *kgo.Record, err error) error {
	if _, answered := errors.AsType[*kerr.Error](err); !answered && errors.Is(err, kgo.ErrRecordTimeout) {
		return d.cluster.silence()
	}
	return fmt.Errorf("line %d: %w", line, topicError(r.Topic, err, ""))
}

// watch aborts once records have waited for the timeout with none acknowledged.
// The client's own timeout is looked at only between requests, which a frozen
// broker can hold up for much longer.
func (d *delivery) watch(ctx context.Context, progress *progress) {
	defer progress.end()
	progressed, acknowledged := time.Now(), int64(0)
	for pause(ctx) {
		d.mu.Lock()
		now, bytes := d.tally.Records, d.tally.Bytes
		d.mu.Unlock()
		progress.update(time.Now(), func() string { return fmt.Sprintf("%s (%s) so far", counted(now, "record"), display.Size(bytes)) })
		if now != acknowledged || d.cluster.client.BufferedProduceRecords() == 0 {
			progressed, acknowledged = time.Now(), now
		} else if time.Since(progressed) > d.cluster.timeout {
			d.abort(d.cluster.silence())
		}
	}
}
