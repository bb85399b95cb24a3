package powercut

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"millrace/ci/load"
	"millrace/ci/node"
)

// These tests check the checks: a broker that does not sync must fail them.

func TestPowerCutCatchesABrokerWithoutSyncs(t *testing.T) {
	reckless := filepath.Join(t.TempDir(), "millrace")
	node.Run(t, "go", "build", "-C", node.Root, "-overlay", withoutSyncs(t), "-o", reckless, "./cmd/millrace")
	for _, filesystem := range filesystems {
		t.Run(filesystem, func(t *testing.T) {
			// The real binary formats and recovers, so only records are at stake.
			d := newDisk(t, filesystem, 1<<30)
			cfg := d.broker(0)
			n := node.Start(t, cfg)
			ledger := load.NewLedger(n, load.Mixed...)
			n.Stop()

			cfg.Command = []string{reckless}
			n = node.Start(t, cfg)
			run := ledger.Start(t, n)
			run.AwaitAcks(minAcks)
			d.cutPowerUnder(n, run)

			err := ledger.Check(node.Context(t), node.Start(t, d.broker(0)))
			if !errors.Is(err, load.ErrLost) {
				t.Fatalf("the check reported %v, want lost records", err)
			}
			t.Logf("as it should, the check reported:\n%v", err)
		})
	}
}

func TestSimulatorCatchesABrokerWithoutSyncs(t *testing.T) {
	const name = "TestPowerCutAtEveryStep"
	cmd := exec.CommandContext(t.Context(), "go", "test", "-C", node.Root, "-overlay", withoutSyncs(t), "-failfast", "-run", "^"+name, "./tools/sim")
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "--- FAIL: "+name) {
		t.Fatalf("%s did not fail (%v):\n%s", name, err, output)
	}
	t.Logf("as it should, the simulator reported:\n%.1000s", output)
}

// A patch puts code at the start of the functions that its pattern opens.
type patch struct {
	opening *regexp.Regexp
	code    string
}

var syncRemovals = []patch{
	{regexp.MustCompile(`func \(l \*Loop\) Submit\(op \*Op\) \{`), `
		op.Flags &^= Durable
		if op.Kind == Sync {
			op.inFlight = true
			l.Post(&Task{Run: func() { l.Complete(op, 0, nil) }})
			return
		}`},
	{regexp.MustCompile(`func \([^)]+\) Sync\(\) error \{`), `
		if true {
			return nil
		}`},
}

// withoutSyncs returns a file for "go build -overlay" that takes the file syncs
// out of netio.
func withoutSyncs(t *testing.T) string {
	netio, err := filepath.Abs(filepath.Join(node.Root, "netio"))
	check(t, err)
	replace, unused := map[string]string{}, map[*regexp.Regexp]bool{}
	for _, p := range syncRemovals {
		unused[p.opening] = true
	}
	check(t, filepath.WalkDir(netio, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		for _, p := range syncRemovals {
			if p.opening.Match(source) {
				source = p.opening.ReplaceAll(source, []byte("${0}"+p.code+"\n"))
				replace[path] = tempFile(t, source)
				delete(unused, p.opening)
			}
		}
		return err
	}))
	for opening := range unused {
		t.Fatalf("nothing in netio matches %s", opening)
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	return tempFile(t, overlay)
}

func tempFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "overlay")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}
