package metadata

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

// maxGroupIDBytes is the longest id of a group that has settings.
const maxGroupIDBytes = 1024

// groupSettings is all that the metadata knows of a group. It need not exist.
type groupSettings struct {
	id     string
	values settings.Values
}

// GroupSettings returns what is stored for a group.
func (m *Image) GroupSettings(id string) settings.Values {
	g, _ := m.groups.Get(groupSettings{id: id})
	return g.values
}

// GroupsWithSettings yields the ids of the groups that have settings, in order.
func (m *Image) GroupsWithSettings() iter.Seq[string] {
	return func(yield func(string) bool) {
		m.groups.Ascend(func(g groupSettings) bool { return yield(g.id) })
	}
}

// SetGroupSettings replaces all that is stored for a group. At most Limit groups
// may have settings.
type SetGroupSettings struct {
	Group  string
	Values settings.Values
	Limit  int32
}

func (r *SetGroupSettings) fields(c *codec) {
	c.text(&r.Group)
	c.values(&r.Values)
	number(c, &r.Limit)
}

func (r *SetGroupSettings) apply(d *Draft) *Error {
	switch g := (groupSettings{r.Group, r.Values}); {
	case len(r.Values) == 0:
		d.groups.Delete(g)
	case len(r.Group) > maxGroupIDBytes:
		return Errorf(kerr.InvalidRequest, "a group with settings has an id of at most %d bytes, not %d", maxGroupIDBytes, len(r.Group))
	case !d.groups.Has(g) && d.groups.Len() >= int(r.Limit):
		return Errorf(kerr.PolicyViolation, "%d groups have settings, and max.groups.with.settings is %d", d.groups.Len(), r.Limit)
	default:
		d.groups.ReplaceOrInsert(g)
	}
	return nil
}
