package golden

import (
	"encoding/binary"
	"path"
	"strings"
	"testing"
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

// wantIdentityRaised takes the disks that today's code has left of an edition.
func wantIdentityRaised(t *testing.T, d disks) {
	for _, name := range d.aheadOfIdentity() {
		t.Errorf("%s is of a later version than its identity. Raise that first, as docs/storage-format.md says", name)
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
	wantIdentityRaised(t, d)
}
