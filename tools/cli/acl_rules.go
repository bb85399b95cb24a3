package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
)

const (
	rulesSubject    = "the access rules"
	rulesPerRequest = 100
)

func rulesError(code int16, message *string) error {
	if code == kerr.SecurityDisabled.Code {
		message = new(`they are off; turn them on with "millrace acl mode audit", which denies nothing, or "millrace acl mode enforce"`)
	}
	return answerError(rulesSubject, code, message)
}

// rules returns them all, sorted.
func (c *cluster) rules(ctx context.Context) (rules []access.Rule, _ error) {
	req := kmsg.NewPtrDescribeACLsRequest()
	req.ResourceType, req.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, refused(rulesSubject, err, "")
	}
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			rules = append(rules, access.Rule{
				Resource: access.Resource{Type: r.ResourceType, Name: r.ResourceName}, Pattern: r.ResourcePatternType,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
			})
		}
	}
	return acl.Sorted(rules), rulesError(resp.ErrorCode, resp.ErrorMessage)
}

// createRules leaves a rule that exists as it is.
func (c *cluster) createRules(ctx context.Context, rules []access.Rule) error {
	for some := range slices.Chunk(rules, rulesPerRequest) {
		req := kmsg.NewPtrCreateACLsRequest()
		for _, r := range some {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: r.Type, ResourceName: r.Name, ResourcePatternType: r.Pattern,
				Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
			})
		}
		resp, err := req.RequestWith(ctx, c.client)
		if err != nil || len(resp.Results) != len(some) {
			return refused(rulesSubject, cmp.Or(err, errLeftOut), "")
		}
		for _, result := range resp.Results {
			if err := rulesError(result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteRules names each rule in full, so that none goes that was not shown.
func (c *cluster) deleteRules(ctx context.Context, rules []access.Rule) error {
	for some := range slices.Chunk(rules, rulesPerRequest) {
		req := kmsg.NewPtrDeleteACLsRequest()
		for _, r := range some {
			req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: r.Type, ResourceName: &r.Name, ResourcePatternType: r.Pattern,
				Principal: &r.Principal, Host: &r.Host, Operation: r.Operation, PermissionType: r.Permission,
			})
		}
		resp, err := req.RequestWith(ctx, c.client)
		if err != nil || len(resp.Results) != len(some) {
			return refused(rulesSubject, cmp.Or(err, errLeftOut), "")
		}
		for _, result := range resp.Results {
			err = cmp.Or(err, rulesError(result.ErrorCode, result.ErrorMessage))
			for _, match := range result.MatchingACLs {
				err = cmp.Or(err, rulesError(match.ErrorCode, match.ErrorMessage))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type ruleDescription struct {
	Principal  string `json:"principal"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
	Pattern    string `json:"pattern"`
	Host       string `json:"host"`
}

func describeRule(r access.Rule) ruleDescription {
	return ruleDescription{r.Principal, acl.Word(r.Permission), acl.Word(r.Operation), acl.Word(r.Type), r.Name, acl.Word(r.Pattern), r.Host}
}

type describedRules []ruleDescription

func describeRules(rules []access.Rule) describedRules {
	described := make(describedRules, len(rules))
	for i, r := range rules {
		described[i] = describeRule(r)
	}
	return described
}

func (d describedRules) rows() table {
	rows := table{{"PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST"}}
	for _, r := range d {
		rows = append(rows, []string{clipped(r.Principal), r.Permission, r.Operation, r.Resource, clipped(r.Name), r.Pattern, clipped(r.Host)})
	}
	return rows
}

func (s *shared) printRules(cmd *cobra.Command, rules []access.Rule) error {
	described := describeRules(rules)
	return s.print(cmd, described, described.rows())
}

func rulesAreOff(err error) bool { return errors.Is(err, kerr.SecurityDisabled) }
