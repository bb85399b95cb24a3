package state

import (
	"bytes"

	"github.com/google/btree"
)

// A tree is an ordered map of bytes: a chain of pages, and an index to them.
// Reading changes nothing, so readers may share it.
type tree struct {
	index *btree.BTreeG[fence]
}

// A fence is a page under its low bound, which is repeated here to spare a search the pointer.
type fence struct {
	low  []byte
	page *page
}

// newTree makes the first page, whose bound is the empty key and which is never removed.
func newTree() *tree {
	index := btree.NewG(32, func(a, b fence) bool { return bytes.Compare(a.low, b.low) < 0 })
	index.ReplaceOrInsert(fence{page: new(page)})
	return &tree{index}
}

// pageOf returns the page where key is or would be.
func (t *tree) pageOf(key []byte) (p *page) {
	t.index.DescendLessOrEqual(fence{low: key}, func(f fence) bool {
		p = f.page
		return false
	})
	return p
}

// pageBefore returns nil for the first page.
func (t *tree) pageBefore(p *page) (before *page) {
	t.index.DescendLessOrEqual(fence{low: p.low}, func(f fence) bool {
		if f.page != p {
			before = f.page
		}
		return before == nil
	})
	return before
}

// get lends the value until the next change.
func (t *tree) get(key []byte) (value []byte, found bool) {
	p := t.pageOf(key)
	i, found := p.search(key)
	if found {
		_, value = p.entry(i)
	}
	return value, found
}

func (t *tree) put(key, value []byte) {
	p := t.pageOf(key)
	i, found := p.search(key)
	if found {
		if _, old := p.entry(i); len(old) == len(value) {
			copy(old, value)
			return
		}
		p.remove(i)
	}
	for !p.fits(entrySize(key, value)) {
		t.split(p, i, key)
		p = t.pageOf(key)
		i, _ = p.search(key)
	}
	p.insert(i, key, value)
}

// split divides p, which has no room for key at index i.
func (t *tree) split(p *page, i int, key []byte) {
	right := new(page)
	if i == len(p.slots) && (p.next == nil || i == 1) {
		// Keys that come in order leave full pages behind them.
		right.low = bytes.Clone(key)
	} else {
		middle := len(p.slots) / 2
		low, _ := p.entry(middle)
		right.low = bytes.Clone(low)
		p.moveTo(right, middle)
		p.repack(0)
	}
	right.link(p.next)
	p.link(right)
	t.index.ReplaceOrInsert(fence{right.low, right})
}

func (t *tree) delete(key []byte) {
	p := t.pageOf(key)
	i, found := p.search(key)
	if !found {
		return
	}
	p.remove(i)
	if p.live < cap(p.data)/4 {
		t.shrink(p)
	}
}

// shrink gives back the memory of a page that is mostly dead. Only the first page stays when empty.
func (t *tree) shrink(p *page) {
	before := t.pageBefore(p)
	if before == nil || p.live > 0 && before.live+p.live > pageSize/2 {
		p.repack(0)
		return
	}
	before.link(p.next)
	if p.live > 0 {
		p.moveTo(before, 0)
	}
	t.index.Delete(fence{low: p.low})
}

// A cursor is a position in a tree. Any change to the tree spoils it.
type cursor struct {
	page *page
	i    int
}

// seek returns the position of the first key that is not below key.
func (t *tree) seek(key []byte) cursor {
	c := cursor{page: t.pageOf(key)}
	c.i, _ = c.page.search(key)
	c.settle()
	return c
}

func (c *cursor) valid() bool                { return c.page != nil }
func (c *cursor) entry() (key, value []byte) { return c.page.entry(c.i) }

func (c *cursor) next() {
	c.i++
	c.settle()
}

func (c *cursor) settle() {
	for c.page != nil && c.i == len(c.page.slots) {
		c.page, c.i = c.page.next, 0
	}
}

// below reports whether key is within a scan that ends before to.
func below(key, to []byte) bool { return to == nil || bytes.Compare(key, to) < 0 }
