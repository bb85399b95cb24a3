package golden

import (
	"bytes"
	"encoding/binary"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"millrace/engine/format"
)

// aheadOfIdentity lists the engine's files that are of a later version than their directory's identity.
// An older program would start on such a directory, and take them for damage.
func (d disks) aheadOfIdentity() (ahead []string) {
	version := func(name string) uint32 {
		if data := d[name]; len(data) >= 12 && magic.Match(data) {
			return binary.BigEndian.Uint32(data[8:])
		}
		return 0
	}
	for _, name := range d.paths() {
		disk, _, _ := strings.Cut(name, "/")
		if name != metadataLog && version(name) > version(path.Join(disk, "data", "identity")) {
			ahead = append(ahead, name)
		}
	}
	return ahead
}

// Nothing rewrites an identity for its version's sake yet. This fails when a new version needs that.
func TestNoFileGetsAheadOfItsIdentity(t *testing.T) {
	for _, stem := range fixtures(t) {
		d := load(t, stem)
		root := d.unpack(t)
		d.settleAt(t, root)
		n, err := start(t, root)
		check(t, err)
		check(t, n.stop())
		for _, name := range readDisks(t, os.DirFS(root)).aheadOfIdentity() {
			t.Errorf("%s is of a later version than its identity. Raise that first, as docs/storage-format.md says", name)
		}
	}
}

// settleAt puts the unpacked paths into the identities, or the node would rewrite those because they have moved.
func (d disks) settleAt(t *testing.T, root string) {
	field := func(text string) (w format.Writer) { w.Text(text); return w }
	names := slices.DeleteFunc(d.paths(), func(name string) bool { return path.Base(name) != "identity" })
	for _, name := range names {
		body := bytes.Clone(d[name][:len(d[name])-4])
		for _, member := range names {
			dir := "/" + path.Dir(member)
			if !bytes.Contains(body, field(dir)) {
				t.Fatalf("%s does not list %s", name, dir)
			}
			body = bytes.Replace(body, field(dir), field(root+dir), 1)
		}
		check(t, os.WriteFile(path.Join(root, name), format.Seal(body), 0o600))
	}
}

func TestFileAheadOfItsIdentityIsNoticed(t *testing.T) {
	d := load(t, fixtures(t)[0])
	index := d.last(t, ".index")
	raise := func(name string) { binary.BigEndian.PutUint32(d[name][8:], 1000) }
	raise(index)
	if ahead := d.aheadOfIdentity(); len(ahead) != 1 || ahead[0] != index {
		t.Fatalf("with %s raised, %q are ahead", index, ahead)
	}
	raise(d.last(t, strings.Split(index, "/")[0], "/data/identity"))
	if ahead := d.aheadOfIdentity(); len(ahead) > 0 {
		t.Errorf("with the identity raised too, %q are ahead", ahead)
	}
}
