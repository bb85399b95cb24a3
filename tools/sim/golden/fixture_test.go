package golden

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/controller/quorum"
	"millrace/tools/sim"
)

// dawn is when every story begins.
var dawn = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

const metadataLog = "disk1/data/metadata/metadata.log"

// disks maps a node's files to their bytes. A path that ends in a slash is a directory.
type disks map[string][]byte

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixtures lists them by path, without a suffix.
func fixtures(t *testing.T) (stems []string) {
	paths, err := filepath.Glob("testdata/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		stems = append(stems, strings.TrimSuffix(path, ".zip"))
	}
	return stems
}

func load(t *testing.T, stem string) disks {
	archive, err := zip.OpenReader(stem + ".zip")
	check(t, err)
	defer func() { check(t, archive.Close()) }()
	return readDisks(t, archive)
}

func readDisks(t *testing.T, fsys fs.FS) disks {
	d := disks{}
	check(t, fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
		case entry.IsDir():
			d[path+"/"] = nil
		default:
			d[path], err = fs.ReadFile(fsys, path)
		}
		return err
	}))
	return d
}

func disksOf(b *sim.Broker) disks {
	d := disks{}
	for path, data := range b.Contents() {
		d[path[1:]] = []byte(data)
	}
	for _, dir := range b.Dirs {
		d[dir[1:]+"/logs/"] = nil // It may be empty.
	}
	return d
}

func (d disks) paths() []string { return slices.Sorted(maps.Keys(d)) }

// last returns the last path that has all of the parts.
func (d disks) last(t *testing.T, parts ...string) string {
	for _, path := range slices.Backward(d.paths()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(path, part) }) {
			return path
		}
	}
	t.Fatalf("no path has %q", parts)
	return ""
}

func (d disks) pack(t *testing.T) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, path := range d.paths() {
		w, err := archive.Create(path)
		check(t, err)
		_, err = w.Write(d[path])
		check(t, err)
	}
	check(t, archive.Close())
	return packed.Bytes()
}

// unpack makes real files, and returns the directory that they are in.
func (d disks) unpack(t *testing.T) (root string) {
	root = t.TempDir()
	for path, data := range d {
		dir, name := filepath.Split(path)
		check(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
		if name != "" {
			check(t, os.WriteFile(filepath.Join(root, path), data, 0o600))
		}
	}
	return root
}

func inspectMetadata(t *testing.T, file []byte) *quorum.Inspection {
	log, err := quorum.Inspect(bytes.NewReader(file), int64(len(file)))
	check(t, err)
	check(t, log.Damage)
	return log
}

var edition = flag.String("edition", "", "write the fixtures of a new edition, with this number")

func TestWriteEdition(t *testing.T) {
	if *edition == "" {
		t.Skip("no -edition is given")
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			stem := filepath.Join("testdata", *edition+"-"+name)
			if _, err := os.Stat(stem + ".zip"); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("%s.zip exists, and a fixture never changes. Give the next number", stem)
			}
			d := story(t)
			check(t, os.WriteFile(stem+".txt", []byte(transcribe(t, d)), 0o644))
			check(t, os.WriteFile(stem+".zip", d.pack(t), 0o644))
		})
	}
}
