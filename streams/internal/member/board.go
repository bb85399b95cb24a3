package member

import (
	"sync"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

// A board is what other goroutines see of the worker. It is a task.Host.
type board struct {
	storesMu sync.RWMutex
	stores   map[string][]shelf // By partition. Nil without an assignment.

	statsMu sync.Mutex
	stats   task.Stats
}

// A shelf is one partition of a store.
type shelf struct {
	here    bool
	backend state.Backend // Nil until it is restored.
}

// View implements task.Host.
func (b *board) View(store string, partitionKey []byte, read func(state.Backend) error) error {
	b.storesMu.RLock()
	defer b.storesMu.RUnlock()
	shelves := b.stores[store]
	if shelves == nil {
		return task.ErrNotReady
	}
	switch s := shelves[task.Partition(partitionKey, int32(len(shelves)))]; {
	case !s.here:
		return task.ErrElsewhere
	case s.backend == nil:
		return task.ErrNotReady
	default:
		return read(s.backend)
	}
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
	stores := map[string][]shelf{}
	for i, stage := range l.plan.Stages {
		for _, s := range stage.Stores {
			stores[s.Name] = make([]shelf, l.tasks[i])
		}
	}
	running := 0
	for _, j := range jobs {
		if j.running() {
			running++
		}
		for _, s := range j.stores {
			stores[s.name][s.partition].here = true
			if j.running() {
				stores[s.name][s.partition].backend = s.Backend()
			}
		}
	}
	b.set(stores, running, len(jobs)-running)
}

// clear withdraws every backend.
func (b *board) clear() { b.set(nil, 0, 0) }

func (b *board) set(stores map[string][]shelf, running, restoring int) {
	b.storesMu.Lock()
	b.stores = stores
	b.storesMu.Unlock()

	b.statsMu.Lock()
	defer b.statsMu.Unlock()
	b.stats.Running, b.stats.Restoring = running, restoring
}
