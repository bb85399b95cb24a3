package member

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func claimsOf(shares [][]taskID) (claims []claim) {
	for _, share := range shares {
		claims = append(claims, claim{1, share})
	}
	return claims
}

func sorted(shares [][]taskID) [][]taskID {
	for _, share := range shares {
		slices.SortFunc(share, func(a, b taskID) int { return (a.stage-b.stage)*100 + int(a.partition-b.partition) })
	}
	return shares
}

func TestBalanceIsCompleteEvenAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		stages := []int32{1 + random.Int32N(12), 1 + random.Int32N(12), 1 + random.Int32N(3)}
		var claims []claim
		for range 8 {
			if len(claims) > 1 && random.IntN(3) == 0 {
				claims = claims[1:]
			} else {
				claims = append(claims, claim{})
			}
			shares := sorted(balance(stages, claims))
			claims = claimsOf(shares)
			all := int(stages[0] + stages[1] + stages[2])
			if len(lastOwners(claims)) != all || len(slices.Concat(shares...)) != all {
				t.Fatalf("%v does not have each task of %v once", shares, stages)
			}
			for _, share := range shares {
				if extra := len(share) - all/len(shares); extra != 0 && extra != 1 {
					t.Fatalf("%v is uneven", shares)
				}
			}
			if again := sorted(balance(stages, claims)); !reflect.DeepEqual(again, shares) {
				t.Fatalf("%v became %v for no reason", shares, again)
			}
		}
	}
}

func TestTheLaterClaimKeepsATask(t *testing.T) {
	got := balance([]int32{2}, []claim{{3, []taskID{{0, 0}, {0, 1}}}, {4, []taskID{{0, 0}}}})
	if want := [][]taskID{{{0, 1}}, {{0, 0}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
