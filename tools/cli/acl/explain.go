package acl

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
)

// A Finding is the verdict on one step.
type Finding struct {
	Step
	Verdict access.Verdict
	// Remedy is the command that would remove the denying rule, or add an allowing one.
	Remedy string
}

// Explain decides each step as a broker would, if its mode were enforce.
func Explain(p *access.Policy, c access.Client, steps []Step) (findings []Finding) {
	for _, step := range steps {
		if step.Operation == all {
			each, _ := Scope{Resources: []access.Resource{step.Resource}}.Steps() // An idle scope cannot be wrong.
			findings = append(findings, Explain(p, c, each)...)
		} else if !step.Incidental || step.Operation == create || decide(p, c, step).Reason == access.DeniedByRule {
			findings = append(findings, find(p, c, step))
		}
	}
	return findings
}

func find(p *access.Policy, c access.Client, step Step) Finding {
	// A client that may not describe its topic never finds the leader. One that may not create it only needs it to exist.
	step.Incidental = step.Incidental && step.Operation == create
	f := Finding{Step: step, Verdict: decide(p, c, step)}
	switch f.Verdict.Reason {
	case access.NoRule:
		f.Remedy = command("allow", access.Rule{Resource: step.Resource, Principal: c.Principal, Host: access.Wildcard, Operation: step.Operation})
	case access.DeniedByRule:
		f.Remedy = command("delete", f.Verdict.Rule, "--permission", "deny")
	}
	return f
}

// decide knows the two operations that a broker allows in either of two ways.
func decide(p *access.Policy, c access.Client, step Step) access.Verdict {
	v := p.Decide(c, step.Operation, step.Resource)
	var other access.Verdict
	switch {
	case v.Allowed:
	case step.Type == topic && step.Operation == create:
		other = p.Decide(c, create, access.Cluster)
	case step.Operation == kmsg.ACLOperationIdempotentWrite:
		other = p.DecideAny(c, write, topic)
	}
	if other.Allowed {
		return other
	}
	return v
}

func command(verb string, r access.Rule, more ...string) string {
	words := append([]string{"millrace", "acl", verb, Argument(r.Principal)}, Flag(r.Resource)...)
	if r.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		words = append(words, "--prefixed")
	}
	if r.Host != access.Wildcard || verb == "delete" {
		words = append(words, "--host", r.Host)
	}
	return display.Command(slices.Concat(words, []string{"--operation", Word(r.Operation)}, more)...)
}

// Allowed reports whether every step that matters is.
func Allowed(findings []Finding) bool {
	return !slices.ContainsFunc(findings, func(f Finding) bool { return !f.Verdict.Allowed && !f.Incidental })
}

// Sentence writes a rule as "allow User:alice read on topic orders from 10.0.0.7".
func Sentence(r access.Rule) string {
	text := Word(r.Permission) + " " + r.Principal + " " + Word(r.Operation) + " on " + Word(r.Type)
	if r.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		text += " prefix"
	}
	if r.Type != cluster {
		text += " " + display.Command(r.Name)
	}
	if r.Host != access.Wildcard {
		text += " from " + r.Host
	}
	return text
}
