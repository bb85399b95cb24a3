package broker

import (
	"sync"

	"millrace/coordinator/metadata"
	"millrace/engine"
)

// offlineSet holds this node's offline replicas, for any shard to report in Metadata.
type offlineSet struct {
	mu  sync.RWMutex
	ids map[metadata.TopicID]map[int32]bool
}

func (o *offlineSet) add(id engine.LogID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ids == nil {
		o.ids = map[metadata.TopicID]map[int32]bool{}
	}
	if o.ids[id.Topic] == nil {
		o.ids[id.Topic] = map[int32]bool{}
	}
	o.ids[id.Topic][id.Partition] = true
}

func (o *offlineSet) has(id engine.LogID) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.ids[id.Topic][id.Partition]
}

func (o *offlineSet) hasAnyOf(topic metadata.TopicID) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return len(o.ids[topic]) > 0
}

func (o *offlineSet) forget(topic metadata.TopicID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.ids, topic)
}
