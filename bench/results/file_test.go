package results

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"
)

func threeRounds() *Run {
	sample := func(round int, rate float64, failure string) Sample {
		return Sample{Scenario: Million, Variant: Lean, Contender: Millrace, Round: round, Metrics: Metrics{RecordsPerSecond: rate}, Error: failure}
	}
	run := &Run{Date: time.Unix(1e9, 0).UTC(), Notes: []string{"a\n}"}, Samples: []Sample{sample(1, 10, ""), sample(2, 20, "lost"), sample(3, 30, "")}}
	run.Samples[0].Curve = []Point{{99.9, 7}}
	return run
}

func TestSavedRunReadsBackTheSame(t *testing.T) {
	path, run := filepath.Join(t.TempDir(), "new", "run.json"), threeRounds()
	if err := run.Save(path); err != nil {
		t.Fatal(err)
	}
	if read, err := Read(path); err != nil || !reflect.DeepEqual(read, run) {
		t.Fatalf("read %+v (%v), want %+v", read, err, run)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, content := range []string{"", "text", "{}", `{"samples": 3}`} {
		path := filepath.Join(t.TempDir(), "run.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil {
			t.Errorf("%q was read as a result", content)
		}
	}
}

func TestFailedSampleHasNoValues(t *testing.T) {
	run := threeRounds()
	if got := run.Values(Million, Lean, Millrace, RecordsPerSecond); !slices.Equal(got, []float64{10, 30}) {
		t.Errorf("the values are %v", got)
	}
	if failed := run.Failed(); len(failed) != 1 || failed[0].Round != 2 {
		t.Errorf("the failed samples are %v", failed)
	}
}
