package bench_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"millrace/bench"
	"millrace/bench/internal/testnode"
	"millrace/bench/load"
)

func execute(t *testing.T, broker string, asJSON bool, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, progress bytes.Buffer
	cmd := bench.Command(func() (bench.Target, error) { return bench.Target{Brokers: []string{broker}}, nil }, func() bool { return asJSON })
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&progress)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), progress.String(), err
}

func TestSavedResultCanBeReread(t *testing.T) {
	broker := testnode.Start(t, 0)
	saved, progress, err := execute(t, broker, true, "--records=1500", "--record-size=1kB", "--partitions=2", "--keep")
	if err != nil || !strings.Contains(progress, "acked") {
		t.Fatalf("%v, with progress %q", err, progress)
	}
	var result load.Result
	if err := json.Unmarshal([]byte(saved), &result); err != nil {
		t.Fatal(err)
	}
	if l := result.Consumed.Latency; l.Count != 1500 || len(l.Curve) == 0 || l.Histogram == "" || result.Dataset.RecordSize != 1000 {
		t.Errorf("result: %s", saved)
	}

	path := filepath.Join(t.TempDir(), "result.json")
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	for check, want := range map[string]string{"content": "read all 1,500 records", "crc": "by its crc only"} {
		table, _, err := execute(t, broker, false, "--reread", path, "--driver=lean", "--check", check)
		if err != nil || !strings.Contains(table, want) {
			t.Errorf("%v, with the table\n%s", err, table)
		}
	}
}

func TestBadFlagsAreRefusedBeforeConnecting(t *testing.T) {
	for args, want := range map[string]string{
		"--driver=java":                        "driver",
		"--rate=-1":                            "rate",
		"--record-size=8":                      "record size",
		"--batch-bytes=lots":                   "want a size",
		"--topic-config=retention.ms=6M":       "6M",
		"--topic-config=retention":             "KEY=VALUE",
		"--duration=0":                         "needs a duration",
		"--in-flight=2":                        "idempotent",
		"--slow-consumers=1":                   "slow rate",
		"--check=crc":                          "lean driver",
		"--burst-factor=3":                     "burst length",
		"--burst-factor=NaN --burst-length=1s": "burst factor",
	} {
		if _, _, err := execute(t, "127.0.0.1:0", false, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a word about %q", args, err, want)
		}
	}
}
