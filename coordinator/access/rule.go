package access

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Wildcard is, as a literal name, every resource of a type, and as a host, every host.
	Wildcard = "*"
	// Everyone is the principal that stands for all, the anonymous included.
	Everyone = UserPrefix + Wildcard
	// MaxNameBytes bounds each name in a rule, a credential, a quota or a tenant.
	MaxNameBytes = 1024
)

// A Rule is one ACL: it allows or denies a principal, on a host, one operation on
// the resources that a pattern matches.
type Rule struct {
	Resource
	Pattern         kmsg.ACLResourcePatternType // Literal or prefixed.
	Principal, Host string
	Operation       kmsg.ACLOperation
	Permission      kmsg.ACLPermissionType
}

func (r Rule) String() string {
	what := r.Resource.String()
	if r.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		what = fmt.Sprintf("%s prefix %.249q", words(r.Type), r.Name)
	}
	return fmt.Sprintf("%s %.249q %v on %s from host %.80q", words(r.Permission), r.Principal, r.Operation, what, r.Host)
}

// Check returns why r cannot be stored.
func (r Rule) Check() error {
	switch {
	case operationsOn[r.Type] == 0:
		return fmt.Errorf("a rule cannot have the resource type %v", r.Type)
	case r.Pattern != kmsg.ACLResourcePatternTypeLiteral && r.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return fmt.Errorf("a rule's pattern type is LITERAL or PREFIXED, not %v", r.Pattern)
	case r.Operation < kmsg.ACLOperationAll || r.Operation > TwoPhaseCommit:
		return fmt.Errorf("a rule cannot have the operation %v", r.Operation)
	case r.Permission != kmsg.ACLPermissionTypeAllow && r.Permission != kmsg.ACLPermissionTypeDeny:
		return fmt.Errorf("a rule's permission is ALLOW or DENY, not %v", r.Permission)
	case r.Name == "" || r.Host == "":
		return errors.New("a rule's resource name and host cannot be empty")
	case max(len(r.Name), len(r.Principal), len(r.Host)) > MaxNameBytes:
		return fmt.Errorf("a rule's resource name, principal and host are each at most %d bytes", MaxNameBytes)
	case r.Type == Cluster.Type && r.Name != Cluster.Name:
		return fmt.Errorf("the only name of the cluster resource is %s", Cluster.Name)
	case !strings.Contains(r.Principal, ":"):
		return fmt.Errorf("the principal %.80q has no type; write it as User:NAME", r.Principal)
	case strings.Contains(r.Host, "/") && !parseHosts(r.Host).IsValid():
		return fmt.Errorf("the host %.80q is not a valid network, such as 10.0.0.0/8", r.Host)
	}
	return nil
}

// parseHosts returns the addresses that a rule's host names, in whatever spelling:
// one, or a network. The result is invalid, and holds none, for any other text.
func parseHosts(host string) netip.Prefix {
	if addr, ok := ParseAddress(host); ok {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	network, err := netip.ParsePrefix(host)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}
	}
	return network.Masked()
}

// ParseAddress reads an IP address in any spelling, and returns it in the form that is compared.
func ParseAddress(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	return plain(addr), err == nil
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// operations is those that r speaks of. Allowing an operation also allows describing
// what it acts on; denying one denies no other.
func (r Rule) operations() operationSet {
	if r.Operation == kmsg.ACLOperationAll {
		return ^operationSet(0)
	}
	if r.Permission == kmsg.ACLPermissionTypeAllow {
		switch r.Operation {
		case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
			return setOf(r.Operation, kmsg.ACLOperationDescribe)
		case kmsg.ACLOperationAlterConfigs:
			return setOf(r.Operation, kmsg.ACLOperationDescribeConfigs)
		}
	}
	return setOf(r.Operation)
}
