package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

// A tenantDeletion removes the login first, so that nobody comes in meanwhile, and then
// the rules, which stops those who are in. The resource goes last, so that a second run finds it.
type tenantDeletion struct {
	Tenant      string   `json:"tenant"`
	Status      string   `json:"status"`
	DeletesData bool     `json:"data_deleted"`
	Topics      []string `json:"topics"`
	Groups      []string `json:"groups"`

	tenant access.Tenant
	estate *estate
}

func tenantDeleteCommand(s *shared) *cobra.Command {
	var d tenantDeletion
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a tenant's login, rules, quotas and limits; its data stays unless asked",
		Example: "  millrace tenant delete acme --yes\n  millrace tenant delete acme --delete-data --yes",
		Args:    nameArguments("tenant", checkUserName),
	}
	cmd.Flags().BoolVar(&d.DeletesData, "delete-data", false, "also delete the topics and groups under its prefix")
	declareYes(cmd)
	remove := func(cmd *cobra.Command, c *cluster) error {
		if err := awaitDone(cmd.Context(), c, d.survey); err != nil {
			return err
		}
		d.estate.noteBlindness(cmd, c)
		loss := fmt.Sprintf("this deletes the login, %s, the quotas and the limits of %v, and %s", counted(len(d.estate.rulesOf(d.tenant)), "rule"), tenantResource(d.Tenant), d.fate("keeps", "deletes"))
		if err := confirm(cmd, loss); err != nil {
			return err
		}
		if err := d.run(cmd.Context(), c); err != nil {
			return fmt.Errorf("%w\nthe deletion is unfinished; run the same command again", err)
		}
		return s.print(cmd, d, table{{fmt.Sprintf("deleted %s, and %s", d.Tenant, d.fate("kept", "deleted"))}})
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d.Tenant, d.Status = args[0], "deleted"
		return s.connected(cmd, remove)
	}
	return cmd
}

func (d *tenantDeletion) fate(keep, remove string) string {
	verb := keep
	if d.DeletesData {
		verb = remove
	}
	return fmt.Sprintf("%s %s and %s under %q", verb, counted(len(d.Topics), "topic"), counted(len(d.Groups), "group"), d.tenant.Prefix)
}

func (d *tenantDeletion) survey(ctx context.Context, c *cluster) (err error) {
	if d.tenant, err = c.tenant(ctx, d.Tenant); err != nil {
		return err
	}
	if d.estate, err = c.estate(ctx); err != nil {
		return err
	}
	if d.estate.is(access.Off) {
		return errors.New(`ACLs are off, so the tenant's rules would stay, for the next user of that name; first run "millrace acl mode audit"`)
	}
	if d.estate.isSuperuser(access.UserPrefix + d.Tenant) {
		return fmt.Errorf(`%v is a superuser, as the next user of that name would be; first undo that with "millrace acl superusers --remove"`, tenantResource(d.Tenant))
	}
	d.Topics, d.Groups = d.estate.topicsOf(d.tenant), d.estate.groupsOf(d.tenant)
	return nil
}

func (d *tenantDeletion) run(ctx context.Context, c *cluster) error {
	if err := awaitDone(ctx, c, d.lockOut); err != nil {
		return err
	}
	if d.DeletesData {
		if err := d.deleteData(ctx, c); err != nil {
			return err
		}
	}
	return awaitDone(ctx, c, d.release)
}

func (d *tenantDeletion) lockOut(ctx context.Context, c *cluster) error {
	if err := c.deleteCredentials(ctx, d.Tenant, access.Mechanisms); err != nil {
		return err
	}
	return c.deleteRules(ctx, d.estate.rulesOf(d.tenant))
}

// deleteData looks again, now that the tenant can make no more.
func (d *tenantDeletion) deleteData(ctx context.Context, c *cluster) error {
	if err := awaitDone(ctx, c, d.survey); err != nil {
		return err
	}
	return cmp.Or(deleteAll(ctx, c, d.Topics, deleteTopic, kerr.UnknownTopicOrPartition), deleteAll(ctx, c, d.Groups, deleteGroup, kerr.GroupIDNotFound), d.estate.groupsErr)
}

func deleteAll[T any](ctx context.Context, c *cluster, names []string, remove func(context.Context, *cluster, string) (T, error), gone error) error {
	for _, name := range names {
		_, err := await(ctx, c, func(ctx context.Context, c *cluster) (T, error) { return remove(ctx, c, name) })
		if errors.Is(err, kerr.NonEmptyGroup) {
			return fmt.Errorf("%w; members that are locked out drop out when their sessions end", err)
		}
		if err != nil && !errors.Is(err, gone) {
			return err
		}
	}
	return nil
}

func (d *tenantDeletion) release(ctx context.Context, c *cluster) error {
	for entity, values := range d.estate.quotas {
		if entity.User == userEntity(d.Tenant).User {
			if err := c.alterQuotas(ctx, entity, values.removal()); err != nil {
				return err
			}
		}
	}
	change := settingsChange{values: newSettings{settings.TenantPrefix: nil}}
	return change.send(ctx, c.client, tenantResource(d.Tenant), false)
}
