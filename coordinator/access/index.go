package access

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/google/btree"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed

	treeDegree = 16
)

// An index holds rules in order of resource type, pattern type and name.
type index struct{ *btree.BTreeG[entry] }

// An entry is a rule under its key. One with no rule is a bound for searches, and
// sorts after every rule of its key.
type entry struct {
	kind    kmsg.ACLResourceType
	pattern kmsg.ACLResourcePatternType
	name    string
	rule    *compiled
}

// A compiled rule is ready to be compared with a client.
type compiled struct {
	Rule
	hosts netip.Prefix
	ops   operationSet
}

func entryOf(r Rule) entry {
	return entry{r.Type, r.Pattern, r.Name, &compiled{r, parseHosts(r.Host), r.operations()}}
}

func (r *compiled) binds(c Client) bool {
	return (r.Principal == c.Principal || r.Principal == Everyone) && (r.Host == Wildcard || r.hosts.Contains(plain(c.Host)))
}

func (r *compiled) applies(c Client, op kmsg.ACLOperation) bool {
	return r.ops&setOf(op) != 0 && r.binds(c)
}

func (r *compiled) denies() bool { return r.Permission == kmsg.ACLPermissionTypeDeny }

func (a entry) less(b entry) bool {
	if order := cmp.Or(int(a.kind)-int(b.kind), int(a.pattern)-int(b.pattern), strings.Compare(a.name, b.name)); order != 0 {
		return order < 0
	}
	if a.rule == nil || b.rule == nil {
		return a.rule != nil
	}
	x, y := a.rule, b.rule
	return cmp.Or(strings.Compare(x.Principal, y.Principal), strings.Compare(x.Host, y.Host),
		cmp.Compare(x.Operation, y.Operation), cmp.Compare(x.Permission, y.Permission)) < 0
}

// covering visits every rule whose pattern matches r.
func (x index) covering(r Resource, visit func(*compiled)) {
	if r.Name != Wildcard {
		x.named(r, literal, visit)
	}
	x.enclosing(r, visit)
}

// enclosing visits the rules that match every name that begins with r's.
func (x index) enclosing(r Resource, visit func(*compiled)) {
	x.prefixesOf(r, visit)
	x.named(Resource{r.Type, Wildcard}, literal, visit)
}

// named visits the rules with exactly this pattern.
func (x index) named(r Resource, pattern kmsg.ACLResourcePatternType, visit func(*compiled)) {
	x.DescendLessOrEqual(entry{kind: r.Type, pattern: pattern, name: r.Name}, func(e entry) bool {
		same := e.kind == r.Type && e.pattern == pattern && e.name == r.Name
		if same {
			visit(e.rule)
		}
		return same
	})
}

// held visits those of them that are one principal's.
func (x index) held(principal string, r Resource, pattern kmsg.ACLResourcePatternType, visit func(*compiled)) {
	first := entryOf(Rule{Resource: r, Pattern: pattern, Principal: principal})
	x.AscendGreaterOrEqual(first, func(e entry) bool {
		same := e.rule.Resource == r && e.pattern == pattern && e.rule.Principal == principal
		if same {
			visit(e.rule)
		}
		return same
	})
}

// prefixesOf visits the prefixed rules that match r, longest first. It walks backwards
// from r's name. On meeting a stranger it leaps to what the two names have in
// common, since no prefix of r's can lie between.
func (x index) prefixesOf(r Resource, visit func(*compiled)) {
	for rest := r.Name; rest != ""; {
		from := entry{kind: r.Type, pattern: prefixed, name: rest}
		rest = ""
		x.DescendLessOrEqual(from, func(e entry) bool {
			if e.kind != r.Type || e.pattern != prefixed {
				return false
			}
			if !strings.HasPrefix(r.Name, e.name) {
				rest = commonPrefix(r.Name, e.name)
				return false
			}
			visit(e.rule)
			return true
		})
	}
}

// ofType visits the rules on one type of resource, in order, until visit returns false.
func (x index) ofType(kind kmsg.ACLResourceType, visit func(*compiled) bool) {
	x.AscendGreaterOrEqual(entry{kind: kind}, func(e entry) bool { return e.kind == kind && visit(e.rule) })
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// Fork clones a tree that will not change again. Clone writes to its receiver, so
// it gets a copy: other threads are reading the original.
func Fork[T any](tree *btree.BTreeG[T]) *btree.BTreeG[T] {
	header := *tree
	return header.Clone()
}
