package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
)

const (
	modeKey       = "acl.mode"
	superusersKey = "super.users"
)

// An enforcement is the cluster's settings on access.
type enforcement struct {
	// Mode is empty if the broker does not tell: Apache Kafka enforces whatever rules it takes.
	Mode       string   `json:"mode"`
	Superusers []string `json:"superusers"`
}

var modeMeanings = map[string]string{
	access.Off.String():     "every client may do anything",
	access.Audit.String():   "every client may do anything, and what the rules would deny is logged",
	access.Enforce.String(): "what no rule allows is denied",
}

func (c *cluster) enforcement(ctx context.Context) (enforcement, error) {
	stored, err := c.settingsOf(ctx, clusterResource)
	e := enforcement{stored.value(modeKey), []string{}}
	for principal := range strings.SplitSeq(stored.value(superusersKey), ";") {
		if principal = strings.TrimSpace(principal); principal != "" {
			e.Superusers = append(e.Superusers, principal)
		}
	}
	return e, err
}

// policy returns the settings and the rules, of which there are none to read in mode off.
func (c *cluster) policy(ctx context.Context) (enforcement, []access.Rule, error) {
	e, err := c.enforcement(ctx)
	if err != nil {
		return e, nil, err
	}
	rules, err := c.rules(ctx)
	if rulesAreOff(err) {
		e.Mode, err = access.Off.String(), nil
	} else if e.Mode == "" {
		e.Mode = access.Enforce.String()
	}
	return e, rules, err
}

func (e enforcement) is(mode access.Mode) bool { return e.Mode == mode.String() }

func (e enforcement) isSuperuser(principal string) bool {
	return slices.Contains(e.Superusers, principal)
}

// noteMode warns that rules have no effect.
func (e enforcement) noteMode(cmd *cobra.Command) {
	if e.is(access.Off) || e.is(access.Audit) {
		notef(cmd, "ACLs are not enforced: in mode %s, %s; \"millrace acl mode enforce\" changes that", e.Mode, modeMeanings[e.Mode])
	}
}

func (c *cluster) storeSetting(ctx context.Context, key, value string) error {
	change := settingsChange{values: newSettings{key: &value}}
	return change.send(ctx, c.client, clusterResource, false)
}

func aclModeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mode [off|audit|enforce]",
		Short: "Show or set whether the rules are enforced",
		Long: "Show or set whether the rules are enforced, for the whole cluster.\n\n" +
			"To secure a live cluster: name a superuser, choose audit, add rules until the audit log\nshows no more denials, and then choose enforce.",
		Example: "  millrace acl superusers --add admin\n  millrace acl mode audit\n  millrace acl mode enforce",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		wanted := strings.ToLower(strings.Join(args, ""))
		if len(args) > 0 && modeMeanings[wanted] == "" {
			return fmt.Errorf("%.80q is not a mode: choose off, audit or enforce", args[0])
		}
		mode, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (string, error) {
			if wanted != "" {
				return wanted, c.setMode(ctx, wanted)
			}
			e, _, err := c.policy(ctx)
			return e.Mode, err
		})
		if err != nil {
			return err
		}
		return s.print(cmd, map[string]string{"mode": mode}, table{{mode + ": " + modeMeanings[mode]}})
	}
	return cmd
}

func (c *cluster) setMode(ctx context.Context, mode string) error {
	if e, err := c.enforcement(ctx); err == nil && mode == access.Enforce.String() && len(e.Superusers) == 0 {
		return errors.New(`with no superuser, nobody could be sure to change the rules again; name one first with "millrace acl superusers --add USER"`)
	}
	return c.storeSetting(ctx, modeKey, mode)
}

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
	yes := cmd.Flags().Bool("yes", false, "go ahead even with removing the user that this command logs in as")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := change.parse(); err != nil {
			return err
		}
		if slices.Contains(change.remove, access.UserPrefix+s.dial.User()) && !*yes {
			notef(cmd, "%q is the login that this command uses, and could not undo this", s.dial.User())
			return errUnconfirmed
		}
		return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
			superusers, err := change.apply(cmd.Context(), c)
			if err != nil {
				return err
			}
			rows := table{{"SUPERUSER"}}
			for _, principal := range superusers {
				rows = append(rows, []string{principal})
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
		return c.storeSetting(ctx, superusersKey, strings.Join(superusers, ";"))
	})
}
