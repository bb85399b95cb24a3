package metadata

import "github.com/twmb/franz-go/pkg/kerr"

// Formats is a range of cluster format versions, both ends included. A version
// covers all that nodes write to disk and say to each other.
type Formats struct{ Min, Max int16 }

// SecureFormat adds listeners' security protocols, ACLs, users, quotas and tenants.
const SecureFormat = 2

// Supported is the versions that this binary can run.
var Supported = Formats{1, SecureFormat}

// Has reports whether version is in the range.
func (f Formats) Has(version int16) bool { return f.Min <= version && version <= f.Max }

// Format is the version in use. A cluster starts at the highest that its first
// broker supports, and only FinalizeFormat raises it. Until then the nodes of an
// upgraded cluster can go back to their old binary.
func (m *Image) Format() int16 { return m.format }

// SnapshotFormat is the Format of the image in a snapshot, of which it reads only the start.
func SnapshotFormat(data []byte) (format int16, err error) {
	err = decode(data, func(c *codec) {
		number(c, &format)
		c.take(len(c.buf))
	})
	return format, err
}

// HighestFormat is the highest version that one of the records could put in use, or zero.
// It must know every kind that sets the format.
func HighestFormat(records []Record) (highest int16) {
	for _, r := range records {
		switch r := r.(type) {
		case *RegisterBroker:
			highest = max(highest, r.Formats.Max)
		case *FinalizeFormat:
			highest = max(highest, r.Version)
		}
	}
	return highest
}

// FinalizeFormat raises the version in use to one that every broker supports.
type FinalizeFormat struct{ Version int16 }

func (r *FinalizeFormat) fields(c *codec) { number(c, &r.Version) }

func (r *FinalizeFormat) apply(d *Draft) *Error {
	if r.Version < d.format {
		return Errorf(kerr.InvalidUpdateVersion, "the cluster's format is %d, and cannot go back to %d", d.format, r.Version)
	}
	for b := range d.Brokers() {
		if !b.Formats.Has(r.Version) {
			return Errorf(kerr.InvalidUpdateVersion, "broker %d supports formats %d to %d, not %d; upgrade or remove it first",
				b.ID, b.Formats.Min, b.Formats.Max, r.Version)
		}
	}
	d.format = r.Version
	return nil
}
