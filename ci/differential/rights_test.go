package differential

import (
	"crypto/rand"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Clients connect from these addresses of the loopback interface.
const firstHost, secondHost = "127.0.0.1", "127.0.0.2"

// password is every user's.
var password = rand.Text()

// A user is someone to whom the rules apply.
type user struct{ name, host string }

// rights say what kind of rules are in force.
type rights string

const noRights, someRights, allRights rights = "no rights", "some rights", "all rights"

// operationsOn is what requests need of each type of resource, and what implies that.
var operationsOn = map[kmsg.ACLResourceType][]kmsg.ACLOperation{
	onTopic: {
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	},
	onGroup: {kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs},
	onCluster: {
		kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite,
	},
	onTransaction: {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, twoPhaseCommit},
}

func (b *broker) logIn(u user) *conn {
	c := b.open(u.host, b.saslAddr)
	b.must(c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: plain})
	b.must(c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + u.name + "\x00" + password)})
	return c
}

func (s *sequence) askAsSuperuser(req kmsg.Request) kmsg.Response {
	defer s.become(s.kafka.user)
	s.become(nil)
	return s.ask(req)
}

func (s *sequence) become(u *user) { s.kafka.user, s.millrace.user = u, u }

// underRules has alice play a round with all rights, and then, on the same connections,
// one with none and n under random rules, in any order.
func (s *sequence) underRules(n int, round func()) {
	s.become(&user{"alice", pick(s, firstHost, secondHost)})
	s.playRound(allRights, round)
	for _, i := range s.Perm(n + 1) {
		if i == 0 {
			s.playRound(noRights, round)
		} else {
			s.playRound(someRights, round)
		}
	}
}

func (s *sequence) playRound(r rights, round func()) {
	var rules []rule
	for _, kind := range []kmsg.ACLResourceType{onCluster, onTopic, onGroup, onTransaction} {
		switch r {
		case allRights:
			rules = append(rules, grant("alice", kmsg.ACLOperationAll, kind))
		case someRights:
			rules = append(rules, s.anyRulesOn(kind)...)
		}
	}
	before := s.denials
	s.rights = r
	s.withRules(rules, round)
	s.rights = ""
	if r == noRights && s.denials == before {
		panic(errors.New("a user without rights was denied nothing"))
	}
}

// withRules takes a step once the rules are in force. A failure prints them.
func (s *sequence) withRules(rules []rule, step func()) {
	for _, d := range s.sides() {
		d.broker.setRules(rules...)
	}
	s.followMetadata()
	var listed []string
	for _, r := range rules {
		listed = append(listed, describeRule(r))
	}
	if u := s.kafka.user; u != nil {
		listed = append(listed, "sent by "+u.name+" from "+u.host)
	}
	s.noting(trait(strings.Join(listed, "; ")), step)
}

// grant allows an operation on every resource of a type.
func grant(name string, op kmsg.ACLOperation, kind kmsg.ACLResourceType) rule {
	r := rule{ResourceType: kind, ResourceName: wildcard, ResourcePatternType: literal, Principal: "User:" + name, Host: wildcard, Operation: op, PermissionType: allow}
	if kind == onCluster {
		r.ResourceName = clusterName
	}
	return r
}

// anyRulesOn either takes a little from all rights, or adds a little to none.
func (s *sequence) anyRulesOn(kind kmsg.ACLResourceType) (rules []rule) {
	usual := allow
	if s.oneIn(2) {
		rules, usual = append(rules, grant(pick(s, "alice", wildcard), kmsg.ACLOperationAll, kind)), deny
	}
	for range s.IntN(len(operationsOn[kind]) + 1) {
		r := grant("alice", pick(s, operationsOn[kind]...), kind)
		if s.oneIn(6) {
			r.Operation = kmsg.ACLOperationAll
		}
		r.Principal, r.PermissionType = mostly(s, pick(s, r.Principal, "User:*"), "User:bob", "Group:alice", "User:ali"), mostly(s, usual, allow, deny)
		if s.oneIn(4) {
			r.Host = pick(s, firstHost, secondHost, "127.0.0.0/31", "127.0.0.2/31", "127.0.0.0/8", "::/0")
		}
		if kind != onCluster {
			r.ResourcePatternType, r.ResourceName = s.anyPattern(kind)
		}
		rules = append(rules, r)
	}
	return rules
}

// namesOf is the names that scenarios use, after their prefix.
var namesOf = map[kmsg.ACLResourceType][]string{
	onTopic:       {"a", "a", "ab", "b", "c", "missing"},
	onGroup:       {"g", "g", "h", "missing"},
	onTransaction: {"first", "second", "missing"},
}

func (s *sequence) anyPattern(kind kmsg.ACLResourceType) (kmsg.ACLResourcePatternType, string) {
	name := s.prefix + pick(s, namesOf[kind]...)
	switch s.IntN(4) {
	case 0:
		return mostly(s, literal, prefixed), wildcard
	case 1:
		return mostly(s, prefixed, literal), pick(s, namePrefix, s.prefix, s.prefix, name[:len(s.prefix)+1])
	}
	return pick(s, literal, literal, prefixed), name
}
