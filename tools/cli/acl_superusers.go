package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
	"millrace/tools/cli/acl"
)

type superusersChange struct {
	add, remove []string
}

func aclSuperusersCommand(s *shared) *cobra.Command {
	var change superusersChange
	cmd := &cobra.Command{
		Use:     "superusers",
		Short:   "Show or change the users whom no rule binds",
		Example: "  millrace acl superusers\n  millrace acl superusers --add alice --remove bob",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringArrayVar(&change.add, "add", nil, "make `USER` one; repeatable")
	cmd.Flags().StringArrayVar(&change.remove, "remove", nil, "make `USER` an ordinary user; repeatable")
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := change.parse(); err != nil {
			return err
		}
		return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
			self := c.security.Principal()
			if slices.Contains(change.remove, self) || self == "" && len(change.remove) > 0 {
				if err := confirm(cmd, "this may lock you out: this command runs as "+c.caller()+"; run it as a superuser who stays, which proves that login"); err != nil {
					return err
				}
			}
			superusers, err := change.apply(cmd.Context(), c)
			if err != nil {
				return err
			}
			if slices.Contains(change.add, access.Anonymous) {
				notef(cmd, "warning: every client that does not log in is now a superuser")
			}
			rows := table{{"SUPERUSER"}}
			for _, principal := range superusers {
				rows = append(rows, []string{clipped(principal)})
			}
			return s.print(cmd, superusers, rows)
		})
	}
	return cmd
}

func (s *superusersChange) parse() error {
	for _, users := range [][]string{s.add, s.remove} {
		for i, user := range users {
			if users[i] = acl.Principal(user); users[i] == access.UserPrefix || users[i] == access.Everyone || strings.Contains(user, ";") {
				return fmt.Errorf(`%.80q cannot be a superuser: name one user, without ";"`, user)
			}
		}
	}
	return nil
}

func (s *superusersChange) apply(ctx context.Context, c *cluster) ([]string, error) {
	e, err := await(ctx, c, func(ctx context.Context, c *cluster) (enforcement, error) { return c.enforcement(ctx) })
	if err != nil || len(s.add)+len(s.remove) == 0 {
		return e.Superusers, err
	}
	for _, principal := range s.remove {
		if !e.isSuperuser(principal) {
			return nil, fmt.Errorf("%q is not a superuser; nothing was changed", principal)
		}
	}
	superusers := slices.DeleteFunc(append(e.Superusers, s.add...), func(p string) bool { return slices.Contains(s.remove, p) })
	slices.Sort(superusers)
	superusers = slices.Compact(superusers)
	return superusers, awaitDone(ctx, c, func(ctx context.Context, c *cluster) error {
		return c.storeSetting(ctx, settings.SuperUsers, strings.Join(superusers, ";"))
	})
}
