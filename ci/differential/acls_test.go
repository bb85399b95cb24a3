package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	rule   = kmsg.CreateACLsRequestCreation
	filter = kmsg.DeleteACLsRequestFilter
)

const (
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny

	onTopic, onGroup         = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	onCluster, onTransaction = kmsg.ACLResourceTypeCluster, kmsg.ACLResourceTypeTransactionalId

	twoPhaseCommit kmsg.ACLOperation = 15

	clusterName, wildcard = "kafka-cluster", "*"
)

// playACLs creates, lists and deletes rules.
func playACLs(s *sequence) {
	for range 12 {
		s.steps(1, s.createACLs, s.createACLs, s.deleteACLs)
		s.steps(3, s.describeACLs)
		s.describeACLsBy(everyRule)
	}
}

var everyRule = filter{
	ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
}

// storableRule has few values for each field, so that rules repeat and filters find them.
func (s *sequence) storableRule() rule {
	r := rule{
		ResourceType:        mostly(s, pick(s, onTopic, onTopic, onGroup, onCluster), onTransaction, kmsg.ACLResourceTypeDelegationToken, kmsg.ACLResourceTypeUser),
		ResourceName:        mostly(s, pick(s, "a", "ab", "abc", wildcard), "no spaces", "é", "a*"),
		ResourcePatternType: pick(s, literal, prefixed),
		Principal:           mostly(s, pick(s, "User:carol", "User:*"), "Group:carol", "User:CN=carol,O=a:b", "user:carol"),
		Host:                mostly(s, pick(s, wildcard, secondHost), "::1", "0:0:0:0:0:0:0:1", "127.0.0.0/8", "127.0.0.1/31", "::/0", "localhost"),
		Operation:           mostly(s, pick(s, kmsg.ACLOperationAll, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe), kmsg.ACLOperationCreateTokens, twoPhaseCommit),
		PermissionType:      pick(s, allow, deny),
	}
	if r.ResourceType == onCluster {
		r.ResourceName = clusterName
	}
	return r
}

// anyRule is now and then wrong in one of its texts.
func (s *sequence) anyRule() rule {
	r := s.storableRule()
	switch s.IntN(30) {
	case 0:
		r.ResourceName = ""
	case 1:
		r.ResourceType, r.ResourceName = onCluster, pick(s, wildcard, "kafka")
	case 2, 3:
		r.Principal = pick(s, "", "carol", wildcard, "User:", ":carol")
	case 4, 5:
		r.Host = pick(s, "", "127.0.0.0/33", "127.0.0/8", "::/129", "/")
	}
	return r
}

// Each enumeration has a code for unknown and one for any, and ends before futureCode.
const unknownCode, anyCode, futureCode = 0, 1, 99

// miscode puts one of codes into one of r's enumerations. The request must have no other
// rule or filter, or Kafka would fail those too.
func (s *sequence) miscode(r rule, codes ...int8) rule {
	s.note(oddCode)
	*pick(s, (*int8)(&r.ResourceType), (*int8)(&r.ResourcePatternType), (*int8)(&r.Operation), (*int8)(&r.PermissionType)) = pick(s, codes...)
	return r
}

func (s *sequence) createACLs() {
	req := &kmsg.CreateACLsRequest{Version: s.version(kmsg.CreateACLs)}
	if s.oneIn(8) {
		req.Creations = []rule{s.miscode(s.anyRule(), unknownCode, anyCode, futureCode)}
	} else {
		for range 3 * s.few() {
			req.Creations = append(req.Creations, s.anyRule())
		}
	}
	if len(req.Creations) > 0 && s.oneIn(4) {
		req.Creations = append(req.Creations, req.Creations[0])
	}
	s.ask(req)
}

func (s *sequence) anyFilter() filter {
	r := s.anyRule()
	return filter{
		ResourceType: pick(s, r.ResourceType, everyRule.ResourceType), ResourceName: pick(s, &r.ResourceName, &r.ResourceName, nil),
		ResourcePatternType: pick(s, r.ResourcePatternType, everyRule.ResourcePatternType, kmsg.ACLResourcePatternTypeMatch),
		Principal:           pick(s, &r.Principal, nil, nil), Host: pick(s, &r.Host, nil, nil),
		Operation:      pick(s, r.Operation, everyRule.Operation, everyRule.Operation),
		PermissionType: pick(s, r.PermissionType, everyRule.PermissionType, everyRule.PermissionType),
	}
}

func (s *sequence) oddFilter() filter {
	r := s.miscode(s.storableRule(), unknownCode, futureCode)
	return filter{ResourceType: r.ResourceType, ResourcePatternType: r.ResourcePatternType, Operation: r.Operation, PermissionType: r.PermissionType}
}

func (s *sequence) describeACLs() { s.describeACLsBy(mostly(s, s.anyFilter, s.oddFilter)()) }

func (s *sequence) describeACLsBy(f filter) {
	s.ask(&kmsg.DescribeACLsRequest{
		Version: s.version(kmsg.DescribeACLs), ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	})
}

func (s *sequence) deleteACLs() {
	filters := some(s, s.anyFilter)
	if s.oneIn(8) {
		filters = []filter{s.oddFilter()}
	}
	s.ask(&kmsg.DeleteACLsRequest{Version: s.version(kmsg.DeleteACLs), Filters: filters})
}

// setRules replaces all rules.
func (b *broker) setRules(rules ...rule) {
	b.must(b.control[0], &kmsg.DeleteACLsRequest{Version: 1, Filters: []filter{everyRule}})
	if len(rules) > 0 {
		b.must(b.control[0], &kmsg.CreateACLsRequest{Version: 1, Creations: rules})
	}
}

func describeRule(r rule) string {
	return fmt.Sprintf("%s %s from %s %s on %s %s %s", r.PermissionType, r.Principal, r.Host, r.Operation, r.ResourcePatternType, r.ResourceType, r.ResourceName)
}
