package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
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
	_, superusers := settings.Values{settings.SuperUsers: stored.value(settings.SuperUsers)}.Access()
	return enforcement{stored.value(settings.ACLMode), append([]string{}, superusers...)}, err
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

// storeSetting refuses another make of broker, which would store any key and go on as before.
func (c *cluster) storeSetting(ctx context.Context, key, value string) error {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.client)
	if err != nil {
		return refused(clusterResource.String(), err, "")
	}
	if formatsOf(versions) == nil {
		return fmt.Errorf("only Millrace keeps %s in the cluster; Apache Kafka reads authorizer.class.name and super.users from each broker's properties", key)
	}
	change := settingsChange{values: newSettings{key: &value}}
	return change.send(ctx, c.client, clusterResource, false)
}

// caller names, in a message, whoever runs the command.
func (c *cluster) caller() string {
	return cmp.Or(c.security.Principal(), "the owner of a certificate")
}

func aclModeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mode [off|audit|enforce]",
		Short: "Show or set whether the rules are enforced",
		Long: "Show or set whether the rules are enforced, for the whole cluster.\n\n" +
			"To secure a live cluster: name a superuser, choose audit, add rules until the audit log\nshows no more denials, and then choose enforce.",
		Example: "  millrace acl superusers --add admin\n  millrace acl mode audit\n  millrace acl mode enforce --user admin",
		Args:    cobra.MaximumNArgs(1),
	}
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		wanted := strings.ToLower(strings.Join(args, ""))
		if len(args) > 0 && modeMeanings[wanted] == "" {
			return fmt.Errorf("%.80q is not a mode: choose off, audit or enforce", args[0])
		}
		if wanted == access.Enforce.String() {
			if err := confirmEnforcing(cmd, s); err != nil {
				return err
			}
		}
		mode, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (string, error) {
			if wanted != "" {
				return wanted, c.storeSetting(ctx, settings.ACLMode, wanted)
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

// confirmEnforcing does not ask a superuser, who has just shown that the login works.
func confirmEnforcing(cmd *cobra.Command, s *shared) error {
	return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
		e, err := await(cmd.Context(), c, func(ctx context.Context, c *cluster) (enforcement, error) { return c.enforcement(ctx) })
		switch {
		case err != nil || e.is(access.Enforce) || e.isSuperuser(c.security.Principal()):
			return err
		case len(e.Superusers) == 0:
			return errors.New(`with no superuser, nobody could be sure to change the rules again; name one first with "millrace acl superusers --add USER"`)
		}
		return confirm(cmd, fmt.Sprintf("this may lock you out: this command runs as %s, and only %s would be sure to get in; run it as a superuser, which proves that login",
			c.caller(), strings.Join(e.Superusers, ", ")))
	})
}
