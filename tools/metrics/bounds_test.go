package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"millrace/broker/stats"
	"millrace/coordinator/metadata"
)

func TestTopicsKeepTheirPlacesAndTheRestNeverFalls(t *testing.T) {
	r, now := roster{limit: 2}, time.Unix(0, 0)
	for _, step := range []struct {
		what  string
		after time.Duration
		bytes map[string]uint64
		named string
		other uint64
	}{
		{"the busiest are named", 0, map[string]uint64{"a": 30, "b": 20, "c": 10}, "ab", 10},
		{"a busier one does not push them out", time.Minute, map[string]uint64{"a": 31, "b": 20, "c": 100}, "ab", 100},
		{"an idle one gives way", idleTenure, map[string]uint64{"a": 32, "b": 20, "c": 101}, "ac", 100},
		{"only its new traffic is folded", time.Minute, map[string]uint64{"a": 32, "b": 25, "c": 101}, "ac", 105},
		{"a deleted one frees its place", time.Minute, map[string]uint64{"b": 26, "c": 101}, "bc", 105},
		{"idle ones stay while nobody waits", 2 * idleTenure, map[string]uint64{"b": 26, "c": 101}, "bc", 105},
	} {
		topics := map[metadata.TopicID]stats.Topic{}
		for name, n := range step.bytes {
			topics[metadata.TopicID{name[0]}] = stats.Topic{Name: name, Traffic: stats.Traffic{BytesIn: n}}
		}
		now = now.Add(step.after)
		report := r.update(topics, now)
		var named []string
		for _, topic := range report.named {
			named = append(named, topic.Name)
		}
		if slices.Sort(named); strings.Join(named, "") != step.named || report.other.BytesIn != step.other || report.folded != len(topics)-2 {
			t.Fatalf("%s: got %+v", step.what, report)
		}
	}
}

func TestLabelsAreShortPrintableAndDistinct(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", `\`, "#", `"`, "\xff", `\xff`, "é", "\n", "\x1b", "\ufffd"}), 0, 8)
	rapid.Check(t, func(t *rapid.T) {
		start := strings.Repeat("x", rapid.SampledFrom([]int{0, 220, 250, 300}).Draw(t, "length"))
		a, b := start+strings.Join(pieces.Draw(t, "a"), "")+start, start+strings.Join(pieces.Draw(t, "b"), "")+start
		got := label(a)
		if len(got) > maxLabelBytes || !utf8.ValidString(got) || strings.ContainsAny(got, "\n\x1b") {
			t.Fatalf("%q became %q", a, got)
		}
		if a != b && got == label(b) || a != got && got == label(got) {
			t.Fatalf("%q is not the only one to become %q", a, got)
		}
	})
}

func TestOnlyTheLargestLagsAreKept(t *testing.T) {
	p, silent := partition{"orders", 0}, partition{"orders", 1}
	starts, ends := map[partition]int64{p: 0}, map[partition]int64{p: 10_000}
	var commits []commit
	for i := range int64(maxLagSeries + 10) {
		commits = append(commits, commit{fmt.Sprint(i), p, 10_000 - i})
	}
	if r := sumLags(commits, starts, ends); r.complete || len(r.lags) != maxLagSeries || r.lags[maxLagSeries-1].records != 10 {
		t.Errorf("complete: %v, with %d series", r.complete, len(r.lags))
	}
	r := sumLags([]commit{{"g", p, 9_000}, {"g", silent, 0}, {"h", silent, 0}}, starts, ends)
	if r.complete || !slices.Equal(r.lags, []groupLag{{"g", "orders", 1000}}) {
		t.Errorf("with a silent leader: %+v", r)
	}
}

func TestLagIsMeasuredOnceAtATimeAndOnlyOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		c := &lagCache{measure: func(ctx context.Context) (lagReport, error) {
			if runs++; runs == 1 {
				return lagReport{groups: 3}, nil
			}
			<-ctx.Done()
			return lagReport{groups: 4}, errors.New("no answer")
		}}
		want := func(what string, groups, wantRuns int) {
			t.Helper()
			got := c.get().groups
			if synctest.Wait(); got != groups || runs != wantRuns {
				t.Fatalf("%s: %d groups after %d runs", what, got, runs)
			}
		}
		want("the first scrape waits", 3, 1)
		want("the next is served from memory", 3, 1)
		time.Sleep(time.Hour) // On the bubble's clock.
		want("a slow measurement leaves the last", 3, 2)
		want("and is not joined by another", 3, 2)
		time.Sleep(lagTimeout - time.Second)
		want("a failed one leaves nothing", 0, 2)
	})
}
