package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

func rulesMatching(topic string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: &topic, ResourcePatternType: kmsg.ACLResourcePatternTypeMatch,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func (a *adminConn) wantRulesOn(topic string, want ...string) {
	a.Helper()
	resp := askAdmin[*kmsg.DescribeACLsResponse](a, 3, rulesMatching(topic))
	var got []string
	for _, r := range resp.Resources {
		got = append(got, fmt.Sprint(r.ResourcePatternType, " ", r.ResourceName, " ", len(r.ACLs)))
	}
	if slices.Sort(got); resp.ErrorCode != 0 || !slices.Equal(got, want) {
		a.Errorf("the rules on %s: %q, error %d", topic, got, resp.ErrorCode)
	}
}

func TestAdminRulesAreCreatedMatchedAndDeleted(t *testing.T) {
	s, read := startSecured(t, nil), kmsg.ACLOperationRead
	own := allowing("a", read, access.Topic("a.t"))
	s.addRules(append(owning("a", "a."), allowing("b", read, access.Topic("a.t")), allowing("b", read, access.Topic("*")), allowing("b", read, access.Topic("b")))...)
	created := askAdmin[*kmsg.CreateACLsResponse](s.root, 1, createRulesRequest(allowing("a", read, access.Topic("")), own, own)).Results
	for i, want := range []*kerr.Error{kerr.InvalidRequest, nil, nil} {
		s.root.wantCode(fmt.Sprint("creation ", i), created[i].ErrorCode, want)
	}
	s.root.wantRulesOn("a.t", "LITERAL * 1", "LITERAL a.t 2", "PREFIXED a. 1")

	deleted := askAdmin[*kmsg.DeleteACLsResponse](s.root, 1, deleteRulesRequest(own, allowing("c", read, access.Topic("a.t")), access.Rule{})).Results
	if len(deleted[0].MatchingACLs) != 1 || deleted[0].MatchingACLs[0].Principal != "User:a" || len(deleted[1].MatchingACLs) != 0 {
		t.Errorf("deleted %+v", deleted)
	}
	s.root.wantCode("a filter of unknown types", deleted[2].ErrorCode, kerr.InvalidRequest)

	s.setMode(access.Off)
	s.root.wantCode("describing with ACLs off", askAdmin[*kmsg.DescribeACLsResponse](s.root, 3, rulesMatching("t")).ErrorCode, kerr.SecurityDisabled)
	s.root.wantCode("creating with ACLs off", askAdmin[*kmsg.CreateACLsResponse](s.root, 3, createRulesRequest(own)).Results[0].ErrorCode, kerr.SecurityDisabled)
	s.setMode(access.Audit)
	s.root.wantRulesOn("a.t", "LITERAL * 1", "LITERAL a.t 1", "PREFIXED a. 1")
}

func TestAdminCredentialsAreCheckedAndNeverShown(t *testing.T) {
	s := startSecured(t, nil)
	req, good := &kmsg.AlterUserSCRAMCredentialsRequest{}, credentialRequest(s.root, "a").Upsertions[0]
	upsert := func(name string) *kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
		req.Upsertions = append(req.Upsertions, good)
		last := &req.Upsertions[len(req.Upsertions)-1]
		last.Name = name
		return last
	}
	upsert("a")
	upsert("")
	upsert("twice")
	upsert("weak").Iterations = 1
	upsert("short").SaltedPassword = []byte("plain-password")
	upsert("md5").Mechanism = 9
	req.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "twice", Mechanism: 2}, {Name: "absent", Mechanism: 1}}
	got, said := map[string]*kerr.Error{}, ""
	for _, r := range askAdmin[*kmsg.AlterUserSCRAMCredentialsResponse](s.root, 0, req).Results {
		if got[r.User] = kerr.TypedErrorForCode(r.ErrorCode); r.ErrorMessage != nil {
			said += *r.ErrorMessage
		}
	}
	if want := (map[string]*kerr.Error{
		"a": nil, "": kerr.UnacceptableCredential, "twice": kerr.DuplicateResource, "weak": kerr.UnacceptableCredential,
		"short": kerr.UnacceptableCredential, "md5": kerr.UnsupportedSaslMechanism, "absent": kerr.ResourceNotFound,
	}); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if said += s.audit.String(); strings.Contains(said, "plain-password") || strings.Contains(said, string(good.Salt)) {
		t.Errorf("a secret is in: %s", said)
	}
	s.dialAs("a")

	all := askAdmin[*kmsg.DescribeUserSCRAMCredentialsResponse](s.root, 0, &kmsg.DescribeUserSCRAMCredentialsRequest{}).Results
	if len(all) != 2 || all[0].User != "a" || all[0].CredentialInfos[0].Iterations != access.MinIterations || len(all[1].CredentialInfos) != 2 {
		t.Errorf("the users are %+v", all)
	}
	some := askAdmin[*kmsg.DescribeUserSCRAMCredentialsResponse](s.root, 0, &kmsg.DescribeUserSCRAMCredentialsRequest{
		Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "a"}, {Name: "weak"}, {Name: "a"}},
	}).Results
	s.root.wantCode("a user named twice", some[0].ErrorCode, kerr.DuplicateResource)
	s.root.wantCode("a user that was refused", some[1].ErrorCode, kerr.ResourceNotFound)
}

// limitEntities takes entities such as "user=a client-id", where a part with no name is the default.
func (a *adminConn) limitEntities(key string, validateOnly bool, entities ...string) []kmsg.AlterClientQuotasResponseEntry {
	req := &kmsg.AlterClientQuotasRequest{ValidateOnly: validateOnly}
	for _, text := range entities {
		entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: 1e9}}}
		for field := range strings.FieldsSeq(text) {
			part := kmsg.AlterClientQuotasRequestEntryEntity{Type: field}
			if kind, name, named := strings.Cut(field, "="); named {
				part.Type, part.Name = kind, &name
			}
			entry.Entity = append(entry.Entity, part)
		}
		req.Entries = append(req.Entries, entry)
	}
	return askAdmin[*kmsg.AlterClientQuotasResponse](a, 1, req).Entries
}

// limitedEntities answers in limitEntities' spelling, or with the error's name.
func (a *adminConn) limitedEntities(strict bool, parts ...kmsg.DescribeClientQuotasRequestComponent) string {
	resp := askAdmin[*kmsg.DescribeClientQuotasResponse](a, 1, &kmsg.DescribeClientQuotasRequest{Components: parts, Strict: strict})
	if err := kerr.TypedErrorForCode(resp.ErrorCode); err != nil {
		return err.Message
	}
	var entities []string
	for _, entry := range resp.Entries {
		var fields []string
		for _, part := range entry.Entity {
			if fields = append(fields, part.Type); part.Name != nil {
				fields[len(fields)-1] += "=" + *part.Name
			}
		}
		entities = append(entities, strings.Join(fields, " "))
	}
	slices.Sort(entities)
	return strings.Join(entities, ", ")
}

func TestAdminQuotasAreSetAndFiltered(t *testing.T) {
	a := dialAdmin(t, startNode(t, nil))
	a.limitEntities("producer_byte_rate", false, "user=a", "user", "client-id=c user=a", "client-id")
	a.limitEntities("connection_creation_rate", false, "ip=2001:db8:0::1")
	a.wantCode("a dry run", a.limitEntities("producer_byte_rate", true, "user=dry")[0].ErrorCode, nil)
	refused := a.limitEntities("producer_byte_rate", false, "", "group=g", "group=g", "user=", "user=b user=c", "ip=10.0.0.1", "user=twice", "user=twice")
	if len(refused) != 6 || slices.ContainsFunc(refused, func(e kmsg.AlterClientQuotasResponseEntry) bool { return e.ErrorCode != kerr.InvalidRequest.Code }) {
		t.Errorf("bad entities: %+v", refused)
	}

	type part = kmsg.DescribeClientQuotasRequestComponent
	userA, anyUser := part{EntityType: "user", Match: new("a")}, part{EntityType: "user", MatchType: kmsg.QuotasMatchTypeAny}
	address := part{EntityType: "ip", Match: new("2001:db8:0:0:0:0:0:1")}
	for i, c := range [][2]string{
		{a.limitedEntities(false), "client-id, ip=2001:db8::1, user, user=a, user=a client-id=c"},
		{a.limitedEntities(true), ""},
		{a.limitedEntities(false, userA), "user=a, user=a client-id=c"},
		{a.limitedEntities(true, userA), "user=a"},
		{a.limitedEntities(true, anyUser), "user, user=a"},
		{a.limitedEntities(false, part{EntityType: "user", MatchType: kmsg.QuotasMatchTypeDefault}), "user"},
		{a.limitedEntities(false, address), "ip=2001:db8::1"},
		{a.limitedEntities(false, address, userA), "INVALID_REQUEST"},
		{a.limitedEntities(false, userA, anyUser), "INVALID_REQUEST"},
		{a.limitedEntities(false, part{EntityType: "user"}), "INVALID_REQUEST"},
		{a.limitedEntities(false, part{EntityType: "group"}), "UNSUPPORTED_VERSION"},
	} {
		if c[0] != c[1] {
			t.Errorf("filter %d: got %q, want %q", i, c[0], c[1])
		}
	}
}

func TestAdminTenantCannotPassOrRaiseItsPartitionLimit(t *testing.T) {
	s, tenant := startSecured(t, nil), settingsOwner{ResourceType: access.TenantResource, ResourceName: "a"}
	s.addUser("a")
	s.addRules(owning("a", "a.")...)
	s.root.wantCode("no tenant yet", s.root.describe(tenant)[0].ErrorCode, kerr.ResourceNotFound)
	s.root.wantCode("a tenant", s.root.alter(tenant, setTo("prefix", "a."), setTo("max.partitions", "2")), nil)
	s.root.wantSetting(tenant, "max.partitions", "2", kmsg.ConfigSourceDynamicTopicConfig)
	isTenant := func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
		return r.Type == int8(access.TenantResource) && r.Name == "a"
	}
	for _, types := range [][]int8{nil, {int8(access.TenantResource)}} {
		listed := askAdmin[*kmsg.ListConfigResourcesResponse](s.root, 1, &kmsg.ListConfigResourcesRequest{ResourceTypes: types}).ConfigResources
		if slices.ContainsFunc(listed, isTenant) != (types != nil) {
			t.Errorf("the resources of types %v: %+v", types, listed)
		}
	}

	a := s.dialAs("a")
	a.wantCode("raising the limit", a.alter(tenant, setTo("max.partitions", "9")), kerr.ClusterAuthorizationFailed)
	a.wantCode("reading it", a.describe(tenant)[0].ErrorCode, kerr.ClusterAuthorizationFailed)
	created := a.tryCreate(a.topicSpec("a.1", 2), a.topicSpec("a.2", 1))
	a.wantCode("within the limit", created[0].ErrorCode, nil)
	a.wantCode("past it", created[1].ErrorCode, kerr.PolicyViolation)
	grow := &kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a.1", Count: 3}}}
	a.wantCode("growing", askAdmin[*kmsg.CreatePartitionsResponse](a, 3, grow).Topics[0].ErrorCode, kerr.PolicyViolation)
	auto := metadataFor("a.auto")
	auto.AllowAutoTopicCreation = true
	a.wantCode("asking for a topic", askAdmin[*kmsg.MetadataResponse](a, 13, auto).Topics[0].ErrorCode, kerr.PolicyViolation)
}

func TestAdminOfSettingsCannotMakeItselfASuperuser(t *testing.T) {
	s, all := startSecured(t, nil), brokerOwner("")
	s.addUser("ops")
	s.addRules(allowing("ops", kmsg.ACLOperationAlterConfigs, access.Cluster))
	ops := s.dialAs("ops")
	ops.wantCode("an ordinary setting", ops.alter(all, setTo("log.retention.ms", "5")), nil)
	for _, edit := range []settingEdit{setTo("super.users", "User:ops"), setTo("acl.mode", "off"), {Name: "acl.mode", Op: kmsg.IncrementalAlterConfigOpDelete}} {
		ops.wantCode(edit.Name, ops.alter(all, edit), kerr.ClusterAuthorizationFailed)
	}
	replace := func(configs ...kmsg.AlterConfigsRequestResourceConfig) int16 {
		req := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: all.ResourceType, Configs: configs}}}
		return askAdmin[*kmsg.AlterConfigsResponse](ops, 2, req).Resources[0].ErrorCode
	}
	ops.wantCode("replacing the mode", replace(kmsg.AlterConfigsRequestResourceConfig{Name: "acl.mode", Value: new("off")}), kerr.ClusterAuthorizationFailed)
	ops.wantCode("replacing all", replace(), nil)
	ops.wantSetting(all, "acl.mode", "enforce", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
	stolen := askAdmin[*kmsg.AlterUserSCRAMCredentialsResponse](ops, 0, credentialRequest(ops, superuser))
	ops.wantCode("setting the superuser's password", stolen.Results[0].ErrorCode, kerr.ClusterAuthorizationFailed)

	s.addRules(allowing("ops", kmsg.ACLOperationAlter, access.Cluster))
	ops.wantCode("with ALTER too", ops.alter(all, setTo("super.users", "User:root;User:ops")), nil)
}
