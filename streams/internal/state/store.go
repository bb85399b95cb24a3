package state

import "bytes"

// A Store is a task's view of its state: a Backend, under the writes that are
// not yet committed. It belongs to the goroutine that owns the Backend.
type Store struct {
	backend Backend
	dirty   overlay
	value   []byte // The last that Get read from the backend.
}

// NewStore returns a Store with nothing uncommitted.
func NewStore(b Backend) *Store { return &Store{backend: b, value: []byte{}} }

// Backend returns the committed state, for queries and for restoring.
func (s *Store) Backend() Backend { return s.backend }

// Get lends the key's value until the next Get or write. A value that is found is not nil.
func (s *Store) Get(key []byte) (value []byte, found bool, err error) {
	if c := s.dirty.find(key); c != nil {
		return c.Value, c.Value != nil, nil
	}
	s.value, found, err = s.backend.Get(s.value[:0], key)
	if !found {
		return nil, false, err
	}
	return s.value, true, nil
}

// Put copies key and value. A nil value is an empty one.
func (s *Store) Put(key, value []byte) { s.dirty.put(key, value) }

// Delete removes the key, and leaves a tombstone among the Changes.
func (s *Store) Delete(key []byte) { s.dirty.touch(key).Value = nil }

// Scan is as [Backend.Scan], with the uncommitted writes. The visit may call Get,
// and may Put or Delete the key that it was given or an earlier one. It may not Scan this Store.
//
// Keys deleted since the last commit are stepped over one by one, so a caller
// that consumes a range from its front should start where it last stopped.
func (s *Store) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	s.dirty.sort()
	m := merge{dirty: &s.dirty, next: s.dirty.sorted.seek(from), visit: visit}
	if err := s.backend.Scan(from, to, m.committed); err != nil {
		return err
	}
	m.dirtyBelow(to)
	return nil
}

// DirtyBytes is about how much memory the uncommitted writes take. It is zero only if there are none.
func (s *Store) DirtyBytes() int { return s.dirty.bytes }

// Changes lends the last write of each key since Commit or Abort. A later Put may
// overwrite a Value; after Commit or Abort the slice is reused, but the bytes never are.
func (s *Store) Changes() []Change { return s.dirty.changes }

// Commit applies the Changes to the Backend, once the changelog has committed them.
// If it fails they stay uncommitted.
func (s *Store) Commit(at Checkpoint) error {
	if err := s.backend.Apply(s.dirty.changes, at); err != nil {
		return err
	}
	s.dirty.reset()
	return nil
}

// Abort forgets the Changes.
func (s *Store) Abort() { s.dirty.reset() }

// A merge weaves an overlay into a scan of the backend.
type merge struct {
	dirty   *overlay
	next    cursor // The first change that is not yet visited.
	visit   func(key, value []byte) bool
	stopped bool
}

func (m *merge) committed(key, value []byte) bool {
	if len(key) > 0 {
		m.dirtyBelow(key)
	}
	if m.next.valid() {
		if c := m.dirty.at(m.next); bytes.Equal(c.Key, key) {
			m.next.next()
			m.emit(c)
			return !m.stopped
		}
	}
	m.stopped = m.stopped || !m.visit(key, value)
	return !m.stopped
}

func (m *merge) dirtyBelow(to []byte) {
	for ; !m.stopped && m.next.valid(); m.next.next() {
		c := m.dirty.at(m.next)
		if !below(c.Key, to) {
			return
		}
		m.emit(c)
	}
}

func (m *merge) emit(c Change) {
	if c.Value != nil && !m.stopped {
		m.stopped = !m.visit(c.Key, c.Value)
	}
}
