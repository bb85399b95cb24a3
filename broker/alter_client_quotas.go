package broker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

var errRepeatedEntity = metadata.Errorf(kerr.InvalidRequest, "the request names this entity more than once")

func handleAlterClientQuotas(c *call, req *kmsg.AlterClientQuotasRequest) {
	// A key is the entity as it was spelled, or the place of one that is denied.
	type key struct {
		entity string
		place  int
	}
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	entities := roundup[key]{denial: c.forbid(kmsg.ACLOperationAlterConfigs, access.Cluster), repeated: errRepeatedEntity}
	entities.ValidateOnly = req.ValidateOnly
	for i, entry := range req.Entries {
		change, refusal := quotaAlteration(entry)
		k := key{entity: entitySpelling(entry)}
		if entities.denial != nil {
			k = key{place: i + 1}
		}
		if entities.add(k, change, refusal) {
			resp.Entries = append(resp.Entries, alteredEntity(entry))
		}
	}
	c.submitSome(entities.Request, entities.refusals, func(outcomes []controller.Outcome) {
		for i, o := range outcomes {
			resp.Entries[i].ErrorCode, resp.Entries[i].ErrorMessage = o.Err.Wire()
		}
		c.respond(resp)
	})
}

// entitySpelling is the same for the same parts in any order, even if they make no entity.
func entitySpelling(entry kmsg.AlterClientQuotasRequestEntry) string {
	parts := make([]string, len(entry.Entity))
	for i, part := range entry.Entity {
		if parts[i] = strconv.Quote(part.Type); part.Name != nil {
			parts[i] += "=" + strconv.Quote(*part.Name)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func quotaAlteration(entry kmsg.AlterClientQuotasRequestEntry) (change controller.AlterQuotas, refusal *metadata.Error) {
	for _, part := range entry.Entity {
		i := slices.Index(access.EntityTypes[:], part.Type)
		if i < 0 || change.Entity.Parts()[i].Scope != access.Absent {
			return change, metadata.Errorf(kerr.InvalidRequest, "an entity has at most one user, client-id and ip; %.80q is unknown or repeated", part.Type)
		}
		if part.Name != nil && *part.Name == "" {
			return change, metadata.Errorf(kerr.InvalidRequest, "the name of a quota's %s cannot be empty; null is the default", part.Type)
		}
		*change.Entity.Parts()[i] = entityPart(part.Name)
	}
	for _, op := range entry.Ops {
		change.Edits = append(change.Edits, controller.QuotaEdit{Key: op.Key, Rate: op.Value, Remove: op.Remove})
	}
	return change, nil
}

// entityPart reads a name, of which null is the default.
func entityPart(name *string) access.Part {
	if name == nil {
		return access.Part{Scope: access.Default}
	}
	return access.Part{Scope: access.Named, Name: *name}
}

func alteredEntity(entry kmsg.AlterClientQuotasRequestEntry) (out kmsg.AlterClientQuotasResponseEntry) {
	for _, part := range entry.Entity {
		out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
	}
	return out
}
