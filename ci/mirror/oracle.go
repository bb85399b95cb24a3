package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
)

// awaitCopy waits until the copy of a topic that nobody writes has its bounds.
func (l link) awaitCopy(topic string) {
	l.t.Helper()
	eventually(l.t, "the copy of "+topic, func(ctx context.Context) error {
		want, sourceErr := l.source.bounds(ctx, topic)
		got, targetErr := l.target.bounds(ctx, l.copyOf(topic))
		if err := errors.Join(sourceErr, targetErr); err != nil || slices.Equal(got, want) {
			return err
		}
		return fmt.Errorf("the source has %+v, and the target %+v", want, got)
	})
}

// mustBeIdentical wants equal bounds, equal records under both isolation levels, and equal bytes.
func (l link) mustBeIdentical(topic string) {
	l.t.Helper()
	l.compare(topic, func(name string, got, want partition) {
		mustEqual(l.t, name+", read_uncommitted", got.uncommitted.records, want.uncommitted.records)
		mustEqual(l.t, name+", read_committed", got.committed.records, want.committed.records)
		mustEqual(l.t, name+", as stored", got.uncommitted.batches, want.uncommitted.batches)
	})
}

func (l link) compare(topic string, judge func(name string, got, want partition)) {
	l.t.Helper()
	l.awaitCopy(topic)
	want, got := l.source.read(topic), l.target.read(l.copyOf(topic))
	if len(got) != len(want) {
		l.t.Fatalf("%s has %d partitions, and its copy %d", topic, len(want), len(got))
	}
	for p := range want {
		if got[p].bounds != want[p].bounds {
			l.t.Fatalf("%s-%d has %+v, and its copy %+v", topic, p, want[p].bounds, got[p].bounds)
		}
		judge(fmt.Sprintf("the copy of %s-%d", topic, p), got[p], want[p])
	}
}

// mustEqual shows the first difference.
func mustEqual[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: item %d is\n%.600s\nin place of\n%.600s", what, i, fmt.Sprintf("%+v", got[i]), fmt.Sprintf("%+v", want[i]))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d items in place of %d", what, len(got), len(want))
	}
}
