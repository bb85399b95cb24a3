package access

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	anyPattern = kmsg.ACLResourcePatternTypeAny
	match      = kmsg.ACLResourcePatternTypeMatch
)

var everything = Filter{Type: kmsg.ACLResourceTypeAny, Pattern: anyPattern, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}

func (d dice) filterLike(r Rule) Filter {
	all := everything
	return Filter{
		oneOf(d, all.Type, r.Type), oneOf(d, nil, &r.Name, new(r.Name+"a")), oneOf(d, anyPattern, match, r.Pattern),
		oneOf(d, nil, &r.Principal), oneOf(d, nil, &r.Host), oneOf(d, all.Operation, r.Operation), oneOf(d, all.Permission, r.Permission),
	}
}

func naivelySelects(f Filter, r Rule) bool {
	is := func(want *string, text string) bool { return want == nil || *want == text }
	named := is(f.Name, r.Name) && (f.Pattern == anyPattern || f.Pattern == r.Pattern)
	if f.Pattern == match {
		named = f.Name == nil || bearsOn(r, Resource{r.Type, *f.Name})
	}
	return named && is(f.Principal, r.Principal) && is(f.Host, r.Host) && (f.Type == everything.Type || f.Type == r.Type) &&
		(f.Operation == everything.Operation || f.Operation == r.Operation) && (f.Permission == everything.Permission || f.Permission == r.Permission)
}

func TestFiltersSelectWhatTheNaiveModelDoes(t *testing.T) {
	eachPolicy(t, func(d dice, p *Policy, rules naive) bool {
		f := d.filterLike(oneOf(d, append(slices.Clone(rules), d.rule())...))
		got, _ := p.Select(f)
		want := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return !naivelySelects(f, r) })
		if f.Check() != nil || len(got) != len(want) || slices.ContainsFunc(want, func(r Rule) bool { return !slices.Contains(got, r) }) {
			t.Errorf("%+v of %q selects %q, not %q", f, orEmpty(f.Name), got, want)
		}
		return !t.Failed()
	})
}

func TestFilterWithANameReadsOnlyTheRulesOnIt(t *testing.T) {
	p := NewPolicy(Enforce, nil, nil)
	for i := range 1000 {
		r := sampleRule
		r.Name, r.Pattern = fmt.Sprint("t", i), prefixed
		p = p.With(r)
	}
	f := everything
	f.Name, f.Pattern = new("t123.orders"), match
	if rules, read := p.Select(f); len(rules) != 3 || read != 3 {
		t.Errorf("read %d for %q", read, rules)
	}
}

// A tool replaces a rule by adding the new one, and then deleting the old one by all its fields.
func TestFilterTellsTheSpellingsOfAHostApart(t *testing.T) {
	for old, next := range map[string]string{"0:0:0:0:0:0:0:1": "::1", "10.0.0.5": "10.0.0.5/32", "10.0.0.1/8": "10.0.0.0/8"} {
		replaced, kept, f := sampleRule, sampleRule, everything
		replaced.Host, kept.Host, f.Host = old, next, &old
		if got, _ := NewPolicy(Enforce, nil, []Rule{replaced, kept}).Select(f); !slices.Equal(got, []Rule{replaced}) {
			t.Errorf("%s selects %q", old, got)
		}
	}
}

func TestUnknownConstantsInAFilterAreRefused(t *testing.T) {
	for _, spoil := range []func(*Filter){
		func(f *Filter) { f.Type = 0 }, func(f *Filter) { f.Type = 8 }, func(f *Filter) { f.Pattern = 0 }, func(f *Filter) { f.Pattern = 5 },
		func(f *Filter) { f.Operation = 0 }, func(f *Filter) { f.Operation = 16 }, func(f *Filter) { f.Permission = 0 }, func(f *Filter) { f.Permission = 4 },
	} {
		f := everything
		if spoil(&f); f.Check() == nil {
			t.Errorf("%+v passes", f)
		}
	}
}
