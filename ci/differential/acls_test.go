package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type rule = kmsg.CreateACLsRequestCreation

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
		s.ask(&kmsg.DescribeACLsRequest{
			Version: s.version(kmsg.DescribeACLs), ResourceType: everyRule.ResourceType, ResourcePatternType: everyRule.ResourcePatternType,
			Operation: everyRule.Operation, PermissionType: everyRule.PermissionType,
		})
	}
}

var everyRule = kmsg.DeleteACLsRequestFilter{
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

// anyRule is now and then wrong in one field. Each enumeration has 0 for unknown, 1 for any, and ends before 99.
func (s *sequence) anyRule() rule {
	r := s.storableRule()
	switch code := pick[int8](s, 1, 1, 0, 99); s.IntN(40) {
	case 0:
		r.ResourceType = kmsg.ACLResourceType(code)
	case 1:
		r.ResourcePatternType = pick(s, kmsg.ACLResourcePatternType(code), kmsg.ACLResourcePatternTypeMatch)
	case 2:
		r.Operation = kmsg.ACLOperation(code)
	case 3:
		r.PermissionType = kmsg.ACLPermissionType(code)
	case 4:
		r.ResourceName = ""
	case 5:
		r.ResourceType, r.ResourceName = onCluster, pick(s, wildcard, "kafka")
	case 6, 7:
		r.Principal = pick(s, "", "carol", wildcard, "User:", ":carol")
	case 8, 9:
		r.Host = pick(s, "", "127.0.0.0/33", "127.0.0/8", "::/129", "/")
	}
	return r
}

func (s *sequence) createACLs() {
	req := &kmsg.CreateACLsRequest{Version: s.version(kmsg.CreateACLs)}
	for range 3 * s.few() {
		req.Creations = append(req.Creations, s.anyRule())
	}
	if len(req.Creations) > 0 && s.oneIn(4) {
		req.Creations = append(req.Creations, req.Creations[0])
	}
	s.ask(req)
}

func (s *sequence) anyFilter() kmsg.DeleteACLsRequestFilter {
	r := s.anyRule()
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: pick(s, r.ResourceType, everyRule.ResourceType), ResourceName: pick(s, &r.ResourceName, &r.ResourceName, nil),
		ResourcePatternType: pick(s, r.ResourcePatternType, everyRule.ResourcePatternType, kmsg.ACLResourcePatternTypeMatch),
		Principal:           pick(s, &r.Principal, nil, nil), Host: pick(s, &r.Host, nil, nil),
		Operation:      pick(s, r.Operation, everyRule.Operation, everyRule.Operation),
		PermissionType: pick(s, r.PermissionType, everyRule.PermissionType, everyRule.PermissionType),
	}
}

func (s *sequence) describeACLs() {
	f := s.anyFilter()
	s.ask(&kmsg.DescribeACLsRequest{
		Version: s.version(kmsg.DescribeACLs), ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	})
}

func (s *sequence) deleteACLs() {
	s.ask(&kmsg.DeleteACLsRequest{Version: s.version(kmsg.DeleteACLs), Filters: some(s, s.anyFilter)})
}

// setRules replaces all rules.
func (b *broker) setRules(rules ...rule) {
	b.must(b.control[0], &kmsg.DeleteACLsRequest{Version: 1, Filters: []kmsg.DeleteACLsRequestFilter{everyRule}})
	if len(rules) > 0 {
		b.must(b.control[0], &kmsg.CreateACLsRequest{Version: 1, Creations: rules})
	}
}

func describeRule(r rule) string {
	return fmt.Sprintf("%s %s from %s %s on %s %s %s", r.PermissionType, r.Principal, r.Host, r.Operation, r.ResourcePatternType, r.ResourceType, r.ResourceName)
}
