package cli

import (
	"slices"
	"testing"
)

func TestWeightsInterleave(t *testing.T) {
	for text, want := range map[string][]int32{
		"3,1":      {0, 0, 1, 0},
		"0, 1, 2":  {2, 1, 2},
		"7=1,2=1":  {7, 2},
		"4=0,9=10": {9},
	} {
		shares, err := parseWeights(text)
		if err != nil {
			t.Fatal(err)
		}
		var got []int32
		for range 3 * len(want) {
			got = append(got, nextShare(shares))
		}
		if !slices.Equal(got, slices.Repeat(want, 3)) {
			t.Errorf("%s: got %v, want rounds of %v", text, got, want)
		}
	}
}

func TestBadWeightsAreRefused(t *testing.T) {
	for _, text := range []string{"", "0,0", "1,,2", "-1,2", "0.5,0.5", "0=1,2", "1=1,1=2", "99999999999"} {
		if shares, err := parseWeights(text); err == nil {
			t.Errorf("%q gave %v", text, shares)
		}
	}
}
