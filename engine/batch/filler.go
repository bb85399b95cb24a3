package batch

// Filler returns a batch without records or a time, after which a log ends at end.
// That must be above zero. Consumers pass over it, as over what compaction has emptied.
func Filler(end Offset) Batch {
	w := Builder{first: noTimestamp, newest: noTimestamp}
	b := w.Build()
	b.Place(end-1, -1)
	b.putInt32(atLastOffsetDelta, 0)
	b.seal()
	return b
}
