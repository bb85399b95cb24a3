package ondisk

import (
	"archive/zip"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"millrace/streams/internal/state"
)

var writeGolden = flag.Bool("golden", false, "keep a directory of today's format in testdata, if there is none")

var goldenCheckpoint = state.Checkpoint{TopicID: [16]byte{1, 15: 2}, Offset: 5, Time: time.Unix(1_800_000_000, 3).UTC()}

func goldenPath(version int) string { return fmt.Sprintf("testdata/format-%d.zip", version) }

func TestADirectoryOfEveryFormatOpensWhole(t *testing.T) {
	if *writeGolden {
		keepDirectory(t)
	}
	for version := 1; version <= formatVersion; version++ {
		archive, err := zip.OpenReader(goldenPath(version))
		must(t, err)
		dir := t.TempDir()
		must(t, os.CopyFS(dir, archive))
		must(t, archive.Close())

		instance := open(t, dir, "app")
		b, err := instance.Open("stock", 3)
		must(t, err)
		var got []string
		must(t, b.Scan(nil, nil, func(key, value []byte) bool {
			got = append(got, fmt.Sprintf("%s=%s", key, value))
			return true
		}))
		if want := []string{"empty=", "logged=3", "tabled=1"}; !slices.Equal(got, want) || b.Checkpoint() != goldenCheckpoint {
			t.Errorf("format %d has %q at %+v", version, got, b.Checkpoint())
		}
		must(t, b.Close())
		must(t, instance.Close())
	}
}

// keepDirectory writes one with some changes in a table, and later ones only in the log.
func keepDirectory(t *testing.T) {
	file, err := os.OpenFile(goldenPath(formatVersion), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	dir := t.TempDir()
	instance := open(t, dir, "app")
	b, err := instance.Open("stock", 3)
	must(t, err)
	put := func(key, value string) state.Change { return state.Change{Key: []byte(key), Value: []byte(value)} }
	must(t, b.Apply([]state.Change{put("tabled", "1"), put("deleted", "2"), put("empty", "")}, state.Checkpoint{Offset: 3}))
	must(t, instance.(*database).pebble.Flush())
	must(t, b.Apply([]state.Change{put("logged", "3"), {Key: []byte("deleted")}}, goldenCheckpoint))
	must(t, b.Close())
	must(t, instance.Close())

	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	must(t, file.Close())
}
