package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
)

func quotaCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("quota", "Limit the rates of users, client ids and addresses",
		quotaSetCommand(s), quotaListCommand(s), quotaDeleteCommand(s))
	cmd.Aliases = []string{"quotas"}
	s.declareWithTimeout(cmd)
	return cmd
}

// entityNouns name the parts of an entity in flags, in the order of [access.Entity.Parts].
var entityNouns = [3]string{"user", "client", "address"}

// entityFlags say whose quotas are meant.
type entityFlags struct {
	names    [3]string
	defaults [3]bool
}

func (f *entityFlags) declare(cmd *cobra.Command) {
	for i, what := range [3]string{"user `NAME`", "client `ID`", "`IP` address"} {
		named, fallback := "for-"+entityNouns[i], "default-"+entityNouns[i]
		cmd.Flags().StringVar(&f.names[i], named, "", "the quotas of this "+what)
		cmd.Flags().BoolVar(&f.defaults[i], fallback, false, "the quotas of each "+entityNouns[i]+" that has none of its own")
		cmd.MarkFlagsMutuallyExclusive(named, fallback)
	}
}

// entity is empty if no flag was given.
func (f *entityFlags) entity(cmd *cobra.Command) (e access.Entity, _ error) {
	for i, part := range e.Parts() {
		flag := "for-" + entityNouns[i]
		if f.defaults[i] {
			part.Scope = access.Default
		} else if cmd.Flags().Changed(flag) {
			if err := checkFreeName("--"+flag, f.names[i]); err != nil {
				return e, err
			}
			*part = access.Part{Scope: access.Named, Name: f.names[i]}
		}
	}
	if e.User.Name = strings.TrimPrefix(e.User.Name, access.UserPrefix); e.User.Name == access.Wildcard || e.ClientID.Name == access.Wildcard {
		return e, errors.New(`a quota takes "*" as a name; for everyone, use --default-user or --default-client`)
	}
	if e == (access.Entity{}) {
		return e, nil
	}
	return e.Canonical(), e.Check()
}

func (f *entityFlags) required(cmd *cobra.Command) (access.Entity, error) {
	e, err := f.entity(cmd)
	if err == nil && e == (access.Entity{}) {
		err = usageError(cmd, errors.New("say whose quotas with --for-user, --for-client, --for-address or a --default flag (--user is who logs in)"))
	}
	return e, err
}

// A quotaDescription is an entity with its quotas, or with a change to them.
type quotaDescription struct {
	// Entity holds names by Kafka's entity types. The default is null.
	Entity map[string]*string  `json:"entity"`
	Status string              `json:"status,omitempty"`
	Quotas map[string]*float64 `json:"quotas"`
}

func describeQuota(e access.Entity, status string, values rates) quotaDescription {
	d := quotaDescription{map[string]*string{}, status, values.byKey()}
	for i, part := range e.Parts() {
		switch part.Scope {
		case access.Default:
			d.Entity[access.EntityTypes[i]] = nil
		case access.Named:
			d.Entity[access.EntityTypes[i]] = &part.Name
		}
	}
	return d
}

func (s *shared) changeQuotas(cmd *cobra.Command, c *cluster, e access.Entity, status string, change rates) error {
	if err := awaitDone(cmd.Context(), c, func(ctx context.Context, c *cluster) error { return c.alterQuotas(ctx, e, change) }); err != nil {
		return err
	}
	return s.print(cmd, describeQuota(e, status, change), append(table{{status + " the quotas of " + e.String()}}, change.rows()...))
}

func quotaSetCommand(s *shared) *cobra.Command {
	var whose entityFlags
	change := rates{}
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Set quotas; those that are not named stay",
		Example: "  millrace quota set --for-user alice --produce 10MB/s --fetch 20MiB\n" +
			"  millrace quota set --default-user --request-time 50%\n" +
			"  millrace quota set --for-address 10.0.0.7 --connection-rate 20/s",
		Args: cobra.NoArgs,
	}
	whose.declare(cmd)
	change.declare(cmd)
	cmd.MarkFlagsOneRequired(quotaWords[:]...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		e, err := whose.required(cmd)
		if err != nil {
			return err
		}
		if e.IP.Scope != access.Absent && change.kinds()[0] != access.ConnectionRate {
			return errors.New("the only quota of an address is --connection-rate")
		}
		return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error { return s.changeQuotas(cmd, c, e, "set", change) })
	}
	return cmd
}

func quotaDeleteCommand(s *shared) *cobra.Command {
	var whose entityFlags
	cmd := &cobra.Command{
		Use:     "delete [KIND...]",
		Short:   "Delete quotas: all, or the kinds that are named",
		Long:    "Delete quotas: all, or the kinds that are named (" + strings.Join(quotaWords[:], ", ") + ").",
		Example: "  millrace quota delete --for-user alice\n  millrace quota delete --default-client produce fetch",
	}
	whose.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, kinds []string) error {
		if i := slices.IndexFunc(kinds, func(kind string) bool { return !among(kind, quotaWords[:]) }); i >= 0 {
			return usageError(cmd, fmt.Errorf("%.80q is not one of %s", kinds[i], strings.Join(quotaWords[:], ", ")))
		}
		e, err := whose.required(cmd)
		if err != nil {
			return err
		}
		return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
			quotas, err := await(cmd.Context(), c, listQuotas)
			change := quotas[e].removal()
			maps.DeleteFunc(change, func(kind access.QuotaKind, _ float64) bool { return !among(quotaWords[kind], kinds) })
			if err != nil || len(change) == 0 {
				return cmp.Or(err, fmt.Errorf(`%v has no such quota; "millrace quota list" shows them all`, e))
			}
			return s.changeQuotas(cmd, c, e, "deleted", change)
		})
	}
	return cmd
}

func listQuotas(ctx context.Context, c *cluster) (map[access.Entity]rates, error) {
	return c.quotas(ctx)
}

func quotaListCommand(s *shared) *cobra.Command {
	var whose entityFlags
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List quotas", Args: cobra.NoArgs,
		Example: "  millrace quota list\n  millrace quota list --for-user alice",
	}
	whose.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter, err := whose.entity(cmd)
		if err != nil {
			return err
		}
		quotas, err := ask(cmd.Context(), s, listQuotas)
		if err != nil {
			return err
		}
		described, rows := []quotaDescription{}, table{strings.Fields(strings.ToUpper(strings.Join(slices.Concat(entityNouns[:], quotaWords[:]), " ")))}
		for _, e := range slices.SortedFunc(maps.Keys(quotas), func(a, b access.Entity) int { return cmp.Compare(a.String(), b.String()) }) {
			if hasParts(e, filter) {
				described, rows = append(described, describeQuota(e, "", quotas[e])), append(rows, quotaRow(e, quotas[e]))
			}
		}
		return s.print(cmd, described, rows)
	}
	return cmd
}

func hasParts(e, wanted access.Entity) bool {
	for i, part := range wanted.Parts() {
		if part.Scope != access.Absent && *part != *e.Parts()[i] {
			return false
		}
	}
	return true
}

func quotaRow(e access.Entity, values rates) (row []string) {
	for _, part := range e.Parts() {
		row = append(row, map[access.Scope]string{access.Absent: "-", access.Default: "(default)", access.Named: clipped(part.Name)}[part.Scope])
	}
	for kind := range access.QuotaKind(access.QuotaKinds) {
		row = append(row, values.text(kind, "-"))
	}
	return row
}
