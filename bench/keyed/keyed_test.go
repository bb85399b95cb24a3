package keyed

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/internal/testnode"
	"millrace/bench/peer"
)

var small = Topic{Name: "keyed", Partitions: 2, Keys: 4501, SegmentBytes: 1 << 20}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error %v, want %q", err, want)
	}
}

func TestCheckPassesOnlyAfterCompaction(t *testing.T) {
	broker := peer.Broker{Addr: testnode.Start(t, 0)}
	err := broker.With(func(c *peer.Client) error {
		if err := small.Write(t.Context(), c); err != nil {
			return err
		}
		wantProgress := func(want float64) {
			if got, err := small.Progress(t.Context(), c); got != want || err != nil {
				t.Errorf("the progress is %v (%v), want %v", got, err, want)
			}
		}
		wantProgress(0)
		wantError(t, small.Check(t.Context(), broker.Addr), "offset 0 should be gone")
		if err := small.Compact(t.Context(), c, time.Minute); err != nil {
			return err
		}
		wantProgress(1)
		return small.Check(t.Context(), broker.Addr)
	})
	if err != nil {
		t.Error(err)
	}
}

func TestCheckFindsALostOrChangedRecord(t *testing.T) {
	var second record
	small.fill(&second, 0, 2)
	for offset, want := range map[int64]string{1: "has changed", 2: "at offset 1, is lost"} {
		k := checker{Topic: small, next: make([]int64, small.Partitions)}
		wantError(t, k.check(&kgo.Record{Offset: offset, Key: second.key, Value: second.value}), want)
	}
}
