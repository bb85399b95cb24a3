package state

// An Epoch counts the changes to a consumer group that call for a new assignment.
type Epoch struct {
	Epoch int32
	// TopicsHash sums up the subscribed topics as they were at the last assignment.
	TopicsHash int64
	// EmptiedAt is when the last member left, in Unix milliseconds, or zero.
	EmptiedAt int64
}

// Record returns the record that stores e.
func (e *Epoch) Record() Record { return Record{Key{Kind: KindEpoch}, e} }

func (e *Epoch) fields(c *codec) {
	c.version(0, 0)
	c.int32(&e.Epoch)
	c.tags(
		tag{0, e.TopicsHash != 0, func() { c.int64(&e.TopicsHash) }},
		tag{ownTag, e.EmptiedAt != 0, func() { c.int64(&e.EmptiedAt) }},
	)
}

func (*Epoch) size() int { return 0 }

// A TargetEpoch names the group epoch for which the members' targets were computed.
type TargetEpoch struct {
	Epoch int32
	// ComputedAt is in Unix milliseconds. Zero lets the next assignment follow at once.
	ComputedAt int64
}

// Record returns the record that stores e.
func (e *TargetEpoch) Record() Record { return Record{Key{Kind: KindTargetEpoch}, e} }

func (e *TargetEpoch) fields(c *codec) {
	c.version(0, 0)
	c.int32(&e.Epoch)
	c.tags(tag{0, e.ComputedAt != 0, func() { c.int64(&e.ComputedAt) }})
}

func (*TargetEpoch) size() int { return 0 }
