package powercut

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/ci/disk"
	"millrace/ci/load"
	"millrace/ci/node"
)

// These tests check the checks: a broker that does not sync must fail them.

var (
	noCommitSyncs = patch{"netio", regexp.MustCompile(`func \(l \*Loop\) Submit\(op \*Op\) \{`), `$0
		op.Flags &^= Durable
		if op.Kind == Sync {
			op.inFlight = true
			l.Post(&Task{Run: func() { l.Complete(op, 0, nil) }})
			return
		}`}
	noBlockingSyncs = patch{"netio", regexp.MustCompile(`func \([^)]+\) Sync\(\) error \{`), `$0
		if true {
			return nil
		}`}

	// The first leaves checkpoints sound, so that only the newest records are at stake.
	sabotages = map[string][]patch{
		"commits": {noCommitSyncs},
		"all":     {noCommitSyncs, noBlockingSyncs},
	}
)

func TestPowerCutCatchesABrokerWithoutSyncs(t *testing.T) {
	for name, patches := range sabotages {
		reckless := filepath.Join(t.TempDir(), "millrace")
		node.Run(t, "go", "build", "-C", node.Root, "-overlay", overlay(t, patches...), "-o", reckless, "./cmd/millrace")
		for _, filesystem := range disk.Filesystems {
			t.Run(name+"/"+filesystem, func(t *testing.T) {
				// A cut may come just after a checkpoint has saved everything.
				for range 5 {
					if loss := cutUnder(t, reckless, filesystem); loss != "" {
						t.Logf("as it should, the check reported: %.300s", loss)
						return
					}
				}
				t.Fatal("the check found nothing wrong")
			})
		}
	}
}

// A checkpoint that was never synced may be missing as well as torn.
var refusedForDamage = regexp.MustCompile(`is damaged|no telling which records were acknowledged`)

// cutUnder cuts the power under a binary, and says what was lost. The real binary
// formats the disk and recovers it.
func cutUnder(t *testing.T, binary, filesystem string) (loss string) {
	d := disk.New(t, filesystem, 1<<30)
	cfg := broker(d, 0)
	n := node.Start(t, cfg)
	ledger := load.NewLedger(n, load.Mixed...)
	n.Stop()

	cfg.Command = []string{binary}
	n = node.Start(t, cfg)
	run := ledger.Start(t, n)
	run.AwaitAcks(minAcks)
	cutPowerUnder(d, n, run)

	n, ready := node.TryStart(t, broker(d, 0))
	if !ready {
		if !refusedForDamage.MatchString(n.Output()) {
			t.Fatal("the broker did not start, and not for damage")
		}
		return n.Output()
	}
	// Where the cut took the metadata's last write, the replicas are first put on record again.
	var err error
	node.Await(t, "the partitions to be led or offline", func() bool {
		err = ledger.Check(node.Context(t), n)
		return !errors.Is(err, kerr.NotLeaderForPartition)
	})
	if errors.Is(err, load.ErrLost) {
		return err.Error()
	}
	node.Check(t, err)
	return ""
}

func TestSimulatorCatchesABrokerWithoutSyncs(t *testing.T) {
	const test = "TestPowerCutAtEveryStepLosesNothing"
	failedCut := regexp.MustCompile(`--- FAIL: ` + test + `/seed=\d+/step=\d+.*\n.*`)
	// The rehearsal counts syncs, and would end the test before its first cut.
	lenientRehearsal := patch{"tools/sim", regexp.MustCompile(`t\.Errorf(\("the scenario never)`), `t.Logf$1`}
	for name, patches := range sabotages {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "go", "test", "-C", node.Root,
				"-overlay", overlay(t, append(patches, lenientRehearsal)...), "-run", "^"+test+"$", "./tools/sim")
			output, err := cmd.CombinedOutput()
			if !failedCut.Match(output) {
				t.Fatalf("no cut failed (%v):\n%s", err, output)
			}
			t.Logf("as it should, the simulator reported: %s", failedCut.Find(output))
		})
	}
}
