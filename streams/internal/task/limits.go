package task

import (
	"fmt"
	"time"
)

// A TimeLimit is how far from the present a topic's timestamps may lie, in milliseconds.
type TimeLimit struct {
	Before, After int64
	Now           func() time.Time // Stands in for the broker's clock.
}

// admits fails if the topic would refuse m.
func (o *Output) admits(m Message) error {
	if m.Key == nil && o.topic.Compacted {
		return fmt.Errorf("topic %s is compacted, and takes no record without a key; give it one with Rekey, or change the topic's cleanup.policy", o.name)
	}
	if err := o.timely(m.Time); err != nil {
		return err
	}
	return o.Fits(m.Key, m.Value, m.Headers)
}

func (o *Output) timely(at int64) error {
	limit := o.topic.Times
	// With no limit on age, what an earlier reading of the clock admits needs no other.
	if limit == nil || limit.Before >= o.now && at-o.now <= limit.After && o.now > 0 {
		return nil
	}
	o.now = limit.Now().UnixMilli()
	var side string
	switch {
	case at-o.now > limit.After:
		side = "after"
	case o.now-at > limit.Before:
		side = "before"
	default:
		return nil
	}
	return fmt.Errorf("event time %s is too long %s the present for topic %s; raise its message.timestamp.%s.max.ms",
		time.UnixMilli(at).UTC().Format(time.RFC3339), side, o.name, side)
}
