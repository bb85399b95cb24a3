package acl

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

const (
	all      = kmsg.ACLOperationAll
	read     = kmsg.ACLOperationRead
	write    = kmsg.ACLOperationWrite
	create   = kmsg.ACLOperationCreate
	describe = kmsg.ACLOperationDescribe

	topic   = kmsg.ACLResourceTypeTopic
	group   = kmsg.ACLResourceTypeGroup
	txn     = kmsg.ACLResourceTypeTransactionalId
	cluster = kmsg.ACLResourceTypeCluster

	allow = kmsg.ACLPermissionTypeAllow
)

// Word writes DESCRIBE_CONFIGS as "describe-configs".
func Word(constant fmt.Stringer) string {
	if constant == access.TwoPhaseCommit {
		return "two-phase-commit"
	}
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", "-")
}

// Principal reads "alice" or "User:alice".
func Principal(user string) string {
	return access.UserPrefix + strings.TrimPrefix(user, access.UserPrefix)
}

// CheckUnreserved refuses, for a login, the names that rules give to everyone and to the anonymous.
func CheckUnreserved(user string) error {
	if principal := access.UserPrefix + user; principal == access.Everyone || principal == access.Anonymous {
		return fmt.Errorf("%q has a meaning of its own in rules; choose another name", user)
	}
	return nil
}

// Argument is the shortest way to name a principal on a command line.
func Argument(principal string) string {
	if user := strings.TrimPrefix(principal, access.UserPrefix); Principal(user) == principal && !strings.HasPrefix(user, "-") {
		return user
	}
	return principal
}

// Flag is how a command line names a resource.
func Flag(r access.Resource) []string {
	if r.Type == cluster {
		return []string{"--cluster"}
	}
	return []string{"--" + Word(r.Type), r.Name}
}

// operationsOn lists the operations that mean something for a type of resource.
func operationsOn(kind kmsg.ACLResourceType) (ops []kmsg.ACLOperation) {
	bits := access.NewPolicy(access.Off, nil, nil).Operations(access.Client{}, access.Resource{Type: kind})
	for op := read; op <= access.TwoPhaseCommit; op++ {
		if bits&(1<<op) != 0 {
			ops = append(ops, op)
		}
	}
	return ops
}

func wordsOf(ops []kmsg.ACLOperation) string {
	words := make([]string, len(ops))
	for i, op := range ops {
		words[i] = Word(op)
	}
	return strings.Join(words, ", ")
}

// ParseOperation reads "describe-configs", and Kafka's DescribeConfigs and DESCRIBE_CONFIGS.
func ParseOperation(text string) (kmsg.ACLOperation, error) {
	squeeze := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	known := slices.Concat([]kmsg.ACLOperation{all}, operationsOn(topic), operationsOn(cluster), operationsOn(txn))
	slices.Sort(known)
	for _, op := range known {
		if strings.EqualFold(squeeze(text), squeeze(Word(op))) {
			return op, nil
		}
	}
	return 0, fmt.Errorf("%.80q is not one of %s", text, wordsOf(slices.Compact(known)))
}

// ParseHost reads an address, a network or "*". Brokers do not look names up, so a rule with one would never apply.
func ParseHost(text string) (string, error) {
	text = strings.TrimSpace(text)
	if addr, ok := access.ParseAddress(text); ok {
		return addr.String(), nil
	}
	if network, err := netip.ParsePrefix(text); err == nil {
		return network.Masked().String(), nil
	}
	if text != access.Wildcard {
		return "", fmt.Errorf("%.80q is not an IP address, a network such as 10.0.0.0/8, or *", text)
	}
	return text, nil
}
