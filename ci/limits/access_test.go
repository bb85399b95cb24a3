package limits

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

var accessRows = []row{
	{limit: "100,000 ACLs", secure: true, try: (*rig).mostACLs},
	{limit: "100,000 users", secure: true, try: func(r *rig) {
		r.fill(100_000-1, kerr.PolicyViolation, func(from, to int) int16 { return r.addUsers(32, 4096, each(from, to, named)...) })
	}},
	{limit: "100,000 entities with quotas", try: func(r *rig) {
		r.fill(100_000, kerr.PolicyViolation, func(from, to int) int16 { return r.addQuotas(each(from, to, named)...) })
	}},
	{limit: "10,000 tenants", try: func(r *rig) {
		r.fill(10_000, kerr.PolicyViolation, func(from, to int) int16 {
			return r.alter(tenantResource, "prefix", func(name string) string { return name }, each(from, to, named)...)
		})
	}},
	{limit: "1,024 bytes in an ACL's", secure: true, try: func(r *rig) {
		r.edge(1024, kerr.InvalidRequest, func(n int) int16 { return r.addACLs("User:a", text(n)) })
		r.edge(1024, kerr.InvalidRequest, func(n int) int16 { return r.addACLs("User:"+text(n-len("User:")), "t") })
		r.edge(1024, kerr.InvalidRequest, func(n int) int16 { return r.addQuotas(text(n)) })
		r.edge(1024, kerr.InvalidRequest, func(n int) int16 {
			return r.alter(tenantResource, "prefix", func(string) string { return "p" }, text(n))
		})
	}},
	{limit: "1,019 bytes in a user's name", secure: true, try: func(r *rig) {
		r.edge(1019, kerr.UnacceptableCredential, func(n int) int16 { return r.addUsers(32, 4096, text(n)) })
		r.edge(256, kerr.UnacceptableCredential, func(n int) int16 { return r.addUsers(n, 4096, "salty") })
		r.edge(16_384, kerr.UnacceptableCredential, func(n int) int16 { return r.addUsers(32, n, "slow") })
		r.want(kerr.UnacceptableCredential, r.addUsers(32, 4095, "quick"))
	}},
	{limit: "10,000 ACLs deleted", secure: true, try: func(r *rig) {
		r.want(nil, r.addACLs("User:a", each(0, 10_000, named)...))
		r.want(nil, r.addACLs("User:b", "t"))
		r.want(kerr.InvalidRequest, r.deleteACLs(nil))
		r.wantACLs(10_001)
		r.want(nil, r.deleteACLs(new("User:a")))
		r.wantACLs(1)
	}},
	{limit: "2,000,000 ACLs read", secure: true, try: func(r *rig) {
		r.mostACLs()
		const passing = 2_000_000/100_000 + 1
		r.edge(passing, kerr.PolicyViolation, func(n int) int16 { return r.deleteACLs(slices.Repeat([]*string{new("User:nobody")}, n)...) })
	}},
	{limit: "8 MiB of metadata records", secure: true, try: func(r *rig) {
		long := func(i int) string { return named(i) + text(1024-len(named(i))) }
		for from := 0; from < 7800; from += 2600 {
			r.want(nil, r.addACLs("User:a", each(from, from+2600, long)...))
		}
		r.want(nil, r.addACLs("User:b", each(0, 400, long)...))
		r.want(kerr.PolicyViolation, r.deleteACLs(nil))
		r.wantACLs(8200)
		r.want(nil, r.deleteACLs(new("User:a")))
	}},
	{limit: "50,000 changes waiting", secure: true, try: mostChangesWaiting},
}

func (r *rig) mostACLs() {
	r.fill(100_000, kerr.PolicyViolation, func(from, to int) int16 { return r.addACLs("User:a", each(from, to, named)...) })
}

// mostChangesWaiting cannot hold the controller still, so it tries until requests have outrun it.
func mostChangesWaiting(r *rig) {
	const size = 9999 // A request counts as one more.
	topics := each(0, size, named)
	round := func(requests int) (refused int) {
		request := func(i int) kmsg.Request { return aclRequest("User:"+named(i), topics...) }
		for _, resp := range atOnce[*kmsg.CreateACLsResponse](r, requests, request) {
			if code := aclError(resp); code != 0 {
				r.want(kerr.RequestTimedOut, code)
				refused++
			}
		}
		r.wantACLs((requests - refused) * size)
		for i := range requests {
			r.want(nil, r.deleteACLs(new("User:"+named(i))))
		}
		return refused
	}
	if refused := round(5); refused > 0 {
		r.Errorf("%d requests were refused at the limit", refused)
	}
	node.Await(r.T, "a refusal", func() bool { return round(10) > 0 })
}

func aclRequest(principal string, topics ...string) kmsg.Request {
	return &kmsg.CreateACLsRequest{Version: 1, Creations: each(0, len(topics), func(i int) kmsg.CreateACLsRequestCreation {
		return kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topics[i], ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: principal, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
	})}
}

func aclError(resp *kmsg.CreateACLsResponse) int16 {
	return firstError(resp.Results, func(a kmsg.CreateACLsResponseResult) int16 { return a.ErrorCode })
}

func (r *rig) addACLs(principal string, topics ...string) int16 {
	return aclError(ask[*kmsg.CreateACLsResponse](r, aclRequest(principal, topics...)))
}

// deleteACLs has a filter for each principal, of which nil is any.
func (r *rig) deleteACLs(principals ...*string) int16 {
	req := &kmsg.DeleteACLsRequest{Version: 1, Filters: each(0, len(principals), func(i int) kmsg.DeleteACLsRequestFilter {
		return kmsg.DeleteACLsRequestFilter{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Principal: principals[i], Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
	})}
	return firstError(ask[*kmsg.DeleteACLsResponse](r, req).Results, func(a kmsg.DeleteACLsResponseResult) int16 { return a.ErrorCode })
}

func (r *rig) wantACLs(want int) {
	r.Helper()
	got := 0
	for _, resource := range ask[*kmsg.DescribeACLsResponse](r, &kmsg.DescribeACLsRequest{
		Version: 1, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).Resources {
		got += len(resource.ACLs)
	}
	if got != want {
		r.Fatalf("there are %d ACLs, want %d", got, want)
	}
}

func (r *rig) addUsers(salt, iterations int, names ...string) int16 {
	req := new(kmsg.AlterUserSCRAMCredentialsRequest)
	for _, name := range names {
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: 1, Iterations: int32(iterations), Salt: make([]byte, salt), SaltedPassword: make([]byte, 32),
		})
	}
	return firstError(ask[*kmsg.AlterUserSCRAMCredentialsResponse](r, req).Results,
		func(a kmsg.AlterUserSCRAMCredentialsResponseResult) int16 { return a.ErrorCode })
}

func (r *rig) addQuotas(users ...string) int16 {
	req := new(kmsg.AlterClientQuotasRequest)
	for _, user := range users {
		req.Entries = append(req.Entries, kmsg.AlterClientQuotasRequestEntry{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: mib}},
		})
	}
	return firstError(ask[*kmsg.AlterClientQuotasResponse](r, req).Entries, func(a kmsg.AlterClientQuotasResponseEntry) int16 { return a.ErrorCode })
}
