package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

// maxRewinds bounds what a partition remembers. Only a forced election could give the
// lead to a replica that has missed more: any other learns of the cut from its leader.
const maxRewinds = 16

// A Rewind has every replica drop what is at or above Offset, and was written before Epoch.
type Rewind struct {
	Epoch  int32
	Offset int64
}

// RewindPartition discards the end of a mirrored partition, by a new leader epoch with a Rewind.
type RewindPartition struct {
	Topic       TopicID
	Partition   int32
	LeaderEpoch int32 // The present one, so that a repeat drops nothing that was written since.
	Offset      int64
}

func (r *RewindPartition) fields(c *codec) {
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	number(c, &r.LeaderEpoch)
	number(c, &r.Offset)
}

func (r *RewindPartition) apply(d *Draft) *Error {
	if t := d.TopicByID(r.Topic); t != nil && t.Settings.MirrorState() == settings.NotMirrored {
		return Errorf(kerr.InvalidTopicException, "only a mirror can be rewound, and the topic's %s is empty", settings.MirrorStateName)
	}
	return d.change(r.Topic, r.Partition, r.rewind)
}

func (r *RewindPartition) rewind(p Partition, _ rules) (Partition, *Error) {
	switch {
	case r.Offset < 0:
		return p, Errorf(kerr.InvalidRequest, "cannot rewind to offset %d", r.Offset)
	case r.LeaderEpoch != p.LeaderEpoch:
		return p, Errorf(kerr.FencedLeaderEpoch, "the partition's leader epoch is %d, not %d", p.LeaderEpoch, r.LeaderEpoch)
	}
	p.LeaderEpoch++
	deeper := slices.DeleteFunc(slices.Clone(p.Rewinds), func(w Rewind) bool { return w.Offset >= r.Offset })
	deeper = append(deeper, Rewind{p.LeaderEpoch, r.Offset})
	p.Rewinds = deeper[max(0, len(deeper)-maxRewinds):]
	return p, nil
}

// A rewound is one partition's Rewinds in a snapshot, where the topic has that place in the list.
type rewound struct {
	topic, partition int32
	rewinds          []Rewind
}

// rewindFields end a snapshot, unless no partition has been rewound.
func (s *snapshot) rewindFields(c *codec) {
	var all []rewound
	if !c.decoding {
		all = rewoundIn(s.topics)
	}
	if c.decoding && len(c.buf) == 0 || !c.decoding && len(all) == 0 {
		return
	}
	list(c, &all, func(c *codec, r *rewound) {
		number(c, &r.topic)
		number(c, &r.partition)
		list(c, &r.rewinds, func(c *codec, w *Rewind) {
			number(c, &w.Epoch)
			number(c, &w.Offset)
		})
	})
	if c.decoding && (len(all) == 0 || slices.ContainsFunc(all, func(r rewound) bool { return !r.restore(s.topics) })) {
		c.fail(errMalformed)
	}
}

func rewoundIn(topics []*Topic) (all []rewound) {
	for i, t := range topics {
		for j := range t.Partitions {
			if rewinds := t.Partitions[j].Rewinds; len(rewinds) > 0 {
				all = append(all, rewound{int32(i), int32(j), rewinds})
			}
		}
	}
	return all
}

// restore reports whether r fits one of the topics' partitions.
func (r rewound) restore(topics []*Topic) bool {
	if r.topic < 0 || int(r.topic) >= len(topics) {
		return false
	}
	p, err := topics[r.topic].Partition(r.partition)
	if err != nil {
		return false
	}
	p.Rewinds = r.rewinds
	return len(r.rewinds) > 0 && !slices.ContainsFunc(r.rewinds, func(w Rewind) bool { return w.Offset < 0 || w.Epoch > p.LeaderEpoch })
}
