package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
	"millrace/tools/cli/rate"
)

const tenantsSubject = "the list of tenants"

func tenantCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("tenant", "Give a team a login, a prefix for its names, and limits",
		tenantCreateCommand(s), tenantAlterCommand(s), tenantListCommand(s), tenantDescribeCommand(s), tenantDeleteCommand(s))
	cmd.Aliases = []string{"tenants"}
	s.declareWithTimeout(cmd)
	return cmd
}

func tenantResource(name string) resource { return resource{access.TenantResource, "tenant", name} }

// tenants returns them all, by name.
func (c *cluster) tenants(ctx context.Context) (tenants []access.Tenant, _ error) {
	list := kmsg.NewPtrListConfigResourcesRequest()
	list.ResourceTypes = []int8{int8(access.TenantResource)}
	listed, err := list.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(listed.ErrorCode)
	}
	if errors.Is(err, kerr.UnsupportedVersion) {
		return nil, refused(tenantsSubject, err, "this broker has no tenants, which are Millrace's own")
	}
	if err != nil {
		return nil, refused(tenantsSubject, err, "")
	}
	for some := range slices.Chunk(listed.ConfigResources, rulesPerRequest) {
		req := kmsg.NewPtrDescribeConfigsRequest()
		for _, r := range some {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: access.TenantResource, ResourceName: r.Name})
		}
		described, err := c.describeTenants(ctx, req)
		if err != nil {
			return nil, err
		}
		tenants = append(tenants, described...)
	}
	slices.SortFunc(tenants, func(a, b access.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return tenants, nil
}

// describeTenants leaves out those that have just been deleted.
func (c *cluster) describeTenants(ctx context.Context, req *kmsg.DescribeConfigsRequest) (tenants []access.Tenant, _ error) {
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, refused(tenantsSubject, err, "")
	}
	for _, answer := range resp.Resources {
		if err := tenantResource(answer.ResourceName).refusal(answer.ErrorCode, answer.ErrorMessage); err != nil && !errors.Is(err, kerr.ResourceNotFound) {
			return nil, err
		}
		if d := describedBy(answer); d.value(settings.TenantPrefix) != "" {
			partitions, _ := strconv.ParseInt(d.value(settings.TenantPartitions), 10, 32) // No value is no limit.
			bytes, _ := strconv.ParseInt(d.value(settings.TenantBytes), 10, 64)
			tenants = append(tenants, access.Tenant{Name: answer.ResourceName, Prefix: d.value(settings.TenantPrefix), MaxPartitions: int32(partitions), MaxBytes: bytes})
		}
	}
	return tenants, nil
}

var errNoSuchTenant = errors.New("there is no such tenant")

func (c *cluster) tenant(ctx context.Context, name string) (access.Tenant, error) {
	tenants, err := c.tenants(ctx)
	if i := slices.IndexFunc(tenants, func(t access.Tenant) bool { return t.Name == name }); i >= 0 {
		return tenants[i], nil
	}
	return access.Tenant{}, cmp.Or(err, fmt.Errorf(`%v: %w; "millrace tenant list" shows them all`, tenantResource(name), errNoSuchTenant))
}

// tenantLimits are the limits and the quotas that flags give. Zero lifts one.
type tenantLimits struct {
	limits map[string]int64 // By the setting's key.
	quotas rates
}

func (l *tenantLimits) declare(cmd *cobra.Command) {
	l.limits, l.quotas = map[string]int64{}, rates{}
	cmd.Flags().Func("max-partitions", "at most `N` partitions in its topics, or none", l.setter(settings.TenantPartitions, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return 0, errors.New("give a whole number")
		}
		return n, nil
	}))
	cmd.Flags().Func("max-bytes", "at most `SIZE` stored, in all replicas together, or none", l.setter(settings.TenantBytes, settings.ParseSize))
	l.quotas.declare(cmd)
}

func (l *tenantLimits) setter(key string, parse func(string) (int64, error)) func(string) error {
	return func(text string) (err error) {
		if l.limits[key] = 0; strings.EqualFold(text, rate.None) {
			return nil
		}
		if l.limits[key], err = parse(text); err == nil && l.limits[key] < 1 {
			return fmt.Errorf("a limit is at least 1; %q lifts it", rate.None)
		}
		return err
	}
}

// settings are the limits as a change to the tenant's resource.
func (l *tenantLimits) settings() settingsChange {
	change := settingsChange{values: newSettings{}}
	for key, limit := range l.limits {
		if change.values[key] = nil; limit > 0 {
			change.values[key] = new(decimal(limit))
		}
	}
	return change
}

// changes reports whether a tenant has any other value than one that was given.
func (l *tenantLimits) changes(t access.Tenant, quotas rates) bool {
	for key, now := range map[string]int64{settings.TenantPartitions: int64(t.MaxPartitions), settings.TenantBytes: t.MaxBytes} {
		if limit, given := l.limits[key]; given && limit != now {
			return true
		}
	}
	return slices.ContainsFunc(l.quotas.kinds(), func(kind access.QuotaKind) bool { return l.quotas[kind] != quotas[kind] })
}

func (l *tenantLimits) rows() (rows table) {
	if n, given := l.limits[settings.TenantPartitions]; given {
		rows = append(rows, []string{"  max-partitions = " + limitText(n, decimal)})
	}
	if n, given := l.limits[settings.TenantBytes]; given {
		rows = append(rows, []string{"  max-bytes = " + limitText(n, func(n int64) string { return rate.Bytes(n) + " (" + counted(n, "byte") + ")" })})
	}
	return append(rows, l.quotas.rows()...)
}

func limitText(limit int64, format func(int64) string) string {
	if limit <= 0 {
		return rate.None
	}
	return format(limit)
}

// A tenantOutcome is what a command did to a tenant.
type tenantOutcome struct {
	Tenant   string              `json:"tenant"`
	Status   string              `json:"status"`
	Prefix   string              `json:"prefix"`
	Settings newSettings         `json:"settings,omitempty"`
	Quotas   map[string]*float64 `json:"quotas,omitempty"`
}

func (l *tenantLimits) outcome(t access.Tenant, status string) (tenantOutcome, table) {
	headline := fmt.Sprintf("%s %s, whose names begin with %q", status, t.Name, t.Prefix)
	return tenantOutcome{t.Name, status, t.Prefix, l.settings().values, l.quotas.byKey()}, append(table{{headline}}, l.rows()...)
}

func tenantAlterCommand(s *shared) *cobra.Command {
	var l tenantLimits
	cmd := &cobra.Command{
		Use:     "alter NAME",
		Short:   "Change a tenant's limits and quotas; those that are not named stay",
		Example: "  millrace tenant alter acme --max-bytes 200GiB --produce 20MB/s\n  millrace tenant alter acme --max-partitions none",
		Args:    nameArguments("tenant", checkUserName),
	}
	l.declare(cmd)
	cmd.MarkFlagsOneRequired(append([]string{"max-partitions", "max-bytes"}, quotaWords[:]...)...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (access.Tenant, error) {
			t, err := c.tenant(ctx, args[0])
			if err != nil {
				return t, err
			}
			quotas, err := c.quotas(ctx)
			if err != nil {
				return t, err
			}
			change := l.settings()
			if err := change.send(ctx, c.client, tenantResource(t.Name), false); err != nil {
				return t, err
			}
			if err := c.alterQuotas(ctx, userEntity(t.Name), l.quotas); err != nil {
				return t, err
			}
			noteOverrides(cmd, t, overrides(quotas, t.Name, l.quotas))
			return t, nil
		})
		if err != nil {
			return err
		}
		outcome, rows := l.outcome(t, "altered")
		return s.print(cmd, outcome, rows)
	}
	return cmd
}
