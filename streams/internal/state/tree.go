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
	slot, found := p.search(key)
	if found {
		_, value = p.entry(slot)
	}
	return value, found
}

func (t *tree) put(key, value []byte) {
	p := t.pageOf(key)
	slot, found := p.search(key)
	if found {
		if _, old := p.entry(slot); len(old) == len(value) {
			copy(old, value)
			return
		}
		p.remove(slot)
	}
	for !p.fits(entrySize(key, value)) {
		t.split(p, slot, key)
		p = t.pageOf(key)
		slot, _ = p.search(key)
	}
	p.insert(slot, key, value)
}

// split divides p, which has no room for key at slot.
func (t *tree) split(p *page, slot int, key []byte) {
	right := &page{next: p.next}
	if slot == len(p.slots) && (p.next == nil || slot == 1) {
		// Keys that come in order leave full pages behind them.
		right.low = bytes.Clone(key)
	} else {
		middle := len(p.slots) / 2
		low, _ := p.entry(middle)
		right.low = bytes.Clone(low)
		p.moveTo(right, middle)
		p.repack(0)
	}
	p.next = right
	t.index.ReplaceOrInsert(fence{right.low, right})
}

func (t *tree) delete(key []byte) {
	p := t.pageOf(key)
	slot, found := p.search(key)
	if !found {
		return
	}
	p.remove(slot)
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
	if p.live > 0 {
		p.moveTo(before, 0)
	}
	before.next = p.next
	t.index.Delete(fence{low: p.low})
}

// A cursor is a position in a tree. Any change to the tree spoils it.
type cursor struct {
	page *page
	slot int
}

// seek returns the position of the first key that is not below key.
func (t *tree) seek(key []byte) cursor {
	c := cursor{page: t.pageOf(key)}
	c.slot, _ = c.page.search(key)
	c.settle()
	return c
}

func (c *cursor) valid() bool                { return c.page != nil }
func (c *cursor) entry() (key, value []byte) { return c.page.entry(c.slot) }

func (c *cursor) next() {
	c.slot++
	c.settle()
}

func (c *cursor) settle() {
	for c.page != nil && c.slot == len(c.page.slots) {
		c.page, c.slot = c.page.next, 0
	}
}

// below reports whether key is within a scan that ends before to.
func below(key, to []byte) bool { return to == nil || bytes.Compare(key, to) < 0 }
