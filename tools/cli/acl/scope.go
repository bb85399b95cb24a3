package acl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// A Scope is what is done, and to what: single operations, or the roles of producer and consumer.
type Scope struct {
	Resources          []access.Resource
	Prefixed           bool
	Operations         []kmsg.ACLOperation
	Producer, Consumer bool
}

// A Step is one operation on one resource.
type Step struct {
	access.Resource
	Operation kmsg.ACLOperation
	// Incidental is set if a role can do without it, or has it by implication.
	Incidental bool
}

// A role has its operations by type of resource. The first is the essential one.
type role map[kmsg.ACLResourceType][]kmsg.ACLOperation

// These are what Kafka's own tool grants for --producer and --consumer.
var (
	producer = role{topic: {write, describe, create}, txn: {write, describe}}
	consumer = role{topic: {read, describe}, group: {read}}
)

// Idle reports whether s names nothing to do.
func (s Scope) Idle() bool { return len(s.Operations) == 0 && !s.Producer && !s.Consumer }

// Has reports whether s names a resource of a type.
func (s Scope) Has(kind kmsg.ACLResourceType) bool {
	return slices.ContainsFunc(s.Resources, func(r access.Resource) bool { return r.Type == kind })
}

// Steps spells s out. An idle scope has every operation that its resources have.
func (s Scope) Steps() (steps []Step, _ error) {
	if len(s.Resources) == 0 {
		return nil, errors.New("name a resource with --topic, --group, --transactional-id or --cluster")
	}
	for _, r := range s.Resources {
		some, err := s.stepsOn(r)
		if err != nil {
			return nil, err
		}
		steps = append(steps, some...)
	}
	return steps, nil
}

func (s Scope) stepsOn(r access.Resource) (steps []Step, _ error) {
	possible, ops := operationsOn(r.Type), s.Operations
	if s.Idle() {
		ops = possible
	}
	for _, op := range ops {
		if op != all && !slices.Contains(possible, op) {
			return nil, fmt.Errorf("a %s has no operation %s; it has %s", Word(r.Type), Word(op), wordsOf(possible))
		}
		steps = append(steps, Step{r, op, false})
	}
	for _, played := range s.roles() {
		for i, op := range played[r.Type] {
			if step := (Step{r, op, i > 0}); !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("--producer goes with --topic and --transactional-id, and --consumer with --topic and --group; --%s is left over", Word(r.Type))
	}
	return steps, nil
}

func (s Scope) roles() (roles []role) {
	if s.Producer {
		roles = append(roles, producer)
	}
	if s.Consumer {
		roles = append(roles, consumer)
	}
	return roles
}

// Rules returns a rule for each principal, host and step. To deny a role takes only
// its essential steps, so that denying a producer does not blind a consumer.
func (s Scope) Rules(permission kmsg.ACLPermissionType, principals, hosts []string) (rules []access.Rule, _ error) {
	steps, err := s.Steps()
	if err != nil {
		return nil, err
	}
	if s.Idle() {
		return nil, errors.New("say what to " + Word(permission) + " with --operation, --producer or --consumer")
	}
	for _, step := range steps {
		if step.Incidental && permission != allow {
			continue
		}
		if err := s.checkName(step.Resource); err != nil {
			return nil, err
		}
		for _, principal := range principals {
			for _, host := range hosts {
				r := access.Rule{Resource: step.Resource, Pattern: s.pattern(step.Resource), Principal: principal, Host: host, Operation: step.Operation, Permission: permission}
				if err := r.Check(); err != nil {
					return nil, err
				}
				rules = append(rules, r)
			}
		}
	}
	return slices.Compact(Sorted(rules)), nil
}

func (s Scope) pattern(r access.Resource) kmsg.ACLResourcePatternType {
	if s.Prefixed && r.Type != cluster {
		return kmsg.ACLResourcePatternTypePrefixed
	}
	return kmsg.ACLResourcePatternTypeLiteral
}

// checkName catches a glob, which a broker would store as a name and never match.
func (s Scope) checkName(r access.Resource) error {
	if stem, starred := strings.CutSuffix(r.Name, "*"); starred && stem != "" && r.Type == topic {
		return fmt.Errorf("%q is taken as a name, which no topic can have; write --topic %s --prefixed", r.Name, stem)
	}
	if r.Name == access.Wildcard && s.Prefixed {
		return errors.New(`"*" stands for every name only without --prefixed`)
	}
	return nil
}
