package engine

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
)

// A roster lists a node's data directories. Each has a copy, so that any one can tell when
// another is missing, and the highest revision counts.
type roster struct {
	revision int32
	members  []member // The first holds the metadata.
}

type member struct {
	id   [16]byte
	path string // Where it was last seen, by which a missing one is known.
}

func (r roster) has(id [16]byte) bool {
	return slices.ContainsFunc(r.members, func(m member) bool { return m.id == id })
}

func (r roster) revised(members []member) roster { return roster{r.revision + 1, members} }

func absolute(path string) string {
	abs, _ := filepath.Abs(path)
	return cmp.Or(abs, path)
}

// newestIdentity is that of a directory with the newest roster. It has no members if none is formatted.
func (s *Storage) newestIdentity() (newest identity) {
	for _, d := range s.dirs {
		id := d.identity
		if d.formatted() && (newest.members == nil || cmp.Or(cmp.Compare(id.revision, newest.revision), compareBool(id.started, newest.started)) > 0) {
			newest = id
		}
	}
	return newest
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// checkMembers makes sure that each formatted directory is one of the node's, and returns
// the members that none of them is.
func (s *Storage) checkMembers(node identity, nodeID int32) (unseen []member, _ error) {
	unseen = slices.Clone(node.members)
	for _, d := range s.dirs {
		i := slices.IndexFunc(unseen, func(m member) bool { return m.id == d.identity.self })
		switch {
		case !d.formatted():
			continue
		case d.identity.node != nodeID:
			return nil, fmt.Errorf("data directory %s belongs to node %d, not %d. Start with --node-id %[2]d, or pick another --data-dir", d.path, d.identity.node, nodeID)
		case d.retiredFrom(node):
			return nil, fmt.Errorf("data directory %s has been retired, and what it holds no longer counts. Leave it out, or empty it and run \"millrace disk add\"", d.path)
		case i < 0:
			return nil, fmt.Errorf("data directory %s belongs to another node than the rest, or is a copy of one of them. Leave it out", d.path)
		}
		d.id, unseen = d.identity.self, slices.Delete(unseen, i, i+1)
	}
	return unseen, nil
}

func (d *Dir) retiredFrom(node identity) bool {
	id := d.identity
	return d.formatted() && id.cluster == node.cluster && id.node == node.node && !node.has(id.self) &&
		(id.revision < node.revision || !id.has(id.self))
}

// standIn gives each directory that shows no identity the id of an unseen member: the one
// last seen at its path if there is one, since a mount point may have been renamed.
func (s *Storage) standIn(unseen []member) error {
	for _, byPath := range []bool{true, false} {
		for _, d := range s.dirs {
			i := slices.IndexFunc(unseen, func(m member) bool { return !byPath || m.path == absolute(d.path) })
			if d.id == [16]byte{} && i >= 0 {
				d.id = unseen[i].id
				unseen = slices.Delete(unseen, i, i+1)
			}
		}
	}
	if len(unseen) > 0 {
		return fmt.Errorf("this node has a data directory at %s, which is not given. Pass it with --data-dir, or run \"millrace disk retire\"", unseen[0].path)
	}
	for _, d := range s.dirs {
		if d.id == [16]byte{} {
			return cmp.Or(d.unusable, fmt.Errorf("data directory %s is not one of this node's, and none is formatted unasked. Leave it out, or run \"millrace disk add\"", d.path))
		}
	}
	return nil
}

// asFound returns the roster with the paths that its members have now.
func (s *Storage) asFound(r roster) roster {
	members := slices.Clone(r.members)
	for _, d := range s.dirs {
		if d.formatted() {
			members[slices.IndexFunc(members, func(m member) bool { return m.id == d.id })].path = absolute(d.path)
		}
	}
	if s.fresh || slices.Equal(members, r.members) {
		return r
	}
	return r.revised(members)
}

// enrol brings the directory's roster up to date.
func (d *Dir) enrol(r roster) error {
	id := d.identity
	if id.revision == r.revision && slices.Equal(id.members, r.members) {
		return nil
	}
	id.roster = r
	return d.withRoom(func() error { return d.writeIdentity(id) })
}
