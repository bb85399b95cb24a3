package suite

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"millrace/bench/machine"
	"millrace/bench/results"
)

func TestBrokerThatDiesFailsItsSamplesAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	o := Options{
		Binary: filepath.Join(dir, "broker"), Out: filepath.Join(dir, "run.json"), Rounds: 1, Scale: 1,
		Only: regexp.MustCompile("single|stored/1GB"), Contenders: alone, Progress: io.Discard,
	}
	if err := os.WriteFile(o.Binary, []byte("#!/bin/sh\necho last words; exit 3\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	// The disk is never quiet while other tests run, so this one has no device.
	r := &runner{Options: &o, disk: &machine.Disk{Dir: t.TempDir()}, next: new(results.Run), progress: newProgress(o.Progress, nil)}
	for _, s := range plan(&o) {
		if err := r.serve(t.Context(), s); err != nil {
			t.Fatal(err)
		}
	}

	saved, err := results.Read(o.Out)
	if err != nil || len(saved.Samples) != 2 {
		t.Fatalf("saved %+v (%v), want two samples", saved, err)
	}
	for _, s := range saved.Samples {
		if !strings.Contains(s.Error, "last words") {
			t.Errorf("the error of %s is %q", s.Scenario, s.Error)
		}
	}
	if left, err := os.ReadDir(r.disk.Dir); len(left) > 0 || err != nil {
		t.Errorf("it left %v (%v)", left, err)
	}
}

func TestBadOptionsAreNamedBeforeAnythingRuns(t *testing.T) {
	_, _, err := Run(t.Context(), Options{Contenders: []results.Contender{"kafak"}})
	for _, want := range []string{`"kafak"`, "rounds", "scale", "memory limit"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %v does not mention %s", err, want)
		}
	}
}
