package settings

import (
	"strconv"
	"strings"

	"millrace/coordinator/access"
)

// These broker settings say whether ACLs count, and for whom they do not. They exist
// only as stored for all brokers, so that no two nodes can disagree.
const (
	ACLMode    = "acl.mode"
	SuperUsers = "super.users"
)

// Guarding lists them. To change one is to change who may do anything else.
var Guarding = []string{ACLMode, SuperUsers}

var accessDefinitions = []Definition{
	choice(ACLMode, access.Off.String(), access.Audit.String(), access.Enforce.String()).inAnyCase().
		does("Whether ACLs are ignored, only logged when they would deny, or enforced."),
	text(SuperUsers, "").like(`[;\s]*(User:[^;\s][^;]*[;\s]*)*`, "principals such as User:a;User:b").
		does("Who may do anything, whatever the ACLs."),
}

// Access reads the mode and the superusers from what is stored for all brokers.
func (v Values) Access() (mode access.Mode, superusers []string) {
	mode, _ = access.ParseMode(v[ACLMode])
	for principal := range strings.SplitSeq(v[SuperUsers], ";") {
		if principal = strings.TrimSpace(principal); principal != "" {
			superusers = append(superusers, principal)
		}
	}
	return mode, superusers
}

// The settings of a tenant.
const (
	TenantPrefix     = "prefix"
	TenantPartitions = "max.partitions"
	TenantBytes      = "max.bytes"
)

// TenantSettings is the catalogue of one tenant's settings.
var TenantSettings = newCatalogue("tenant", tenantDefinitions)

var tenantDefinitions = []Definition{
	text(TenantPrefix, "").unset().like(`[\w.-]{1,248}`, "the start of a topic's name").
		does("The tenant's topics are those whose names begin with this. Deleting it deletes the tenant, and nothing that it owns."),
	integer(TenantPartitions, count, 0, 0).does("The most partitions of those topics together; 0 is no limit."),
	long(TenantBytes, bytes, 0, 0).does("The most bytes that all their replicas may hold; 0 is no limit."),
}

// TenantValues is t as settings. A limit that it lacks is left out.
func TenantValues(t access.Tenant) Values {
	values := Values{TenantPrefix: t.Prefix}
	if t.MaxPartitions > 0 {
		values[TenantPartitions] = strconv.Itoa(int(t.MaxPartitions))
	}
	if t.MaxBytes > 0 {
		values[TenantBytes] = strconv.FormatInt(t.MaxBytes, 10)
	}
	return values
}

// Tenant is the inverse of TenantValues.
func (v Values) Tenant(name string) access.Tenant {
	r := reader{Layers{Topic: v}, TenantSettings}
	return access.Tenant{
		Name: name, Prefix: r.text(TenantPrefix),
		MaxPartitions: int32(r.int(TenantPartitions)), MaxBytes: r.int64(TenantBytes),
	}
}

// DescribeTenant reports the named settings of t, or all for no names. Kafka has no
// source for a tenant's own value, so it is given as a topic's would be.
func DescribeTenant(t access.Tenant, names []string) []Entry {
	return Layers{Topic: TenantValues(t)}.Describe(TenantSettings, names)
}
