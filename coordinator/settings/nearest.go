package settings

import (
	"math"
	"slices"
)

// Nearest returns the known name that the fewest edits turn name into, or "" if
// none is known.
func Nearest(name string, known []string) string { return nearestWithin(name, known, math.MaxInt) }

func nearestWithin(name string, known []string, limit int) (nearest string) {
	for _, candidate := range known {
		if d, ok := distance(name, candidate, limit); ok {
			nearest, limit = candidate, d-1
		}
	}
	return nearest
}

// distance is Levenshtein's. It gives up once the result must be above limit.
func distance(a, b string, limit int) (d int, ok bool) {
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return 0, false
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
		if slices.Min(row) > limit {
			return 0, false
		}
	}
	return row[len(b)], row[len(b)] <= limit
}
