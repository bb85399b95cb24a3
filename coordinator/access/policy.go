package access

import (
	"iter"
	"slices"

	"github.com/google/btree"
)

// A Mode says what becomes of a verdict.
type Mode uint8

// The modes.
const (
	Off     Mode = iota // Nothing is decided.
	Audit               // Everything is allowed, and denials are logged.
	Enforce             // What no rule allows is denied.
)

var modeNames = []string{Off: "off", Audit: "audit", Enforce: "enforce"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode is the inverse of String. Any other text gives Off and false.
func ParseMode(text string) (Mode, bool) {
	i := slices.Index(modeNames, text)
	return Mode(max(i, 0)), i >= 0
}

// A Policy is the mode, the superusers and the rules at one moment.
type Policy struct {
	mode       Mode
	superusers []string // Sorted principals.
	rules      index
}

// NewPolicy returns a policy of rules that pass [Rule.Check]. Superusers are principals.
func NewPolicy(mode Mode, superusers []string, rules []Rule) *Policy {
	empty := Policy{rules: index{btree.NewG(treeDegree, entry.less)}}
	return empty.WithMode(mode, superusers).With(rules...)
}

// Mode says whether verdicts are to be heeded.
func (p *Policy) Mode() Mode { return p.mode }

// IsSuperuser reports whether a principal may do anything, whatever the rules.
func (p *Policy) IsSuperuser(principal string) bool {
	_, found := slices.BinarySearch(p.superusers, principal)
	return found || principal == Self
}

// Len is the number of rules.
func (p *Policy) Len() int { return p.rules.Len() }

// Has reports whether exactly r is among the rules.
func (p *Policy) Has(r Rule) bool { return p.rules.Has(entryOf(r)) }

// Rules yields every rule, in order of resource type, pattern type and name.
func (p *Policy) Rules() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		p.rules.Ascend(func(e entry) bool { return yield(e.rule.Rule) })
	}
}

// WithMode returns p with another mode and other superusers.
func (p *Policy) WithMode(mode Mode, superusers []string) *Policy {
	superusers = slices.Sorted(slices.Values(superusers))
	if mode == p.mode && slices.Equal(superusers, p.superusers) {
		return p
	}
	return &Policy{mode, superusers, p.rules}
}

// With returns p with those of the rules that it lacks.
func (p *Policy) With(rules ...Rule) *Policy { return p.edit(rules, index.ReplaceOrInsert) }

// Without returns p without the rules.
func (p *Policy) Without(rules ...Rule) *Policy { return p.edit(rules, index.Delete) }

func (p *Policy) edit(rules []Rule, step func(index, entry) (entry, bool)) *Policy {
	next := index{Fork(p.rules.BTreeG)}
	for _, r := range rules {
		step(next, entryOf(r))
	}
	if next.Len() == p.Len() {
		return p
	}
	return &Policy{p.mode, p.superusers, next}
}
