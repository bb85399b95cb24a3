package differential

import (
	"hash/crc32"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// dice make all of a sequence's choices.
type dice struct {
	*rand.Rand
	decks map[kmsg.Key][]int
}

func newDice(scenario string, seed int) dice {
	return dice{rand.New(rand.NewPCG(uint64(seed), uint64(crc32.ChecksumIEEE([]byte(scenario))))), map[kmsg.Key][]int{}}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// deal draws from a shuffled deck of n cards, and takes a new deck when it is used up.
func (d dice) deal(deck kmsg.Key, n int) int {
	if len(d.decks[deck]) == 0 {
		d.decks[deck] = d.Perm(n)
	}
	card := d.decks[deck][0]
	d.decks[deck] = d.decks[deck][1:]
	return card
}

// few is how many elements a request's list gets: mostly one, and now and then none.
func (d dice) few() int { return []int{0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3}[d.IntN(12)] }

// steps runs n of the actions. One that is listed twice runs twice as often.
func (d dice) steps(n int, actions ...func()) {
	for range n {
		actions[d.IntN(len(actions))]()
	}
}

func pick[T any](s *sequence, choices ...T) T { return choices[s.IntN(len(choices))] }

// mostly returns the usual value, or now and then an odd one.
func mostly[T any](s *sequence, usual T, odd ...T) T {
	if s.oneIn(12) {
		return pick(s, odd...)
	}
	return usual
}

// some draws a list, which is never nil.
func some[T any](s *sequence, draw func() T) []T {
	list := make([]T, s.few())
	for i := range list {
		list[i] = draw()
	}
	return list
}

// subset keeps the order of all, and at least one element.
func subset[T any](s *sequence, all ...T) (kept []T) {
	sure := s.IntN(len(all))
	for i, v := range all {
		if i == sure || s.oneIn(2) {
			kept = append(kept, v)
		}
	}
	return kept
}

func shuffled[T any](s *sequence, all ...T) []T {
	s.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// each runs every action once, in any order.
func (s *sequence) each(actions ...func()) {
	for _, action := range shuffled(s, actions...) {
		action()
	}
}
