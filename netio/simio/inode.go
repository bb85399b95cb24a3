package simio

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit that a disk writes atomically.
const sectorSize = 512

// A sector never changes once it is in an image, so images and versions share
// them. Nil stands for zeros.
type sector [sectorSize]byte

var zeroSector sector

// An image is the contents of a file in one layer.
type image struct {
	size    int64
	sectors []*sector
}

func (im *image) at(index int) *sector {
	if index >= len(im.sectors) || im.sectors[index] == nil {
		return &zeroSector
	}
	return im.sectors[index]
}

// read fills p from pos, with zeros past the end.
func (im *image) read(p []byte, pos int64) {
	for len(p) > 0 {
		n := copy(p, im.at(int(pos / sectorSize))[pos%sectorSize:])
		p, pos = p[n:], pos+int64(n)
	}
}

func (im *image) apply(v version) {
	if v.index == sizeIndex {
		im.size = v.size
		return
	}
	for len(im.sectors) <= v.index {
		im.sectors = append(im.sectors, nil)
	}
	im.sectors[v.index] = v.sector
}

// A version is one value that a sector, or the size, has had in the cache.
type version struct {
	seq    uint64
	index  int // Of the sector, or sizeIndex.
	sector *sector
	size   int64
}

const sizeIndex = -1

// An inode is a file or a directory, in two layers: what reads see, and what is
// sure to survive a power cut.
type inode struct {
	cached, durable image
	dirty           []version // Cached but not durable, oldest first.
	seq             uint64    // Of the newest version.
	strays          []stray

	entries, durableEntries map[string]*inode // Nil in a file.

	reserved int64 // The disk space that it takes.
	unlinked bool
	opens    int
	lock     *file
}

func newDirectory() *inode {
	return &inode{entries: map[string]*inode{}, durableEntries: map[string]*inode{}}
}

func (n *inode) isDir() bool { return n.entries != nil }

func (n *inode) change(v version) {
	n.seq++
	v.seq = n.seq
	n.cached.apply(v)
	n.dirty = append(n.dirty, v)
}

func (n *inode) write(p []byte, pos int64) {
	if len(p) == 0 {
		return
	}
	for len(p) > 0 {
		index := int(pos / sectorSize)
		s := *n.cached.at(index)
		copied := copy(s[pos%sectorSize:], p)
		v := version{index: index}
		if s != zeroSector {
			v.sector = new(s)
		}
		n.change(v)
		p, pos = p[copied:], pos+int64(copied)
	}
	if pos > n.cached.size {
		n.change(version{index: sizeIndex, size: pos})
	}
}

// truncate keeps the invariant that the cache holds only zeros past the size.
func (n *inode) truncate(size int64) {
	if tail := size % sectorSize; tail != 0 && size < n.cached.size {
		n.write(zeroSector[:min(sectorSize-tail, n.cached.size-size)], size)
	}
	for index := sectorsIn(size); index < len(n.cached.sectors); index++ {
		if n.cached.sectors[index] != nil {
			n.change(version{index: index})
		}
	}
	n.change(version{index: sizeIndex, size: size})
}

func (n *inode) rot(pos int64, mask byte) {
	index := int(pos / sectorSize)
	rotten := func(s *sector) version {
		changed := *cmp.Or(s, &zeroSector)
		changed[pos%sectorSize] ^= mask
		return version{index: index, sector: &changed}
	}
	for _, im := range []*image{&n.cached, &n.durable} {
		if pos < im.size {
			im.apply(rotten(im.at(index)))
		}
	}
	for i, v := range n.dirty {
		if v.index == index {
			n.dirty[i].sector = rotten(v.sector).sector
		}
	}
}

func sectorsIn(size int64) int { return int((size + sectorSize - 1) / sectorSize) }

// A scope picks the dirty versions that a sync covers.
type scope func(version) bool

// soFar covers all that has been written to n, and nothing written later.
func (n *inode) soFar() scope {
	seq := n.seq
	return func(v version) bool { return v.seq <= seq }
}

// within covers the sectors of the bytes from pos up to end, and not the size.
func within(pos, end int64) scope {
	return func(v version) bool {
		if v.index == sizeIndex {
			return false
		}
		return v.index >= int(pos/sectorSize) && v.index < sectorsIn(end)
	}
}

// persist makes the versions in scope durable.
func (n *inode) persist(covered scope) {
	for _, v := range n.dirty {
		if covered(v) {
			n.durable.apply(v)
		}
	}
	n.forget(covered)
}

// persistRange is the sync of a Durable write: its bytes, and the size if reading
// them back depends on it.
func (n *inode) persistRange(pos, end int64) {
	inRange := within(pos, end)
	needsSize := n.durable.size < end ||
		slices.ContainsFunc(n.dirty, func(v version) bool { return v.index == sizeIndex && v.size < end })
	n.persist(func(v version) bool { return inRange(v) || needsSize && v.index == sizeIndex })
}

// forget marks versions clean without storing them, as Linux does when writeback
// fails. Reads still see them until the power goes.
func (n *inode) forget(covered scope) { n.dirty = slices.DeleteFunc(n.dirty, covered) }

// losePower leaves each sector, and the size, at any one of its versions.
func (n *inode) losePower(r *rand.Rand) {
	survives := survival(r)
	for _, v := range n.dirty {
		if survives() {
			n.durable.apply(v)
		}
	}
	size := n.durable.size
	n.cached = image{size: int64(len(n.durable.sectors)) * sectorSize, sectors: n.durable.sectors}
	n.truncate(size)
	n.durable = image{size: size, sectors: slices.Clone(n.cached.sectors)}
	n.dirty, n.strays = nil, nil
}

// survival returns a biased coin. Fair tosses alone would almost never keep all of
// a large write, none of it, or all but one sector.
func survival(r *rand.Rand) func() bool {
	odds := [...]float64{0, 0, 0.2, 0.5, 0.9, 1}
	chance := odds[r.IntN(len(odds))]
	return func() bool { return r.Float64() < chance }
}
