package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
	"millrace/tools/cli/rate"
)

// A tenantUse is what a tenant has, beside what it may have. A limit of zero is none.
type tenantUse struct {
	Tenant        string `json:"tenant"`
	Prefix        string `json:"prefix"`
	Partitions    int64  `json:"partitions"`
	MaxPartitions int64  `json:"max_partitions"`
	StoredBytes   int64  `json:"stored_bytes"`
	MaxBytes      int64  `json:"max_bytes"`
	// UncountedReplicas are on nodes that did not tell their size.
	UncountedReplicas int                 `json:"uncounted_replicas"`
	Topics            []topicUse          `json:"topics"`
	Groups            []string            `json:"groups"`
	Quotas            map[string]*float64 `json:"quotas"` // Its own, and else the default user's.
	Mechanisms        []string            `json:"mechanisms"`
	Rules             describedRules      `json:"rules"`

	quotas, ownQuotas rates
}

type topicUse struct {
	Topic       string `json:"topic"`
	Partitions  int    `json:"partitions"`
	StoredBytes int64  `json:"stored_bytes"`
}

// measure adds up the use of some tenants, and notes what is amiss with them.
func (c *cluster) measure(ctx context.Context, cmd *cobra.Command, tenants []access.Tenant) ([]tenantUse, error) {
	uses := []tenantUse{}
	if len(tenants) == 0 {
		return uses, nil
	}
	e, err := c.estate(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	dirs, _ := c.admin.DescribeAllLogDirs(ctx, nil) // What is missing shows as uncounted replicas.
	for _, t := range tenants {
		use := e.useOf(t, dirs)
		if use.UncountedReplicas > 0 {
			notef(cmd, "%v stores more: the size of %s is unknown", tenantResource(t.Name), counted(use.UncountedReplicas, "replica"))
		}
		if how := e.overreach(t); how != "" {
			notef(cmd, "%v is not confined: %s", tenantResource(t.Name), how)
		}
		if !e.finished(t) {
			notef(cmd, `%v lacks its login or some of its rules; "millrace tenant create" or "delete" finishes the job`, tenantResource(t.Name))
		}
		e.noteOpenings(cmd, t)
		noteOverrides(cmd, t, overrides(e.quotas, t.Name, nil))
		uses = append(uses, use)
	}
	if e.groupsErr != nil {
		notef(cmd, "some groups may be missing: %v", e.groupsErr)
	}
	e.noteBlindness(cmd, c)
	e.noteMode(cmd)
	return uses, nil
}

func (e *estate) useOf(t access.Tenant, dirs kadm.DescribedAllLogDirs) tenantUse {
	u := tenantUse{
		Tenant: t.Name, Prefix: t.Prefix, MaxPartitions: int64(t.MaxPartitions), MaxBytes: t.MaxBytes, Topics: []topicUse{}, Groups: e.groupsOf(t),
		Mechanisms: mechanismNames(e.logins[t.Name].mechanisms()), Rules: describeRules(e.rulesOf(t)), quotas: rates{}, ownQuotas: e.quotas[userEntity(t.Name)],
	}
	maps.Copy(u.quotas, e.quotas[access.Entity{User: access.Part{Scope: access.Default}}])
	maps.Copy(u.quotas, u.ownQuotas)
	u.Quotas = u.quotas.byKey()
	for _, name := range e.topicsOf(t) {
		topic := topicUse{Topic: name, Partitions: len(e.topics[name].Partitions)}
		for _, p := range e.topics[name].Partitions {
			for _, node := range p.Replicas {
				if replica, found := dirs[node].LookupPartition(name, p.Partition); found {
					topic.StoredBytes += replica.Size
				} else {
					u.UncountedReplicas++
				}
			}
		}
		u.Topics, u.Partitions, u.StoredBytes = append(u.Topics, topic), u.Partitions+int64(topic.Partitions), u.StoredBytes+topic.StoredBytes
	}
	return u
}

// against writes "12 of 100", and marks a limit that is reached.
func against(used string, amount, limit int64, format func(int64) string) string {
	switch {
	case limit <= 0:
		return used
	case amount >= limit:
		return used + " of " + format(limit) + " (full)"
	default:
		return used + " of " + format(limit)
	}
}

func (u tenantUse) partitions() string {
	return against(decimal(u.Partitions), u.Partitions, u.MaxPartitions, decimal)
}

func (u tenantUse) stored() string {
	size := display.Size(u.StoredBytes)
	if u.UncountedReplicas > 0 {
		size = "at least " + size
	}
	return against(size, u.StoredBytes, u.MaxBytes, rate.Bytes)
}

func tenantListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List tenants, with their use against their limits",
		Example: "  millrace tenant list",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		uses, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) ([]tenantUse, error) {
			tenants, err := c.tenants(ctx)
			if err != nil {
				return nil, err
			}
			return c.measure(ctx, cmd, tenants)
		})
		if err != nil {
			return err
		}
		rows := table{{"TENANT", "PREFIX", "TOPICS", "PARTITIONS", "STORED", "GROUPS", "PRODUCE", "FETCH"}}
		for _, u := range uses {
			rows = append(rows, []string{
				clipped(u.Tenant), u.Prefix, decimal(len(u.Topics)), u.partitions(), u.stored(), decimal(len(u.Groups)),
				u.quotas.text(access.ProduceBytes, "-"), u.quotas.text(access.FetchBytes, "-"),
			})
		}
		return s.print(cmd, uses, rows)
	}
	return cmd
}

func tenantDescribeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a tenant's use, limits, topics, groups and rules",
		Example: "  millrace tenant describe acme",
		Args:    nameArguments("tenant", checkUserName),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		uses, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) ([]tenantUse, error) {
			t, err := c.tenant(ctx, args[0])
			if err != nil {
				return nil, err
			}
			return c.measure(ctx, cmd, []access.Tenant{t})
		})
		if err != nil {
			return err
		}
		return s.print(cmd, uses[0], uses[0].rows())
	}
	return cmd
}

func (u tenantUse) rows() table {
	rows := table{
		{"tenant:", u.Tenant}, {"prefix:", u.Prefix}, {"login:", cmp.Or(strings.Join(u.Mechanisms, ", "), rate.None)},
		{"partitions:", u.partitions()}, {"stored:", u.stored()},
	}
	for kind := range access.QuotaKind(access.QuotaKinds) {
		text := u.quotas.text(kind, "no limit")
		if u.quotas[kind] != u.ownQuotas[kind] {
			text += " (the default)"
		}
		rows = append(rows, []string{quotaWords[kind] + ":", text})
	}
	rows = append(rows, nil, []string{"TOPIC", "PARTITIONS", "STORED"})
	for _, t := range u.Topics {
		rows = append(rows, []string{t.Topic, decimal(t.Partitions), display.Size(t.StoredBytes)})
	}
	rows = append(rows, nil, []string{"GROUP"})
	for _, name := range u.Groups {
		rows = append(rows, []string{clipped(name)})
	}
	return slices.Concat(rows, table{nil}, u.Rules.rows())
}
