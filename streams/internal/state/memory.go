package state

import "sync"

// Memory returns the Storage that keeps nothing once a Backend is closed.
func Memory() Storage { return memoryStorage{} }

type memoryStorage struct{}

func (memoryStorage) Open(string) (Instance, error) { return memoryInstance{}, nil }

type memoryInstance struct{}

func (memoryInstance) Open(string, int32) (Backend, error) { return NewMemory(), nil }
func (memoryInstance) Close() error                        { return nil }

// NewMemory returns an empty Backend in memory.
func NewMemory() Backend { return &memory{keys: newTree()} }

type memory struct {
	mu   sync.RWMutex
	keys *tree // Nil once closed.
	at   Checkpoint
}

func (m *memory) Get(dst, key []byte) ([]byte, bool, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.keys == nil {
		return dst, false, ErrClosed
	}
	value, found := m.keys.get(key)
	return append(dst, value...), found, nil
}

func (m *memory) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.keys == nil {
		return ErrClosed
	}
	for c := m.keys.seek(from); c.valid(); c.next() {
		if key, value := c.entry(); !below(key, to) || !visit(key, value) {
			break
		}
	}
	return nil
}

func (m *memory) Apply(changes []Change, at Checkpoint) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.keys == nil {
		return ErrClosed
	}
	for _, c := range changes {
		if c.Value == nil {
			m.keys.delete(c.Key)
		} else {
			m.keys.put(c.Key, c.Value)
		}
	}
	m.at = at
	return nil
}

func (m *memory) Checkpoint() Checkpoint {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.at
}

func (m *memory) Reset() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.keys == nil {
		return ErrClosed
	}
	m.keys, m.at = newTree(), Checkpoint{}
	return nil
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys = nil
	return nil
}
