package state

import "slices"

// A Target is what the assignor wants a member to own.
type Target struct{ Partitions Partitions }

// Of returns the record that makes t a member's target.
func (t *Target) Of(memberID string) Record { return Record{Key{Kind: KindTarget, Name: memberID}, t} }

func (t *Target) fields(c *codec) {
	c.version(0, 0)
	c.partitions(&t.Partitions, false, 0)
	c.tags()
}

func (t *Target) size() int { return len(t.Partitions) * grantSize }

// Progress says how far a member has come towards its target.
type Progress int8

// The stages of reconciliation, numbered as Kafka stores them.
const (
	// Settled members have all that their epoch gives them.
	Settled Progress = 0
	// Revoking members must give up partitions before they leave their epoch.
	Revoking Progress = 1
	// Waiting members are due partitions that others still hold.
	Waiting Progress = 2
)

// Current is what a member owns now. No other member is given a partition that is
// in either of its sets.
type Current struct {
	Epoch int32
	// PreviousEpoch is the one that the member still has if it missed the last answer.
	PreviousEpoch      int32
	Progress           Progress
	Assigned, Revoking Partitions
}

// Of returns the record that makes a a member's current assignment.
func (a *Current) Of(memberID string) Record {
	return Record{Key{Kind: KindCurrent, Name: memberID}, a}
}

// Held returns all that the member may be reading.
func (a *Current) Held() Partitions { return a.Assigned.Union(a.Revoking) }

// Equal reports whether a and o would be stored alike.
func (a *Current) Equal(o *Current) bool {
	return a == o || a.Epoch == o.Epoch && a.PreviousEpoch == o.PreviousEpoch && a.Progress == o.Progress &&
		slices.Equal(a.Assigned, o.Assigned) && slices.Equal(a.Revoking, o.Revoking)
}

func (a *Current) fields(c *codec) {
	c.version(0, 0)
	c.int32(&a.Epoch)
	c.int32(&a.PreviousEpoch)
	c.int8((*int8)(&a.Progress))
	c.partitions(&a.Assigned, true, max(a.Epoch, 0))
	c.partitions(&a.Revoking, true, max(a.Epoch, 0))
	c.tags()
}

func (a *Current) size() int { return (len(a.Assigned) + len(a.Revoking)) * (grantSize + holderSize) }
