package replication

// This file is for a coordinator, which is the only writer of its partition.

// Topic is the name of the replica's topic.
func (r *Replica) Topic() string { return r.assignment.Topic }

// MaxBatchBytes is the largest batch that the topic's settings allow.
func (r *Replica) MaxBatchBytes() int {
	return int(min(int64(r.assignment.Rules.MaxBytes), r.assignment.Policy.SegmentBytes))
}

// ProduceOwn is Produce for a batch that the broker built, which is stored as it is.
func (r *Replica) ProduceOwn(p *Produce) {
	p.arriveAt(r)
	p.checked = true
	r.intake.arrived.push(p)
	r.update()
}

// Settled reports whether every batch that the replica has taken is committed, so
// that a reader who reaches the high watermark has seen the whole log.
func (r *Replica) Settled() bool {
	return r.intake.arrived.head == nil && r.highWatermark >= r.log.End()
}

// HasRoom reports whether disk space is held for so many more bytes. If not, it
// starts to get some, and refused says that the last attempt at that failed.
func (r *Replica) HasRoom(bytes int) (ok, refused bool) {
	ok, err := r.log.Room(bytes)
	if err != nil {
		ok, _ = r.log.Room(bytes) // An attempt's error is reported once. This begins the next.
	}
	return ok, err != nil
}
