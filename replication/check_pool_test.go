package replication

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

func TestBatchesThatShareAJobKeepTheirOrderAndTheirOwnFates(t *testing.T) {
	const count, size, damaged = 3 * checkJobBatches, 2000, 7
	r := newRig(t, nil)
	r.assignment.Rules.Codec = batch.Snappy
	r.publish(r.nodes...)
	leader := r.nodes[0]
	all, values := make([]*sent, count), make([][]byte, count)
	for i := range all {
		if values[i] = bytes.Repeat([]byte{byte(i)}, size); i%3 == 0 { // Noise grows, and cannot stay in place.
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(values[i])
		}
		var b batch.Builder
		b.Add(batch.Record{Timestamp: leader.machine.Now().UnixMilli(), Value: values[i]})
		s := &sent{rig: r}
		s.Produce, all[i] = Produce{Batch: b.Build(), AcksAll: true, Done: func() { s.done = true }}, s
	}
	all[damaged].Batch[size]++
	frames := make([]batch.Batch, count)
	leader.do(func() {
		for i, s := range all {
			frames[i] = s.Batch
			leader.replica().Produce(&s.Produce)
		}
	})
	var next engine.Offset
	for i, s := range all {
		if i == damaged {
			s.want(kerr.CorruptMessage)
			continue
		}
		if s.want(nil); s.BaseOffset != next || (s.Grew > 0) != (i%3 == 0) {
			t.Fatalf("batch %d is at offset %d, and grew by %d", i, s.BaseOffset, s.Grew)
		}
		if next++; s.Grew == 0 {
			wantSnappyOf(t, frames[i][:s.StoredBytes], values[i])
		}
	}
	if held := leader.checks.rewritten; held != 0 {
		t.Errorf("%d bytes still count as rewritten", held)
	}
}

func wantSnappyOf(t *testing.T, b batch.Batch, value []byte) {
	t.Helper()
	if !b.Intact() || b.Codec() != batch.Snappy || b.Count() != 1 {
		t.Fatalf("the batch's header is %x", b[:batch.HeaderSize])
	}
	for record, err := range new(batch.Checker).Records(b, 1<<20) {
		if err != nil || !bytes.Equal(record.Value, value) {
			t.Fatalf("the value has changed: %v", err)
		}
	}
}
