package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"millrace/ci/node"
)

func syncedFile(t *testing.T, d *Disk) *os.File {
	f, err := os.Create(filepath.Join(d.dir, "file"))
	node.Check(t, err)
	node.Check(t, appendDurably(f, "synced"))
	return f
}

func appendDurably(f *os.File, text string) error {
	_, err := f.WriteString(text)
	return errors.Join(err, f.Sync())
}

func mustHoldWhatWasSynced(t *testing.T, f *os.File) {
	t.Helper()
	if got, err := os.ReadFile(f.Name()); string(got) != "synced" {
		t.Fatalf("the file holds %q (%v)", got, err)
	}
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	for _, filesystem := range Filesystems {
		t.Run(filesystem, func(t *testing.T) {
			d := New(t, filesystem, 512<<20)
			f := syncedFile(t, d)
			_, err := f.WriteString(" and cached")
			node.Check(t, errors.Join(err, f.Close()))

			d.CutPower()
			d.Remount()
			mustHoldWhatWasSynced(t, f)
		})
	}
}

func TestFailedDiskRefusesSyncsAndKeepsItsData(t *testing.T) {
	d := New(t, "ext4", 512<<20)
	f := syncedFile(t, d)
	d.Fail()
	if appendDurably(f, " and refused") == nil {
		t.Error("a failed disk took a sync")
	}
	node.Check(t, f.Close())
	d.Remount()
	mustHoldWhatWasSynced(t, f)
}

func TestSlowDiskHoldsUpWrites(t *testing.T) {
	const stall = 300 * time.Millisecond
	d := New(t, "ext4", 512<<20)
	f := syncedFile(t, d)
	defer func() { node.Check(t, f.Close()) }()
	defer d.Slow(stall)()
	node.Await(t, "a slow write", func() bool {
		start := time.Now()
		node.Check(t, appendDurably(f, "."))
		return time.Since(start) > stall/2
	})
}
