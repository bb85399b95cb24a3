package metadata

import "slices"

// Lists of nodes are short, ordered and shared between images. These functions
// never write to one, and return the same one where that is the answer.

func only(nodes []int32, keep func(int32) bool) []int32 {
	drop := func(node int32) bool { return !keep(node) }
	if !slices.ContainsFunc(nodes, drop) {
		return nodes
	}
	if kept := slices.DeleteFunc(slices.Clone(nodes), drop); len(kept) > 0 {
		return slices.Clip(kept)
	}
	return nil
}

func within(nodes, set []int32) []int32 {
	return only(nodes, func(node int32) bool { return slices.Contains(set, node) })
}

func without(nodes []int32, set ...int32) []int32 {
	return only(nodes, func(node int32) bool { return !slices.Contains(set, node) })
}

// with appends those of more that nodes lacks.
func with(nodes []int32, more ...int32) []int32 {
	for _, node := range more {
		if !slices.Contains(nodes, node) {
			nodes = append(slices.Clip(nodes), node)
		}
	}
	return nodes
}

func sorted(nodes []int32) []int32 { return slices.Sorted(slices.Values(nodes)) }

// first returns the first of nodes, or NoLeader.
func first(nodes []int32) int32 {
	if len(nodes) == 0 {
		return NoLeader
	}
	return nodes[0]
}
