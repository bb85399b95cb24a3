package assignor

import (
	"cmp"
	"slices"
)

// Range cuts each topic into consecutive ranges, one for each subscriber, of which the
// first may be one longer. So topics with the same subscribers and as many partitions
// are cut alike, and a member can join their records by key.
//
// It ignores Current. Static members come first, by instance id, so that they keep
// their ranges when they come back with new member ids.
func Range(members []Member, topics []Topic) []Assignment {
	c := newCatalog(topics)
	subscriptions := c.subscriptions(members)
	waiting := make([]int, len(topics)) // Subscribers without their range yet.
	for _, subscription := range subscriptions {
		for _, t := range subscription {
			waiting[t]++
		}
	}
	owners, next := c.newOwners(), slices.Clone(c.first)
	for _, m := range staticFirst(members) {
		for _, t := range subscriptions[m] {
			if left := c.first[t+1] - next[t]; left > 0 {
				for range (left + waiting[t] - 1) / waiting[t] {
					owners[next[t]] = m
					next[t]++
				}
				waiting[t]--
			}
		}
	}
	return c.assignments(owners, len(members))
}

func staticFirst(members []Member) []int32 {
	var static, dynamic []int32
	for m, member := range members {
		if member.InstanceID != "" {
			static = append(static, int32(m))
		} else {
			dynamic = append(dynamic, int32(m))
		}
	}
	slices.SortFunc(static, func(a, b int32) int {
		return cmp.Or(cmp.Compare(members[a].InstanceID, members[b].InstanceID), cmp.Compare(a, b))
	})
	return append(static, dynamic...)
}
