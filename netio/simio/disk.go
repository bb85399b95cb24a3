package simio

import (
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"syscall"

	"millrace/netio"
)

// A disk is a tree of inodes, and the changes to it that are not yet durable.
type disk struct {
	root  *inode
	dirty []nameChange // Oldest first.
	seq   uint64       // Of the newest change.

	capacity, used int64
	shownFree      map[string]int64 // By path.
	ignoreSyncs    bool
	ignoredPath    string
	powerCuts      int
}

func newDisk() *disk {
	return &disk{root: newDirectory(), capacity: 4 << 30, shownFree: map[string]int64{}}
}

func (d *disk) honoursSync(path string) bool {
	return !d.ignoreSyncs || !strings.Contains(path, d.ignoredPath)
}

// A name is a place in a directory.
type name struct {
	dir  *inode
	base string
}

// node is what the name stands for, or nil.
func (n name) node() *inode { return n.dir.entries[n.base] }

// A nameChange atomically clears from and makes to stand for node. A creation has
// no from and a removal no to.
type nameChange struct {
	seq      uint64
	from, to name
	node     *inode
}

func (c nameChange) apply(layer func(dir *inode) map[string]*inode) {
	if c.from.dir != nil {
		delete(layer(c.from.dir), c.from.base)
	}
	if c.to.dir != nil {
		layer(c.to.dir)[c.to.base] = c.node
	}
}

// resolve finds the directory that holds p. Relative paths start at the root.
func (d *disk) resolve(p string) (name, error) {
	p = path.Clean("/" + p)
	if p == "/" {
		return name{dir: &inode{entries: map[string]*inode{"": d.root}}}, nil
	}
	at := name{dir: d.root}
	for rest := p[1:]; ; at.dir = at.node() {
		var more bool
		at.base, rest, more = strings.Cut(rest, "/")
		switch {
		case len(at.base) > 255:
			return name{}, syscall.ENAMETOOLONG
		case !more:
			return at, nil
		case at.node() == nil:
			return name{}, syscall.ENOENT
		case !at.node().isDir():
			return name{}, syscall.ENOTDIR
		}
	}
}

// find is resolve for a name that must exist.
func (d *disk) find(p string) (name, error) {
	at, err := d.resolve(p)
	if err == nil && at.node() == nil {
		err = syscall.ENOENT
	}
	return at, err
}

func (d *disk) findDir(p string) (*inode, error) {
	at, err := d.find(p)
	if err != nil {
		return nil, err
	}
	if !at.node().isDir() {
		return nil, syscall.ENOTDIR
	}
	return at.node(), nil
}

func (d *disk) change(c nameChange) {
	d.seq++
	c.seq = d.seq
	c.apply(func(dir *inode) map[string]*inode { return dir.entries })
	d.dirty = append(d.dirty, c)
}

// persist makes the chosen changes durable, along with the earlier changes to the
// same names. Without those, a file that was renamed and then replaced under its
// old name could end up with neither.
func (d *disk) persist(chosen func(nameChange) bool) {
	needed, kept := map[name]bool{}, make([]bool, len(d.dirty))
	for i, c := range slices.Backward(d.dirty) {
		if chosen(c) || needed[c.from] || needed[c.to] {
			kept[i], needed[c.from], needed[c.to] = true, true, true
			delete(needed, name{})
		}
	}
	rest := d.dirty[:0]
	for i, c := range d.dirty {
		if kept[i] {
			c.apply(func(dir *inode) map[string]*inode { return dir.durableEntries })
		} else {
			rest = append(rest, c)
		}
	}
	d.dirty = rest
}

func (d *disk) losePower(r *rand.Rand) {
	survives := survival(r)
	d.persist(func(nameChange) bool { return survives() })
	d.dirty, d.used = nil, 0
	d.powerCuts++
	d.remount(d.root, r)
}

func (d *disk) remount(n *inode, r *rand.Rand) {
	n.unlinked, n.opens, n.lock = false, 0, nil
	if !n.isDir() {
		n.losePower(r)
		n.reserved = max(n.reserved, wholeBlocks(n.cached.size))
		d.used += n.reserved
		return
	}
	n.entries = maps.Clone(n.durableEntries)
	for _, base := range slices.Sorted(maps.Keys(n.entries)) {
		d.remount(n.entries[base], r)
	}
}

func wholeBlocks(size int64) int64 { return (size + netio.BlockSize - 1) &^ (netio.BlockSize - 1) }

// reserve takes the space for a file to reach end. Files have no holes here.
func (d *disk) reserve(n *inode, end int64) error {
	more := wholeBlocks(end) - n.reserved
	if more <= 0 {
		return nil
	}
	if d.used+more > d.capacity {
		return syscall.ENOSPC
	}
	n.reserved += more
	d.used += more
	return nil
}

// release frees a file's space beyond end.
func (d *disk) release(n *inode, end int64) {
	fewer := max(0, n.reserved-wholeBlocks(end))
	n.reserved -= fewer
	d.used -= fewer
}

// collect frees a file's space once it has neither a name nor a descriptor.
func (d *disk) collect(n *inode) {
	if n.unlinked && n.opens == 0 {
		d.release(n, 0)
	}
}

func (d *disk) unlink(n *inode) {
	n.unlinked = true
	d.collect(n)
}
