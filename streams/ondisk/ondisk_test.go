package ondisk

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"millrace/streams/internal/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir, app string) state.Instance {
	t.Helper()
	instance, err := Dir(dir).Open(app)
	must(t, err)
	return instance
}

func store(t *testing.T, instance state.Instance, name string) state.Backend {
	t.Helper()
	b, err := instance.Open(name, 0)
	must(t, err)
	return b
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestTwoInstancesCannotShareADirectory(t *testing.T) {
	dir, alias := t.TempDir(), filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(dir, alias))
	first := open(t, dir, "shop")
	for _, path := range []string{dir, alias} {
		_, err := Dir(path).Open("shop")
		wantError(t, err, path, "another instance", "a directory of its own")
	}
	must(t, open(t, dir, "another-shop").Close())
	must(t, first.Close())
	must(t, open(t, alias, "shop").Close())
}

func TestNamesStayInsideTheDirectory(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "state")
	apps := []string{".", "..", "../out", "a/b", "a%2Fb", `a\b`, "a\n\x00"}
	for _, app := range apps {
		instance := open(t, dir, app)
		must(t, store(t, instance, "../../"+app).Apply(nil, state.Checkpoint{Offset: 1}))
		must(t, instance.Close())
	}
	for path, want := range map[string]int{root: 1, dir: len(apps)} {
		if entries, err := os.ReadDir(path); len(entries) != want {
			t.Errorf("%s holds %v (%v), want %d entries", path, entries, err, want)
		}
	}
}

func TestUnusablePathsAreExplained(t *testing.T) {
	_, err := Dir("").Open("shop")
	wantError(t, err, "empty path")
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	_, err = Dir(file).Open("shop")
	wantError(t, err, file, "not a directory")
}

func TestUnknownFormatsAreRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	instance := open(t, dir, "shop")
	must(t, store(t, instance, "stock").Apply(nil, state.Checkpoint{Offset: 7}))
	must(t, instance.Close())

	path := filepath.Join(dir, "shop.state", "FORMAT")
	for line, want := range map[string]string{"millrace streams state 2\n": "has format 2", "": "names no format"} {
		must(t, os.WriteFile(path, []byte(line), 0o600))
		_, err := Dir(dir).Open("shop")
		wantError(t, err, want, remedy)
	}

	must(t, os.WriteFile(path, []byte("millrace streams state 1\n"), 0o600))
	instance = open(t, dir, "shop")
	if at := store(t, instance, "stock").Checkpoint(); at.Offset != 7 {
		t.Errorf("the checkpoint is %+v, want offset 7", at)
	}
	must(t, instance.Close())
}

func TestDamageIsAnErrorAndNotAMissingKey(t *testing.T) {
	dir := t.TempDir()
	instance := open(t, dir, "shop")
	noise := make([]byte, 8<<10)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	must(t, err)
	// The first fills the checkpoint's block, so that the store opens.
	changes := []state.Change{{Key: []byte("coffee"), Value: noise[:4<<10]}, {Key: []byte("tea"), Value: noise}}
	must(t, store(t, instance, "stock").Apply(changes, state.Checkpoint{Offset: 1}))
	must(t, instance.(*database).pebble.Flush())
	must(t, instance.Close())

	tables, _ := filepath.Glob(filepath.Join(dir, "shop.state", "*.sst"))
	table, err := os.ReadFile(tables[0])
	must(t, err)
	table[len(table)/2] ^= 0xff
	must(t, os.WriteFile(tables[0], table, 0o600))

	instance = open(t, dir, "shop")
	b := store(t, instance, "stock")
	_, _, err = b.Get(nil, []byte("tea"))
	wantError(t, err, `"stock", partition 0`, remedy)
	wantError(t, b.Scan(nil, nil, func(_, _ []byte) bool { return true }), `"stock", partition 0`, remedy)
	must(t, instance.Close())
}

// Every Apply writes its offset under every key, so what survives must all agree.
func TestPowerCutLeavesWhatTheCheckpointSays(t *testing.T) {
	const keys, applies = 50, 30
	openOn := func(files vfs.FS) *database {
		lock, err := pebble.LockDirectory("", files)
		must(t, err)
		db, err := openDatabase(files, "", lock)
		must(t, err)
		return db
	}
	valueAt := func(offset int64) []byte { return bytes.Repeat(binary.AppendVarint(nil, offset), 300) }
	files, rng := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 1))
	db := openOn(files)
	b, flushed := store(t, db, "stock"), int64(0)
	for offset := int64(1); offset <= applies; offset++ {
		var changes []state.Change
		for key := range byte(keys) {
			changes = append(changes, state.Change{Key: []byte{key}, Value: valueAt(offset)})
		}
		must(t, b.Apply(changes, state.Checkpoint{Offset: offset}))
		if offset%10 == 1 {
			must(t, db.pebble.Flush())
			flushed = offset
		}

		after := openOn(files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: rng.IntN(101), RNG: rng}))
		survivor, agree := store(t, after, "stock"), 0
		at := survivor.Checkpoint().Offset
		must(t, survivor.Scan(nil, nil, func(_, value []byte) bool {
			if bytes.Equal(value, valueAt(at)) {
				agree++
			}
			return true
		}))
		if at < flushed || agree != keys {
			t.Fatalf("cut after offset %d, flushed at %d: %d of %d keys agree with the checkpoint, %d", offset, flushed, agree, keys, at)
		}
		must(t, after.Close())
	}
	must(t, db.Close())
}
