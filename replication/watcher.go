package replication

// A Watcher hears when a replica's high watermark, log start or leadership
// changes, and when it goes offline or is deleted. Embed it in its owner.
type Watcher struct {
	// OnChange may stop this watcher, and no other.
	OnChange func()

	replica *Replica
	index   int // In replica.watchers.
}

// Watch points w at r, in place of any other replica.
func (w *Watcher) Watch(r *Replica) {
	if w.replica == r {
		return
	}
	w.Stop()
	w.replica, w.index = r, len(r.watchers)
	r.watchers = append(r.watchers, w)
}

// Stop does nothing to a watcher that watches nothing.
func (w *Watcher) Stop() {
	r := w.replica
	if r == nil {
		return
	}
	last := len(r.watchers) - 1
	r.watchers[w.index] = r.watchers[last]
	r.watchers[w.index].index = w.index
	r.watchers[last], r.watchers, w.replica = nil, r.watchers[:last], nil
}
