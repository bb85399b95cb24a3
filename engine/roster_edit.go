package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"millrace/netio"
)

// setAsideName is for a metadata directory that a retirement finds in its way.
const setAsideName = "metadata.set-aside"

// A RosterEditor changes which data directories a stopped node has. If a change is cut
// short, making it again completes it. Its methods block, and belong in a job.
type RosterEditor struct {
	sys     netio.System
	storage *Storage
	node    identity
	target  *Dir
}

// EditRoster locks the node's directories, and the one at path, which the change is about.
// Only Dirs, ReserveBytes and Logger of cfg matter. The caller must Close the editor.
func EditRoster(sys netio.System, cfg Config, path string) (*RosterEditor, error) {
	cfg.Dirs = append(slices.DeleteFunc(slices.Clone(cfg.Dirs), func(dir string) bool { return absolute(dir) == absolute(path) }), path)
	s := newStorage(sys, &cfg)
	e := &RosterEditor{sys: sys, storage: s, target: s.dirs[len(s.dirs)-1]}
	err := s.identify()
	if e.node = s.newestIdentity(); err == nil && s.fresh {
		err = errNoOwner(cfg.Dirs)
	}
	if err == nil {
		others := Storage{dirs: slices.DeleteFunc(slices.Clone(s.dirs), func(d *Dir) bool { return d == e.target && d.retiredFrom(e.node) })}
		_, err = others.checkMembers(e.node, e.node.node)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close unlocks the directories.
func (e *RosterEditor) Close() { e.storage.Close() }

// Paths are where the node's directories were last seen. The first holds the metadata.
func (e *RosterEditor) Paths() (paths []string) {
	for _, m := range e.node.members {
		paths = append(paths, m.path)
	}
	return paths
}

// find returns the formatted directory that is a member, or nil.
func (e *RosterEditor) find(m member) *Dir {
	if i := slices.IndexFunc(e.storage.dirs, func(d *Dir) bool { return d.formatted() && d.id == m.id }); i >= 0 {
		return e.storage.dirs[i]
	}
	return nil
}

// position is the target's in the roster, or -1.
func (e *RosterEditor) position() int {
	return slices.IndexFunc(e.node.members, func(m member) bool {
		if e.target.formatted() {
			return m.id == e.target.identity.self
		}
		return m.path == absolute(e.target.path) && e.find(m) == nil
	})
}

// checkHome keeps revisions in one line: each is written to the directory with the metadata.
func (e *RosterEditor) checkHome(members []member) error {
	if e.find(members[0]) == nil {
		return fmt.Errorf("data directory %s is needed too, for the node's metadata. Mount it, and pass it with --data-dir", members[0].path)
	}
	return nil
}

// CheckBlank says why the target cannot be formatted, or is nil.
func (e *RosterEditor) CheckBlank() error {
	if e.target.formatted() {
		return fmt.Errorf("%s holds a data directory, and is left untouched. Mount the new disk there, or empty it", e.target.path)
	}
	return e.target.unusable
}

// Add formats the target as one more of the node's directories.
func (e *RosterEditor) Add() error {
	d, known := e.target, e.position() >= 0
	switch err := e.checkHome(e.node.members); {
	case err != nil:
		return err
	case known && d.formatted():
		return e.publish(e.node.roster)
	case known:
		return fmt.Errorf("the node has a data directory at %s already, which is missing. Mount its disk, or run \"millrace disk replace\"", d.path)
	}
	if err := e.CheckBlank(); err != nil {
		return err
	}
	id := e.node
	e.sys.Random(id.self[:])
	id.started, id.roster = false, id.revised(append(slices.Clone(id.members), member{id.self, absolute(d.path)}))
	if err := d.format(id); err != nil {
		return err
	}
	d.id = id.self
	return e.publish(id.roster)
}

// A Retirement is what retiring a directory gives up.
type Retirement struct {
	// Readable says that the directory is there. Only then is it known how many Logs it has.
	Readable bool
	Logs     int
	// MetadataTo is the directory that is to hold the metadata, if this one does. It gets a
	// copy if this one is Readable, and otherwise none.
	MetadataTo string
}

// PlanRetirement says what Retire would do, or why it cannot.
func (e *RosterEditor) PlanRetirement() (Retirement, error) {
	d, at := e.target, e.position()
	switch {
	case d.retiredFrom(e.node):
		return Retirement{Readable: true}, nil
	case at < 0:
		return Retirement{}, fmt.Errorf("the node has no data directory at %s; it has %q", d.path, e.Paths())
	case len(e.node.members) == 1:
		return Retirement{}, fmt.Errorf("%s is the node's only data directory. Add another first", d.path)
	}
	rest := e.remaining()
	plan := Retirement{Readable: d.formatted()}
	if at == 0 {
		plan.MetadataTo = rest[0].path
	}
	if d.identity.started {
		var err error
		plan.Logs, err = d.countLogs()
		plan.Readable = err == nil
	}
	return plan, e.checkHome(rest)
}

func (e *RosterEditor) remaining() []member {
	at := e.position()
	return slices.Delete(slices.Clone(e.node.members), at, at+1)
}

// Retire takes the target out of the roster, and deletes nothing in it.
func (e *RosterEditor) Retire() error {
	plan, err := e.PlanRetirement()
	if err != nil {
		return err
	}
	if e.position() < 0 {
		return e.publish(e.node.roster)
	}
	next := e.node.revised(e.remaining())
	if plan.MetadataTo != "" {
		if err := e.find(next.members[0]).inheritMetadata(e.target, plan.Readable); err != nil {
			return fmt.Errorf("cannot move the metadata to %s: %w", plan.MetadataTo, err)
		}
	}
	// First, so that it can never again vote with a metadata log that has been left behind.
	if plan.Readable {
		if err := e.target.enrol(next); err != nil {
			return err
		}
	}
	return e.publish(next)
}

// publish writes a roster to the members that are there, in its order.
func (e *RosterEditor) publish(r roster) error {
	for _, m := range r.members {
		if d := e.find(m); d != nil {
			if err := d.enrol(r); err != nil {
				return err
			}
		}
	}
	e.node.roster = r
	return nil
}

func (d *Dir) countLogs() (n int, _ error) {
	r := &recovery{cfg: new(Config), dir: d, byID: map[LogID]*logRecovery{}}
	if err := r.findGeneration(false); err != nil {
		return 0, err
	}
	err := r.loadCheckpoints()
	for _, l := range r.logs {
		if !l.deleted {
			n++
		}
	}
	return n, err
}

// inheritMetadata sets aside whatever an earlier attempt left, which may have forgotten votes.
func (d *Dir) inheritMetadata(from *Dir, readable bool) error {
	if _, err := d.fs.List(d.join(metadataName)); !errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(err, netio.RemoveDir(d.fs, d.join(setAsideName))); err != nil {
			return err
		}
		if err := d.fs.Rename(d.join(metadataName), d.join(setAsideName)); err != nil {
			return err
		}
	}
	if err := netio.EnsureDir(d.fs, d.join(metadataName)); err != nil || !readable {
		return err
	}
	names, err := d.fs.List(from.join(metadataName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if err := copyPrivate(d.fs, from.join(metadataName, name), d.join(metadataName, name)); err != nil {
			return err
		}
	}
	return d.fs.SyncDir(d.join(metadataName))
}

func copyPrivate(fsys netio.FS, from, to string) error {
	data, err := netio.ReadFile(fsys, from)
	if err != nil {
		return err
	}
	return withFile(fsys, to, netio.Create|netio.Private, func(f netio.File) error {
		if _, err := f.WriteAt(data, 0); err != nil {
			return err
		}
		return f.Sync()
	})
}
