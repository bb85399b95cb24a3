package metadata

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

func reading(user, topic string) access.Rule {
	return access.Rule{
		Resource: access.Topic(topic), Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: access.UserPrefix + user, Host: access.Wildcard,
		Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

func userWith(name string, salt byte) User {
	key := bytes.Repeat([]byte{salt}, 32)
	return User{Name: name, Logins: []Login{{access.SHA256, access.Credential{Iterations: access.MinIterations, Salt: []byte{salt}, StoredKey: key, ServerKey: key}}}}
}

func TestSnapshotKeepsRulesUsersQuotasAndTenants(t *testing.T) {
	m, err := Restore(after(t, Empty(), everyKind()...).Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	if p := m.Policy(); p.Mode() != access.Enforce || !p.IsSuperuser("User:r") || !p.Has(reading("a", "t")) || p.Len() != 1 || !m.ModeChosen() {
		t.Errorf("the mode is %v, with %d rules", p.Mode(), p.Len())
	}
	since, _ := m.UserSince("r")
	if c, ok := m.Credential("r", access.SHA256); !ok || c.Salt[0] != 2 || since != 2 || m.DecoyKey() != [32]byte{7} {
		t.Errorf("user %d has %v", since, c)
	}
	if q, _ := m.Quotas().For(access.RequestTime, "a", "any"); q.Rate != 2.5 {
		t.Errorf("the quota is %+v", q)
	}
	if tenant, _ := m.territoryOf("a.b"); tenant.MaxBytes != 4 || m.StoredOn("a", 1) != 5 || m.CheckTenantRoom("a.c", 1) != nil || m.CheckTenantRoom("a.c", 2) == nil {
		t.Errorf("the tenant is %+v", tenant)
	}
	if b, _ := m.Broker(5); b.Endpoints[0].Protocol != SASLSSL {
		t.Errorf("the listeners are %+v", b.Endpoints)
	}
}

func TestUserMadeAgainIsAnotherUser(t *testing.T) {
	m := after(t, Empty(), &SetUser{userWith("a", 1), [32]byte{1}})
	first, _ := m.UserSince("a")
	m = after(t, m, &SetUser{User: userWith("a", 2)})
	if since, _ := m.UserSince("a"); since != first {
		t.Errorf("a new password made user %d of user %d", since, first)
	}
	m = after(t, m, &SetUser{User: User{Name: "a"}})
	if _, ok := m.CredentialLike(0, access.SHA256); ok || m.UserCount() != 0 {
		t.Error("the user is still there")
	}
	m = after(t, m, &SetUser{userWith("a", 1), [32]byte{2}})
	if since, _ := m.UserSince("a"); since == first || m.DecoyKey() != [32]byte{1} {
		t.Errorf("user %d, decoy key %v", since, m.DecoyKey())
	}
}

func TestDecoyImitatesACredentialOfItsMechanism(t *testing.T) {
	m := after(t, Empty(), &SetUser{userWith("a", 1), [32]byte{1}})
	for _, pick := range []uint64{0, math.MaxUint64} {
		_, other := m.CredentialLike(pick, access.SHA512)
		if c, ok := m.CredentialLike(pick, access.SHA256); !ok || c.Salt[0] != 1 || other {
			t.Errorf("pick %d: %v, and for SHA-512 %v", pick, ok, other)
		}
	}
}

func TestBadUsersAreRefused(t *testing.T) {
	for want, spoilers := range map[*kerr.Error][]func(*User){
		kerr.UnacceptableCredential: {
			func(u *User) { u.Name = "" },
			func(u *User) { u.Name = strings.Repeat("x", access.MaxNameBytes-len(access.UserPrefix)+1) },
			func(u *User) { u.Logins[0].Credential.Iterations = access.MinIterations - 1 },
			func(u *User) { u.Logins[0].Credential.Iterations = access.MaxIterations + 1 },
			func(u *User) { u.Logins[0].Credential.Salt = nil },
			func(u *User) { u.Logins[0].Credential.Salt = make([]byte, access.MaxSaltBytes+1) },
			func(u *User) { u.Logins[0].Mechanism = access.SHA512 },
		},
		kerr.UnsupportedSaslMechanism: {func(u *User) { u.Logins[0].Mechanism = 3 }},
		kerr.DuplicateResource:        {func(u *User) { u.Logins = append(u.Logins, u.Logins[0]) }},
	} {
		for _, spoil := range spoilers {
			u := userWith("a", 1)
			spoil(&u)
			wantRefusal(t, Empty(), &SetUser{User: u}, want, "")
			wantRefusal(t, Empty(), &InstallSuperuser{SetUser{User: u}, settings.Values{settings.ACLMode: "enforce"}}, want, "")
		}
	}
}

func TestPrintedRecordsShowNoKey(t *testing.T) {
	set := SetUser{userWith("a", 1), [32]byte{1}}
	for _, r := range []Record{&set, &InstallSuperuser{SetUser: set}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%x"} {
			if got := fmt.Sprintf(verb, r); got != `the logins of user "a"` {
				t.Errorf("%s gives %s", verb, got)
			}
		}
	}
}

// Shards keep what they have worked out for as long as these pointers stay the same.
func TestPolicyAndQuotasOutliveOtherRecords(t *testing.T) {
	old := after(t, Empty(), everyKind()...)
	m := after(t, old, &AddRules{[]access.Rule{reading("a", "t")}}, &SetUser{User: userWith("b", 1)}, &ReportStored{Node: 2, Tenant: "a", Bytes: 1},
		&SetBrokerSettings{Node: AllBrokers, Values: old.BrokerSettings(AllBrokers)})
	if m.Policy() != old.Policy() || m.Quotas() != old.Quotas() {
		t.Error("a pointer changed")
	}
}
