package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"millrace/bench/results"
)

// A site is a Markdown file, and a directory for its plots.
type site struct{ markdown, plots string }

func newSite(t *testing.T, text string) site {
	t.Helper()
	dir := t.TempDir()
	s := site{filepath.Join(dir, "BENCHMARKS.md"), filepath.Join(dir, "docs", "plots")}
	if err := os.WriteFile(s.markdown, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s site) write(t *testing.T, run *results.Run) string {
	t.Helper()
	if err := Write(run, s.markdown, s.plots); err != nil {
		t.Fatal(err)
	}
	return read(t, s.markdown)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestWriteLeavesProseAlone(t *testing.T) {
	const before, between, after = "# Mine\n\nBefore.  \n", "\n\n<!-- a remark -->\nBetween.\n", "\nAfter."
	s := newSite(t, before+"<!-- begin bulk -->stale<!-- end bulk -->"+between+"<!-- begin targets --><!-- end targets -->"+after)
	text := s.write(t, madeUp())
	prose := regexp.MustCompile(`(?s)<!-- begin .*?<!-- end \S+ -->`).ReplaceAllString(text, "")
	if !strings.HasPrefix(prose, before+between+after+"\n\n## Set-up\n") || strings.Contains(text, "stale") || strings.Contains(text, "## Bulk") {
		t.Errorf("got:\n%s", text)
	}
	wantText(t, text,
		"Of 32 targets: 32 met, 0 missed, 0 not measured.",
		"| Millrace | 900 (864–936) | 1.05 (1.01–1.09) |",
		"| 2.18M (2.09M–2.27M) | 200k (192k–208k) | 10.9× | better, beyond the spread |",
		"](docs/plots/latency-by-percentile.svg)")
}

func TestWriteIsIdempotent(t *testing.T) {
	run, s := madeUp(), newSite(t, "")
	failFirstRound(run, bulkCase, "a | b\n<!-- end targets -->")
	plot := filepath.Join(s.plots, "latency-against-load.svg")
	text, svg := s.write(t, run), read(t, plot)
	s.write(t, &results.Run{})
	if s.write(t, run) != text || read(t, plot) != svg {
		t.Error("the same run gave different files")
	}
}

func TestWriteShowsMissesAndFailures(t *testing.T) {
	run := madeUp()
	run.Scale = 0.1
	set(run, lean, results.EndToEndP99, 7000)
	set(run, millrace(results.Load, results.Count(2e6)), results.RecordsPerSecond, 1.5e6)
	failFirstRound(run, bulkCase, "it crashed")
	wantText(t, newSite(t, "").write(t, run),
		"26 met, 2 missed, 4 not measured", "not a full run", "| 7.00 ms | **missed** |",
		"| 2,000,000 | Millrace (fell behind) |", "Millrace (FAILED 1 of 3 rounds)", "- bulk, Millrace, round 1: it crashed")
}

func TestWriteRefusesMarkersThatDoNotPair(t *testing.T) {
	const begin, end = "<!-- begin bulk -->", "<!-- end bulk -->"
	for _, text := range []string{
		begin, end, end + begin, begin + end + begin + end,
		begin + "<!-- begin burst --><!-- end burst -->prose" + end,
	} {
		s := newSite(t, text)
		if err := Write(madeUp(), s.markdown, s.plots); err == nil || !strings.Contains(err.Error(), begin) {
			t.Errorf("%s: error %v", text, err)
		}
		if _, err := os.Stat(s.plots); err == nil || read(t, s.markdown) != text {
			t.Errorf("%s: something was written", text)
		}
	}
}

func TestPlotsAreSmallAndWellFormed(t *testing.T) {
	s := newSite(t, "")
	s.write(t, madeUp())
	for _, name := range []string{"latency-by-percentile", "latency-against-load", "throughput-against-partitions"} {
		svg := read(t, filepath.Join(s.plots, name+".svg"))
		if err := xml.Unmarshal([]byte(svg), &struct{}{}); err != nil || len(svg) > 60_000 || strings.Contains(svg, "NaN") {
			t.Errorf("%s: %d bytes, error %v", name, len(svg), err)
		}
		wantText(t, svg, "Millrace", "Kafka default", "Kafka fsync", "sans-serif")
	}
}

func TestPlotsLeaveOutWhatFailed(t *testing.T) {
	run := madeUp()
	failFirstRound(run, lean, "it crashed")
	set(run, lean.by(results.KafkaFsync), results.RecordsPerSecond, 5e5)
	series := percentileChart(run).panels[0].series
	if len(series) != 2 || series[0].contender != results.KafkaDefault || series[0].points[0].hollow || !series[1].points[0].hollow {
		t.Errorf("got %+v", series)
	}
}

func TestAnyOneSampleMakesAReport(t *testing.T) {
	for _, sample := range madeUp().Samples {
		if sample.Round == 1 && sample.Contender == results.Millrace {
			text := newSite(t, "").write(t, &results.Run{Samples: []results.Sample{sample}})
			if strings.Contains(text, "NaN") || strings.Contains(text, "Inf") {
				t.Errorf("%v gives:\n%s", keyOf(sample), text)
			}
		}
	}
}
