package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/engine/batch"
)

func TestOnlyWholeBatchesOfTodaysFormatAreTaken(t *testing.T) {
	first, second := build(nil, time.Now(), "a", "b"), build(nil, time.Now(), "c")
	second.Place(2, 0)
	old, tiny := slices.Clone(second), slices.Clone(second)
	old[magicAt], tiny[11] = 1, 3
	for name, c := range map[string]struct {
		records, want []byte
		from          int64
		err           error
	}{
		"cut off":           {records: slices.Concat(first, second[:len(second)-1]), want: first},
		"cut in its header": {records: slices.Concat(first, second[:20]), want: first},
		"begun below":       {records: first, from: 1, want: first},
		"ended below":       {records: slices.Concat(first, second), from: 2, want: second},
		"old, later":        {records: slices.Concat(first, old), want: first},
		"old":               {records: old[:30], err: ErrOldFormat},
		"too short":         {records: tiny, err: ErrMalformed},
	} {
		if got, err := wholeBatches(c.records, c.from); !bytes.Equal(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%s: got %d bytes and %v", name, len(got), err)
		}
	}
}

func TestACompactedBatchIsStillTheSame(t *testing.T) {
	now := time.Now()
	full := build(nil, now, "a", "b", "c")
	var sieve batch.Sieve
	_, err := sieve.Sift(full, func(r batch.Keyed) bool { return r.Offset == 1 })
	must(t, err)
	thinned := sieve.Rebuild(full, now.UnixMilli()+1000)
	if !sameBatch(full, thinned) || !sameBatch(thinned, full) {
		t.Error("compaction was taken for divergence")
	}
	if sameBatch(build(nil, now, "a", "x", "c"), thinned) || sameBatch(build(nil, now, "a", "b"), thinned) {
		t.Error("other records were taken for the same")
	}
}

func TestSettingsThatDecideWhatIsKeptAreCopiedEvenIfInherited(t *testing.T) {
	values, refused := carried(Settings{
		Values: map[string]string{"retention.ms": "-1", "segment.ms": "5", "message.format.version": "2.8", "min.insync.replicas": "2", StateSetting: Following},
		Own:    map[string]bool{"message.format.version": true, "min.insync.replicas": true, StateSetting: true},
	})
	if got := fmt.Sprint(values, refused); got != "map[retention.ms:-1] [message.format.version]" {
		t.Errorf("got %s", got)
	}
}

func TestAStartThatIsUnknownIsNotGuessed(t *testing.T) {
	source := Topic{Name: "t", Partitions: make([]Place, 2)}
	starts := kadm.ListedOffsets{"t": {1: {Offset: 5}}}
	if trimmed, err := trimmedPartitions(starts, source); err == nil {
		t.Errorf("without partition 0, got %v", trimmed)
	}
	starts["t"][0] = kadm.ListedOffset{}
	if trimmed, err := trimmedPartitions(starts, source); err != nil || !slices.Equal(trimmed, []string{"1:5"}) {
		t.Errorf("got %v, %v", trimmed, err)
	}
}

func TestWhatExpiresAfterACopyIsMadeIsNotExcused(t *testing.T) {
	r := &run{trimmed: "1:5,12:70"}
	if got := fmt.Sprint(r.mayBeginAt(1, 5), r.mayBeginAt(1, 6), r.mayBeginAt(2, 1), r.mayBeginAt(12, 70)); got != "true false false true" {
		t.Errorf("got %s", got)
	}
}

func TestTheLimitAllowsOneBurstAndThenItsRate(t *testing.T) {
	limit, now := limiter{rate: 1000}, time.Now()
	for i, want := range []time.Duration{0, 250 * time.Millisecond, 500 * time.Millisecond} {
		if got := limit.charge(250, now); got != want {
			t.Errorf("charge %d waits %v, want %v", i, got, want)
		}
	}
	if got := limit.charge(1250, now.Add(time.Hour)); got != time.Second {
		t.Errorf("after an idle hour it waits %v", got)
	}
}

func TestAPatternCannotEscapeItsAnchors(t *testing.T) {
	if _, err := Pattern("a)|(b"); err == nil {
		t.Error("it was accepted")
	}
}
