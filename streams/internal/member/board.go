package member

import (
	"sync"

	"millrace/streams/internal/task"
)

// A board is what other goroutines see of the worker. It is a task.Host.
type board struct {
	storesMu sync.RWMutex
	stores   map[string][]task.Shelf // By partition. Nil without an assignment.

	statsMu sync.Mutex
	stats   task.Stats
}

// View implements task.Host.
func (b *board) View(store string, read func([]task.Shelf) error) error {
	b.storesMu.RLock()
	defer b.storesMu.RUnlock()
	shelves := b.stores[store]
	if shelves == nil {
		return task.ErrNotReady
	}
	return read(shelves)
}

// Stats implements task.Host.
func (b *board) Stats() task.Stats {
	b.statsMu.Lock()
	defer b.statsMu.Unlock()
	return b.stats
}

func (b *board) count(c task.Counts) {
	b.statsMu.Lock()
	defer b.statsMu.Unlock()
	b.stats.Add(c)
}

// show publishes an assignment. Once it returns, only the backends of running jobs are being read.
func (b *board) show(l *layout, jobs []*job) {
	stores := map[string][]task.Shelf{}
	for i, stage := range l.plan.Stages {
		for _, s := range stage.Stores {
			stores[s.Name] = make([]task.Shelf, l.tasks[i])
		}
	}
	running := 0
	for _, j := range jobs {
		if j.running() {
			running++
		}
		for _, s := range j.stores {
			stores[s.name][s.partition].Here = true
			if j.running() {
				stores[s.name][s.partition].Backend = s.Backend()
			}
		}
	}
	b.set(stores, running, len(jobs)-running)
}

// clear withdraws every backend.
func (b *board) clear() { b.set(nil, 0, 0) }

func (b *board) set(stores map[string][]task.Shelf, running, restoring int) {
	b.storesMu.Lock()
	b.stores = stores
	b.storesMu.Unlock()

	b.statsMu.Lock()
	defer b.statsMu.Unlock()
	b.stats.Running, b.stats.Restoring = running, restoring
}
