package planted

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
)

// maxSeeds is how many seeds of the simulator a bug has to be caught in.
const maxSeeds = 1000

// complaint matches each thing that a failed test says.
var complaint = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.*)|^(panic: .*)`)

func TestEachPatchStillApplies(t *testing.T) { overlay(t) }

func TestEachBugNamesATestThatExists(t *testing.T) {
	tests := map[string][]byte{}
	for _, b := range bugs {
		dir, function := b.testedBy()
		if tests[dir] == nil {
			tests[dir] = readTests(t, dir)
		}
		if !bytes.Contains(tests[dir], []byte("\nfunc "+function+"(")) {
			t.Errorf("%q is left to %s, which does not exist", b.name, b.test)
		}
	}
}

func readTests(t *testing.T, dir string) (all []byte) {
	paths, err := filepath.Glob(filepath.Join(root, dir, "*_test.go"))
	check(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		all = append(all, text...)
	}
	return all
}

func TestEachPlantedBugIsCaught(t *testing.T) {
	if os.Getenv("SIM_BUGS") == "" {
		t.Skip(`it builds the tests of many packages; run "make sim-bugs"`)
	}
	patched, binaries := overlay(t), map[string]func() (string, error){}
	for _, b := range bugs {
		dir, _ := b.testedBy()
		if binaries[dir] == nil {
			path := filepath.Join(t.TempDir(), "planted.test")
			binaries[dir] = sync.OnceValues(func() (string, error) { return path, build(dir, patched, path) })
		}
		built := binaries[dir]
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			binary, err := built()
			check(t, err)
			seeds, cause := b.hunt(t, binary)
			if said := b.run(binary, "", seeds); said != nil {
				t.Fatalf("%s fails without the bug too %v: %q", b.test, seeds, said)
			}
			t.Logf("caught by %s %v: %.200s", b.test, seeds, cause)
		})
	}
}

func build(dir, overlay, binary string) error {
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", binary, "millrace/"+dir).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build the tests of %s: %w\n%s", dir, err, out)
	}
	return nil
}

// hunt returns the environment in which the test fails with the symptom. The simulator tries seed
// after seed, since any change to the broker gives each seed another run.
func (b bug) hunt(t *testing.T, binary string) (seeds []string, cause string) {
	symptom, tries := regexp.MustCompile(b.symptom), 1
	if dir, _ := b.testedBy(); dir == "tools/sim" {
		tries = maxSeeds
	}
	for seed := 1; seed <= tries; seed++ {
		if tries > 1 {
			seeds = []string{fmt.Sprint("SIM_SEED=", seed)}
		}
		said := b.run(binary, b.name, seeds)
		if i := slices.IndexFunc(said, symptom.MatchString); i >= 0 {
			return seeds, said[i]
		} else if said != nil {
			t.Logf("it fails in another way %v: %.200q", seeds, said)
		}
	}
	t.Fatalf("%s did not catch it", b.test)
	return nil, ""
}

// run runs b's test with the named bug switched on, if any. It returns nil if the test passes.
func (b bug) run(binary, planted string, seeds []string) (said []string) {
	dir, function := b.testedBy()
	cmd := exec.Command(binary, "-test.run", "^"+function+"$", "-test.failfast", "-test.timeout", "2m")
	cmd.Dir = filepath.Join(root, dir)
	cmd.Env = slices.Concat(os.Environ(), []string{switchVariable + "=" + planted, "SIM_SEED=", "SIM_SEEDS=", "SIM_FIRST="}, seeds)
	out, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	for _, found := range complaint.FindAllSubmatch(out, -1) {
		said = append(said, string(found[1])+string(found[2]))
	}
	return append(said, err.Error())
}
