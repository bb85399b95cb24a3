package access

import "github.com/twmb/franz-go/pkg/kmsg"

// A Tenant is the limits on the topics whose names begin with a prefix. Its login,
// its rules and its quotas are Kafka's own, and are kept like any others.
type Tenant struct {
	Name, Prefix  string
	MaxPartitions int32 // Zero is no limit.
	MaxBytes      int64 // Of every replica together. Zero is no limit.
}

// TenantResource is the type of a tenant in the config requests. Kafka has none.
const TenantResource kmsg.ConfigResourceType = 99
