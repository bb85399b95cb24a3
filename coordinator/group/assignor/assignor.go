package assignor

import (
	"bytes"
	"slices"

	"millrace/coordinator/metadata"
)

// A Topic is one that some member may subscribe to.
type Topic struct {
	ID         metadata.TopicID
	Partitions int32
}

// An Assignment is one member's partitions. Each list is sorted, and none is empty.
type Assignment map[metadata.TopicID][]int32

// A Member is what an assignor knows of one.
type Member struct {
	ID         string
	InstanceID string             // Empty unless the member is static.
	Topics     []metadata.TopicID // Those that it subscribes to and that exist, sorted.
	// Current is its last target. It may name partitions that are gone, that the member
	// no longer subscribes to, or that another's names too.
	Current Assignment
}

// A Func returns an Assignment for each of members, which are sorted by ID. It neither
// changes its arguments nor shares memory with them.
type Func func(members []Member, topics []Topic) []Assignment

// Named returns the assignor that clients and settings call name, or nil.
func Named(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}

// A catalog numbers the topics in the order of their ids, and the partitions of all of
// them in one sequence, so that the assignors can work on arrays.
type catalog struct {
	topics []Topic
	number map[metadata.TopicID]int
	first  []int // The number of each topic's partition 0, and then the total.
}

func newCatalog(topics []Topic) catalog {
	c := catalog{slices.Clone(topics), make(map[metadata.TopicID]int, len(topics)), make([]int, len(topics)+1)}
	slices.SortFunc(c.topics, func(a, b Topic) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	for t, topic := range c.topics {
		c.number[topic.ID], c.first[t+1] = t, c.first[t]+int(topic.Partitions)
	}
	return c
}

// subscriptions lists the numbers of each member's topics. Most groups have one
// subscription, so a member that repeats the one before it shares its list.
func (c catalog) subscriptions(members []Member) [][]int {
	all := make([][]int, len(members))
	for m, member := range members {
		if m > 0 && slices.Equal(member.Topics, members[m-1].Topics) {
			all[m] = all[m-1]
			continue
		}
		all[m] = make([]int, 0, len(member.Topics))
		for _, id := range member.Topics {
			if t, known := c.number[id]; known {
				all[m] = append(all[m], t)
			}
		}
	}
	return all
}

const nobody = -1

// newOwners returns a member's index for each partition: nobody, so far.
func (c catalog) newOwners() []int32 {
	return slices.Repeat([]int32{nobody}, c.first[len(c.topics)])
}

// of returns the part of owners that is topic t's.
func (c catalog) of(owners []int32, t int) []int32 { return owners[c.first[t]:c.first[t+1]] }

// assignments turns the partitions' owners into the members' partitions.
func (c catalog) assignments(owners []int32, members int) []Assignment {
	all := make([]Assignment, members)
	for m := range all {
		all[m] = Assignment{}
	}
	for t, topic := range c.topics {
		for p, m := range c.of(owners, t) {
			if m != nobody {
				all[m][topic.ID] = append(all[m][topic.ID], int32(p))
			}
		}
	}
	return all
}
