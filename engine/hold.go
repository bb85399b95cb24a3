package engine

// A hold is what a Move keeps its source from doing. The zero value holds nothing back.
type hold struct {
	// wake is set while the log is being moved, and so is not compacted. It is told of every change.
	wake func()
	// While paused, the log takes no batch. Room makes it wait, or gives the refusal if there is one.
	paused  bool
	refusal error
	// While pinned, the copy may count in the log's place at any moment, with that start. So
	// nothing is truncated, and no later change is called durable.
	pinned bool
	start  Offset
}

func (h *hold) moving() bool { return h.wake != nil }

func (h *hold) changed() {
	if h.moving() {
		h.wake()
	}
}
