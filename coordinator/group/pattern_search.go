package group

import (
	"slices"

	"millrace/coordinator/metadata"
	"millrace/coordinator/pattern"
)

// A search finds the topics whose whole name a pattern matches, among those that some
// subscriber may see. It runs on a worker, a slice at a time, so that a slow pattern
// does not keep the worker.
type search struct {
	pattern string
	image   *metadata.Image
	sights  []sight

	compiled *pattern.Matcher
	steps    int
	left     []string
	found    []string // In order of name.
}

func (s *search) run() {
	const stepsPerSlice = 4 << 20
	if s.compiled == nil && !s.prepare() {
		return
	}
	for work := 0; len(s.left) > 0 && work < stepsPerSlice; s.left = s.left[1:] {
		name := s.left[0]
		if slices.ContainsFunc(s.sights, func(by sight) bool { return by.sees(name) }) && s.compiled.Matches(name) {
			s.found = append(s.found, name)
		}
		work += (s.steps + len(s.sights)) * len(name)
	}
}

// prepare fails only for a pattern that another program stored. That one matches nothing.
func (s *search) prepare() bool {
	var err error
	if s.steps, err = pattern.Check(s.pattern); err != nil {
		return false
	}
	if s.compiled, err = pattern.Compile(s.pattern); err != nil {
		return false
	}
	for t := range s.image.Topics() {
		s.left = append(s.left, t.Name)
	}
	return true
}

func (s *search) over() bool { return len(s.left) == 0 }
