package broker

import (
	"maps"
	"sync"

	"millrace/coordinator/metadata"
	"millrace/engine"
)

// offlineSet holds this node's offline replicas, for any shard to report in Metadata.
type offlineSet struct {
	mu  sync.RWMutex
	ids map[engine.LogID]bool
}

func (o *offlineSet) add(id engine.LogID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ids == nil {
		o.ids = map[engine.LogID]bool{}
	}
	o.ids[id] = true
}

func (o *offlineSet) has(id engine.LogID) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.ids[id]
}

func (o *offlineSet) forget(topic metadata.TopicID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.ids, func(id engine.LogID, _ bool) bool { return id.Topic == topic })
}
