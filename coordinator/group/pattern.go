package group

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"millrace/coordinator/metadata"
)

// Bounds on a subscribed pattern. Matching a name takes its length times the pattern's steps, at worst.
const (
	maxPatternBytes = 4 << 10
	maxPatternSteps = 10_000
	// The parser copies a table for each, and it runs on the loop.
	maxUnicodeClasses = 16
)

// To ignore case in a range, the parser visits each of its characters, which beyond
// ASCII takes milliseconds. No topic's name has such a character.
var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	beyondASCII = regexp.MustCompile(`[^[:ascii:]]|\\x\{`)
)

// parsePattern checks an RE2 pattern, and returns the size of its program.
func parsePattern(pattern string) (steps int, err error) {
	switch {
	case len(pattern) > maxPatternBytes:
		return 0, fmt.Errorf("a pattern has at most %d bytes", maxPatternBytes)
	case strings.Count(pattern, `\p`)+strings.Count(pattern, `\P`) > maxUnicodeClasses:
		return 0, fmt.Errorf("a pattern has at most %d Unicode classes", maxUnicodeClasses)
	case ignoresCase.MatchString(pattern) && beyondASCII.MatchString(pattern):
		return 0, errors.New("a pattern that ignores case must keep to ASCII")
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	if steps = countSteps(tree); steps > maxPatternSteps {
		return 0, errors.New("the pattern repeats too much")
	}
	return steps, nil
}

// countSteps cannot overflow: the parser lets nested counts multiply to 1,000 at most.
func countSteps(tree *syntax.Regexp) int {
	steps := 1
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		steps += countSteps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		steps *= max(tree.Min, tree.Max, 1)
	}
	return steps
}

// A search finds the topics whose whole name a pattern matches. It runs on a
// worker, a slice at a time, so that a slow pattern does not keep the worker.
type search struct {
	pattern string
	image   *metadata.Image

	compiled *regexp.Regexp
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
		if at := s.compiled.FindStringIndex(name); at != nil && at[1]-at[0] == len(name) {
			s.found = append(s.found, name)
		}
		work += s.steps * len(name)
	}
}

// prepare fails only for a pattern that another program stored. That one matches nothing.
func (s *search) prepare() bool {
	var err error
	if s.steps, err = parsePattern(s.pattern); err != nil {
		return false
	}
	if s.compiled, err = regexp.Compile(s.pattern); err != nil {
		return false
	}
	s.compiled.Longest()
	for t := range s.image.Topics() {
		s.left = append(s.left, t.Name)
	}
	return true
}

func (s *search) over() bool { return len(s.left) == 0 }
