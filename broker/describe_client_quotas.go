package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

func handleDescribeClientQuotas(c *call, req *kmsg.DescribeClientQuotasRequest) {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	filter, invalid := entityFilterOf(req)
	if refusal := cmp.Or(c.forbid(kmsg.ACLOperationDescribeConfigs, access.Cluster), invalid); refusal != nil {
		resp.ErrorCode, resp.ErrorMessage = refusal.Wire()
		c.respond(resp)
		return
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // Null is for errors.
	for entity, rates := range c.image().Quotas().All() {
		if filter.selects(entity) {
			resp.Entries = append(resp.Entries, describedQuotas(entity, rates))
		}
	}
	c.respond(resp)
}

// An entityFilter selects the entities that have each part of like, and if strict no other.
type entityFilter struct {
	like    access.Entity
	anyName [len(access.EntityTypes)]bool // The part may be the default, or have any name.
	strict  bool
}

func entityFilterOf(req *kmsg.DescribeClientQuotasRequest) (f entityFilter, refusal *metadata.Error) {
	for _, part := range req.Components {
		switch i := slices.Index(access.EntityTypes[:], part.EntityType); {
		case part.EntityType == "" || i >= 0 && f.like.Parts()[i].Scope != access.Absent:
			return f, metadata.Errorf(kerr.InvalidRequest, "the entity type %.80q is empty or repeated", part.EntityType)
		case i < 0:
			return f, metadata.Errorf(kerr.UnsupportedVersion, "the entity types are user, client-id and ip, not %.80q", part.EntityType)
		case part.MatchType < kmsg.QuotasMatchTypeExact || part.MatchType > kmsg.QuotasMatchTypeAny:
			return f, metadata.Errorf(kerr.InvalidRequest, "there is no match type %d", int8(part.MatchType))
		case (part.MatchType == kmsg.QuotasMatchTypeExact) != (part.Match != nil):
			return f, metadata.Errorf(kerr.InvalidRequest, "an exact match needs a name, and no other takes one")
		default:
			*f.like.Parts()[i], f.anyName[i] = entityPart(part.Match), part.MatchType == kmsg.QuotasMatchTypeAny
		}
	}
	if f.like.IP.Scope != access.Absent && len(req.Components) > 1 {
		return f, metadata.Errorf(kerr.InvalidRequest, "an ip cannot be combined with a user or a client id")
	}
	f.like, f.strict = f.like.Canonical(), req.Strict
	return f, nil
}

func (f *entityFilter) selects(e access.Entity) bool {
	for i, want := range f.like.Parts() {
		switch part := *e.Parts()[i]; {
		case want.Scope == access.Absent && !f.strict:
		case f.anyName[i] && part.Scope != access.Absent:
		case part != *want:
			return false
		}
	}
	return true
}

func describedQuotas(entity access.Entity, rates access.Rates) (out kmsg.DescribeClientQuotasResponseEntry) {
	for i, part := range entity.Parts() {
		switch part.Scope {
		case access.Default:
			out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: access.EntityTypes[i]})
		case access.Named:
			out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: access.EntityTypes[i], Name: &part.Name})
		}
	}
	for kind, rate := range rates {
		if rate > 0 {
			out.Values = append(out.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: access.QuotaKind(kind).String(), Value: rate})
		}
	}
	return out
}
