package member

import (
	"cmp"
	"slices"
)

// A taskID is one stage for one partition.
type taskID struct {
	stage     int
	partition int32
}

// A claim is what a member says it had, in a generation.
type claim struct {
	generation int32
	tasks      []taskID
}

// balance returns each member's tasks, given how many each stage has. Members' shares
// differ by at most one, in each stage and in all; within that, a task stays where it was.
func balance(stages []int32, claims []claim) [][]taskID {
	owners := lastOwners(claims)
	shares := make([][]taskID, len(claims))
	for stage, tasks := range stages {
		had := make([]int, len(claims))
		for p := range tasks {
			if m, ok := owners[taskID{stage, p}]; ok {
				had[m]++
			}
		}
		room := quotas(int(tasks), had, shares)
		var orphans []taskID
		for p := range tasks {
			id := taskID{stage, p}
			if m, ok := owners[id]; ok && room[m] > 0 {
				shares[m], room[m] = append(shares[m], id), room[m]-1
			} else {
				orphans = append(orphans, id)
			}
		}
		for m, n := range room {
			shares[m], orphans = append(shares[m], orphans[:n]...), orphans[n:]
		}
	}
	return shares
}

// lastOwners gives each claimed task to its latest claim.
func lastOwners(claims []claim) map[taskID]int {
	owners := map[taskID]int{}
	for m, c := range claims {
		for _, id := range c.tasks {
			if other, ok := owners[id]; !ok || claims[other].generation < c.generation {
				owners[id] = m
			}
		}
	}
	return owners
}

// quotas divides a stage evenly. The remainder goes to those with the least so far, and then to those who had the most.
func quotas(tasks int, had []int, shares [][]taskID) []int {
	order := make([]int, len(had))
	for m := range order {
		order[m] = m
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(len(shares[a])-len(shares[b]), had[b]-had[a]) })
	room := make([]int, len(had))
	for rank, m := range order {
		room[m] = tasks / len(had)
		if rank < tasks%len(had) {
			room[m]++
		}
	}
	return room
}
