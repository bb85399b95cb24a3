package controller

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func reading(user, topic string) access.Rule {
	return access.Rule{
		Resource: access.Topic(topic), Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: access.UserPrefix + user, Host: access.Wildcard,
		Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

// rulesOf deletes a user's rules. It has to read them all.
func rulesOf(user string) DeleteRules {
	return DeleteRules{access.Filter{
		Type: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny, Principal: new(access.UserPrefix + user),
		Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
	}}
}

func loginOf(salt byte) metadata.Login {
	return metadata.Login{Mechanism: access.SHA256, Credential: access.SHA256.Credential([]byte("salted"), []byte{salt}, access.MinIterations)}
}

func quotaOf(user string, edits ...QuotaEdit) AlterQuotas {
	return AlterQuotas{access.Entity{User: access.Part{Scope: access.Named, Name: user}}, edits}
}

func producing(rate float64) QuotaEdit {
	return QuotaEdit{Key: access.ProduceBytes.String(), Rate: rate}
}

// altering takes edits such as "a=b", or "a" to delete a.
func altering(kind ResourceKind, name string, edits ...string) AlterSettings {
	change := AlterSettings{Resource: Resource{kind, name}}
	for _, text := range edits {
		edit := settings.Edit{Name: text, Op: settings.Delete}
		if name, value, ok := strings.Cut(text, "="); ok {
			edit = settings.Edit{Name: name, Value: &value}
		}
		change.Edits = append(change.Edits, edit)
	}
	return change
}

// request plans req as the leader would, and checks the kind of each outcome.
func (p testPlanner) request(req Request, want ...*kerr.Error) []Outcome {
	p.t.Helper()
	waiting := &pending{Request: req, origin: 1}
	(&batch{plan: p.planner}).add(waiting)
	for i, kind := range want {
		if err := waiting.outcomes[i].Err; (err == nil) != (kind == nil) || err != nil && !errors.Is(err, kind) {
			p.t.Fatalf("change %d: got %v, want %v", i, err, kind)
		}
	}
	return waiting.outcomes
}

func TestEveryFilterOfARequestSeesTheSameRules(t *testing.T) {
	p := newTestPlanner(t, "a")
	p.request(only(CreateRule{reading("a", "t")}, CreateRule{reading("a", "t")}, CreateRule{reading("b", "t")}, CreateRule{reading("b", "")}),
		nil, nil, nil, kerr.InvalidRequest)
	got := p.request(only(rulesOf("a"), rulesOf("a"), rulesOf("c"), DeleteRules{}), nil, nil, nil, kerr.InvalidRequest)
	want := []access.Rule{reading("a", "t")}
	if !slices.Equal(got[0].Deleted, want) || !slices.Equal(got[1].Deleted, want) || len(got[2].Deleted) != 0 || p.Policy().Len() != 1 {
		t.Errorf("got %+v, and %d rules are left", got, p.Policy().Len())
	}
}

func TestRulesAndTheirDeletionAreBounded(t *testing.T) {
	p, rules := newTestPlanner(t, "a"), make([]access.Rule, clusterBounds.rules-1)
	for i := range rules {
		rules[i] = reading("many", fmt.Sprintf("%06d", i))
	}
	p.record(&metadata.AddRules{Rules: rules})
	p.want(CreateRule{reading("a", "t")}, nil)
	p.want(CreateRule{reading("b", "t")}, kerr.PolicyViolation)
	p.want(CreateRule{reading("a", "t")}, nil)

	p.request(only(rulesOf("many"), rulesOf("a")), kerr.InvalidRequest, nil)
	got := p.request(only(slices.Repeat([]Change{rulesOf("nobody")}, 30)...), nil)
	if err := got[29].Err; err == nil || !strings.Contains(err.Reason, "too many filters") || p.Policy().Len() != len(rules) {
		t.Errorf("the last of many sweeps: %v; %d rules are left", err, p.Policy().Len())
	}
}

func TestUsersQuotasAndTenantsAreBounded(t *testing.T) {
	login := loginOf(1)
	for _, c := range []struct {
		most        int
		add, remove func(name string) Change
		alter       Change
	}{
		{
			2, func(name string) Change { return SetCredential{name, login} },
			func(name string) Change { return DeleteCredential{name, access.SHA256} }, SetCredential{"000000", loginOf(2)},
		},
		{
			3, func(name string) Change { return quotaOf(name, producing(1)) },
			func(name string) Change { return quotaOf(name, QuotaEdit{Key: producing(0).Key, Remove: true}) }, quotaOf("000000", producing(2)),
		},
		{
			4, func(name string) Change { return altering(TenantResource, name, "prefix="+name) },
			func(name string) Change { return altering(TenantResource, name, "prefix") }, altering(TenantResource, "000000", "max.bytes=1"),
		},
	} {
		p := newTestPlanner(t, "a")
		p.most = bounds{users: 2, quotas: 3, tenants: 4}
		for i := range c.most {
			p.want(c.add(fmt.Sprintf("%06d", i)), nil)
		}
		p.want(c.add("more"), kerr.PolicyViolation)
		p.want(c.alter, nil)
		p.want(c.remove("000000"), nil)
		p.want(c.add("more"), nil)
	}
}

func TestQuotaEditsAreMadeTogetherOrNotAtAll(t *testing.T) {
	p := newTestPlanner(t, "a")
	p.want(quotaOf("a", producing(1), QuotaEdit{Key: "unknown", Remove: true}), nil)
	p.want(quotaOf("a", producing(2), QuotaEdit{Key: "unknown", Rate: 1}), kerr.InvalidRequest)
	p.want(quotaOf("a", producing(2), producing(3)), kerr.InvalidRequest)
	p.want(quotaOf("a", producing(0)), kerr.InvalidRequest)
	p.want(AlterQuotas{Edits: []QuotaEdit{producing(1)}}, kerr.InvalidRequest)
	if got := p.Quotas().Of(quotaOf("a").Entity); got != (access.Rates{1}) || p.Quotas().Len() != 1 {
		t.Errorf("got %v", got)
	}
}

func TestTenantIsMadeAndDeletedByItsPrefix(t *testing.T) {
	p := newTestPlanner(t, "a")
	p.want(altering(TenantResource, "a", "max.bytes=1"), kerr.InvalidConfig)
	p.want(altering(TenantResource, "a", "prefix="), kerr.InvalidConfig)
	p.want(altering(TenantResource, "", "prefix=a."), kerr.InvalidRequest)
	p.want(altering(TenantResource, "a", "prefix=a.", "max.partitions=-1"), kerr.InvalidConfig)
	p.want(altering(TenantResource, "a", "prefix=a.", "max.bytes=7"), nil)
	p.want(altering(TenantResource, "a", "max.partitions=2"), nil)
	if got, _ := p.Tenant("a"); got != (access.Tenant{Name: "a", Prefix: "a.", MaxPartitions: 2, MaxBytes: 7}) {
		t.Errorf("got %+v", got)
	}
	p.request(only(altering(TenantResource, "b", "prefix=a_b"), altering(TenantResource, "c", "prefix=c.d"), altering(TenantResource, "d", "prefix=c")),
		kerr.InvalidConfig, nil, kerr.InvalidConfig)
	p.create("a.t", 1, 1)
	p.want(altering(TenantResource, "a", "prefix"), nil)
	if _, ok := p.Tenant("a"); ok || p.Topic("a.t") == nil {
		t.Error("the tenant is still there, or its topic is not")
	}
}

func TestTenantsPartitionLimitHoldsOnEveryPath(t *testing.T) {
	p, full := newTestPlanner(t, "aa"), kerr.PolicyViolation
	p.create("a.old", 2, 2)
	p.want(altering(TenantResource, "a", "prefix=a.", "max.partitions=5"), nil)
	several := only(create("a.1", 2), AddPartitions{Name: "a.old", Total: 4}, create("a.2", 2), create("a.3", 1), create("b", 9))
	several.ValidateOnly = true
	p.request(several, nil, full, full, nil, nil)
	several.ValidateOnly = false
	p.request(several, nil, full, full, nil, nil)

	p.request((&Controller{limits: *p.limits}).AutoCreate(&p.Image, []string{"a.auto", "auto"}), full, nil)
	p.want(CreateTopic{Name: "a.4", Partitions: Default, ReplicationFactor: Default, Assignments: []Assignment{{0, []int32{1}}}}, full)
	p.want(AddPartitions{Name: "a.3", Total: 2, Replicas: [][]int32{{1}}}, full)
	if p.want(create("a.huge", 50_000), full); p.dealt > 2 {
		t.Errorf("%d partitions were placed for nothing", p.dealt)
	}

	p.want(Reassign{Topic: "a.3", Replicas: []int32{1, 2}}, nil)
	p.request(only(DeleteTopic{Name: new("a.1")}, create("a.5", 2), create("a.6", 1)), nil, nil, full)
	p.want(altering(TenantResource, "a", "max.partitions"), nil)
	p.want(create("a.6", 1), nil)
}

func TestAccessSettingsCannotLockEveryoneOutOrBeLostByAccident(t *testing.T) {
	p := newTestPlanner(t, "a")
	p.want(altering(BrokerResource, "", "acl.mode=enforce"), kerr.InvalidConfig)
	p.want(altering(BrokerResource, "", "super.users=root"), kerr.InvalidRequest)
	p.want(altering(BrokerResource, "1", "acl.mode=audit"), kerr.InvalidConfig)
	p.want(altering(BrokerResource, "", "acl.mode=ENFORCE", "super.users=User:b; User:CN=a,O=x;"), nil)
	p.want(altering(BrokerResource, "", "super.users"), kerr.InvalidConfig)
	p.want(AlterSettings{Resource: Resource{Kind: BrokerResource}, Replace: true}, nil)
	if got := p.Policy(); got.Mode() != access.Enforce || !got.IsSuperuser("User:b") || !got.IsSuperuser("User:CN=a,O=x") {
		t.Errorf("stored: %v", p.BrokerSettings(metadata.AllBrokers))
	}
	for _, name := range settings.Guarding {
		if _, err := settings.ParseStatic(map[string]string{name: ""}); err == nil || !strings.Contains(err.Error(), "--superuser") {
			t.Errorf("--set %s: %v", name, err)
		}
	}
}

func superuserWith(name string, salt byte) metadata.User {
	return metadata.User{Name: name, Logins: []metadata.Login{loginOf(salt)}}
}

func saltOf(image *metadata.Image, user string) []byte {
	c, _ := image.Credential(user, access.SHA256)
	return c.Salt
}

func TestSuperuserKeepsItsPasswordAndAChosenMode(t *testing.T) {
	p := newTestPlanner(t, "a")
	p.want(installSuperuser{metadata.User{Name: "root"}}, kerr.UnacceptableCredential)
	for _, name := range []string{"a;User:b", " a", "ANONYMOUS"} {
		p.want(installSuperuser{superuserWith(name, 1)}, kerr.InvalidConfig)
	}
	p.want(installSuperuser{superuserWith("root", 1)}, nil)
	if !HasSuperuser(&p.Image, "root") || p.Policy().Mode() != access.Enforce || p.DecoyKey() == [32]byte{} {
		t.Fatalf("stored: %v", p.BrokerSettings(metadata.AllBrokers))
	}
	p.want(altering(BrokerResource, "", "acl.mode", "super.users=User:other"), nil)
	p.want(installSuperuser{superuserWith("root", 2)}, nil)
	if got := p.Policy(); got.Mode() != access.Off || !got.IsSuperuser("User:root") || !got.IsSuperuser("User:other") || saltOf(&p.Image, "root")[0] != 1 {
		t.Errorf("stored: %v, and the salt %v", p.BrokerSettings(metadata.AllBrokers), saltOf(&p.Image, "root"))
	}
	p.want(DeleteCredential{"root", access.SHA512}, kerr.ResourceNotFound)
	p.want(DeleteCredential{"root", access.SHA256}, nil)
	if p.want(installSuperuser{superuserWith("root", 3)}, nil); !bytes.Equal(saltOf(&p.Image, "root"), []byte{3}) {
		t.Error("a superuser with no credential got none")
	}
}

func TestDescriptionsAreShortAndHoldNoSecret(t *testing.T) {
	const secret = "hunter2"
	key := []byte(secret)
	login := metadata.Login{Mechanism: access.SHA256, Credential: access.Credential{Salt: key, StoredKey: key, ServerKey: key}}
	long := strings.Repeat("x", 30_000)
	for _, change := range append(slices.Clone(everyChange),
		SetCredential{"a", login}, installSuperuser{metadata.User{Name: "a", Logins: []metadata.Login{login}}},
		altering(BrokerResource, "", "ssl.key.password="+secret), altering(TopicResource, "t", "sasl.jaas.config="+secret),
		altering(TenantResource, long, slices.Repeat([]string{long}, 1000)...), quotaOf(long, slices.Repeat([]QuotaEdit{{Key: long}}, 1000)...),
		CreateRule{reading(long, long)}, rulesOf(long),
	) {
		subject, details := Describe(change)
		var outcome Outcome
		newTestPlanner(t, "a").try(change, &outcome)
		text := fmt.Sprint(subject, details, outcome.Err)
		if subject == "" || len(text) > 10_000 || strings.Contains(text, secret) || strings.Contains(text, strings.Trim(fmt.Sprintf("%d", key), "[]")) {
			t.Errorf("%T: %d bytes: %.300s", change, len(text), text)
		}
	}
}
