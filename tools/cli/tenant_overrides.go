package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
)

// maxOverrideNotes is for one tenant.
const maxOverrideNotes = 5

// overrides describes the quotas by client id that bind some of a user's clients in place of
// its own or the default user's. The change is one to its own that quotas does not show yet.
func overrides(quotas map[access.Entity]rates, user string, change rates) (found []string) {
	if len(change) > 0 {
		own := rates{}
		maps.Copy(own, quotas[userEntity(user)])
		maps.Copy(own, change)
		quotas = maps.Clone(quotas)
		quotas[userEntity(user)] = own
	}
	for e, r := range quotas {
		if e.ClientID.Scope == access.Absent || e.User.Scope == access.Named && e.User.Name != user {
			continue
		}
		var binding []string
		for _, kind := range r.kinds() {
			if bindingEntity(quotas, kind, user, e.ClientID) == e {
				binding = append(binding, quotaWords[kind]+" = "+r.text(kind, ""))
			}
		}
		if len(binding) > 0 {
			found = append(found, e.String()+": "+strings.Join(binding, ", "))
		}
	}
	slices.Sort(found)
	return found
}

// bindingEntity follows the order of [access.Quotas.For]. The default client stands for any id without a quota.
func bindingEntity(quotas map[access.Entity]rates, kind access.QuotaKind, user string, client access.Part) access.Entity {
	for _, u := range []access.Part{userEntity(user).User, {Scope: access.Default}, {}} {
		for _, c := range []access.Part{client, {Scope: access.Default}, {}} {
			if e := (access.Entity{User: u, ClientID: c}); quotas[e][kind] > 0 {
				return e
			}
		}
	}
	return access.Entity{}
}

func noteOverrides(cmd *cobra.Command, t access.Tenant, found []string) {
	for _, override := range found[:min(len(found), maxOverrideNotes)] {
		notef(cmd, "%v has its quotas overridden by those of %s", tenantResource(t.Name), override)
	}
	if more := len(found) - maxOverrideNotes; more > 0 {
		notef(cmd, `and by those of %s; "millrace quota list" shows them all`, counted(more, "more client id"))
	}
}
