package tally

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEachBucketEndsAtItsBound(t *testing.T) {
	for i := range buckets - 1 {
		if at, above := bucketOf(bound(i)), bucketOf(bound(i)+1); at != i || above != i+1 {
			t.Errorf("bucket %d ends at %d, but that is in %d and the next value in %d", i, bound(i), at, above)
		}
	}
	if bound(buckets-2) != Max || bucketOf(math.MaxUint64) != buckets-1 {
		t.Errorf("the last bound is %d", bound(buckets-2))
	}
}

func TestHistogramAgreesWithItsValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h Histogram
		for _, v := range rapid.SliceOf(rapid.IntRange(-5, 2*Max)).Draw(t, "earlier") {
			h.Observe(v)
		}
		earlier, values, sum := h, rapid.SliceOfN(rapid.IntRange(0, Max), 1, 200).Draw(t, "values"), 0
		for _, v := range values {
			h.Observe(v)
			sum += v
		}
		slices.Sort(values)
		diff := h.Since(&earlier)
		if diff.Count() != uint64(len(values)) || diff.Sum() != uint64(sum) {
			t.Fatalf("count %d, sum %d", diff.Count(), diff.Sum())
		}
		for bound, count := range diff.Doublings() {
			if want, _ := slices.BinarySearch(values, int(bound)+1); count != uint64(want) {
				t.Fatalf("%d values up to %d, want %d", count, bound, want)
			}
		}
		for _, q := range []float64{0.5, 0.99, 1} {
			want := float64(values[int(math.Ceil(q*float64(len(values))))-1])
			if got := diff.Quantile(q); math.Abs(got-want) > max(1, want/4) {
				t.Fatalf("quantile %v is %v, want %v", q, got, want)
			}
		}
		if earlier.Add(diff); earlier != h {
			t.Fatal("Add does not undo Since")
		}
	})
}

func TestLatencyAtItsEnds(t *testing.T) {
	var l Latency
	if got := l.Quantile(0.99); got != 0 {
		t.Errorf("an empty histogram gives %v", got)
	}
	l.Observe(-time.Second)
	l.Observe(time.Hour)
	if l.Sum() != time.Hour || l.Quantile(0.5) > time.Microsecond || l.Quantile(1) != Max*time.Microsecond {
		t.Errorf("sum %v, median %v, maximum %v", l.Sum(), l.Quantile(0.5), l.Quantile(1))
	}
}
