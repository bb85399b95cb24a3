package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
	"millrace/tools/cli/display"
)

func userCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("user", "Create, list and delete logins, and change their passwords",
		userCreateCommand(s), userPasswordCommand(s), userListCommand(s), userDeleteCommand(s))
	cmd.Aliases = []string{"users"}
	s.declareWithTimeout(cmd)
	return cmd
}

// loginArgument accepts one name, and does not repeat a second word, which may be a password.
func loginArgument(noun string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return usageError(cmd, fmt.Errorf("name one %s; a password is never an argument", noun))
		}
		return nameArguments(noun, checkUserName)(cmd, args)
	}
}

func checkUserName(name string) error {
	if len(name) > access.MaxNameBytes {
		return fmt.Errorf("a user's name has at most %d bytes, not %d", access.MaxNameBytes, len(name))
	}
	return checkFreeName("a user's name", name)
}

// checkNewUserName refuses the names that rules would take for someone else's.
func checkNewUserName(name string) error {
	switch {
	case strings.HasPrefix(name, access.UserPrefix):
		return fmt.Errorf("write the name without %q", access.UserPrefix)
	case strings.Contains(name, ":"): // Not quoted, in case it is NAME:PASSWORD.
		return errors.New(`a new user's name has no ":"; a password is never an argument`)
	case name != strings.TrimSpace(name), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%.80q has control characters, or white space at an end; choose another name", name)
	}
	return acl.CheckUnreserved(name)
}

// A userOutcome is what a command did to a login.
type userOutcome struct {
	User       string   `json:"user"`
	Status     string   `json:"status"`
	Mechanisms []string `json:"mechanisms,omitempty"`
	Password   string   `json:"password,omitempty"` // Only one that was generated.
}

func (o userOutcome) rows() table {
	rows := table{{strings.TrimSuffix(o.Status+" "+o.User+": "+strings.Join(o.Mechanisms, ", "), ": ")}}
	if o.Password != "" {
		rows = append(rows, []string{"password: " + o.Password})
	}
	return rows
}

// A login holds the iterations of a user's credentials. It is empty for an unknown user.
type login map[access.Mechanism]int32

func (l login) mechanisms() []access.Mechanism { return slices.Sorted(maps.Keys(l)) }

func mechanismNames(mechanisms []access.Mechanism) []string {
	names := make([]string, len(mechanisms))
	for i, m := range mechanisms {
		names[i] = m.String()
	}
	return names
}

func userError(user string, err error, message string) error {
	return refused(fmt.Sprintf("user %q", clipped(user)), err, message)
}

// logins describes the named users, or all.
func (c *cluster) logins(ctx context.Context, users ...string) (map[string]login, error) {
	described, err := c.admin.DescribeUserSCRAMs(ctx, users...)
	if err != nil {
		return nil, refused("the list of users", err, "")
	}
	logins := map[string]login{}
	for name, d := range described {
		if errors.Is(d.Err, kerr.ResourceNotFound) {
			continue
		}
		if d.Err != nil {
			return nil, userError(name, d.Err, d.ErrMessage)
		}
		logins[name] = login{}
		for _, credential := range d.CredInfos {
			logins[name][access.Mechanism(credential.Mechanism)] = credential.Iterations
		}
	}
	return logins, nil
}

// alterLogin changes one credential: Kafka takes no more for one user in a request.
func (c *cluster) alterLogin(ctx context.Context, user string, deletion []kadm.DeleteSCRAM, upsertion []kadm.UpsertSCRAM) error {
	altered, err := c.admin.AlterUserSCRAMs(ctx, deletion, upsertion)
	result, answered := altered[user]
	if !answered {
		result.Err = errLeftOut
	}
	return userError(user, cmp.Or(err, result.Err), result.ErrMessage)
}

// deleteCredentials can be repeated.
func (c *cluster) deleteCredentials(ctx context.Context, user string, mechanisms []access.Mechanism) error {
	for _, m := range mechanisms {
		err := c.alterLogin(ctx, user, []kadm.DeleteSCRAM{{User: user, Mechanism: kadm.ScramMechanism(m)}}, nil)
		if err != nil && !errors.Is(err, kerr.ResourceNotFound) {
			return err
		}
	}
	return nil
}

type userSummary struct {
	User       string           `json:"user"`
	Iterations map[string]int32 `json:"iterations"` // By mechanism.
}

func userListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the users that have a password",
		Example: "  millrace user list",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logins, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (map[string]login, error) { return c.logins(ctx) })
		if err != nil {
			return err
		}
		summaries, rows := []userSummary{}, table{{"USER", "MECHANISMS (ITERATIONS)"}}
		for _, name := range slices.Sorted(maps.Keys(logins)) {
			summary, cells := userSummary{name, map[string]int32{}}, []string{}
			for _, m := range logins[name].mechanisms() {
				summary.Iterations[m.String()] = logins[name][m]
				cells = append(cells, fmt.Sprintf("%v (%d)", m, logins[name][m]))
			}
			summaries, rows = append(summaries, summary), append(rows, []string{clipped(name), strings.Join(cells, ", ")})
		}
		return s.print(cmd, summaries, rows)
	}
	return cmd
}

func userDeleteCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME...",
		Short:   "Delete logins; their rules and quotas stay",
		Example: "  millrace user delete alice\n  millrace acl delete alice --yes",
		Args:    nameArguments("user", checkUserName),
	}
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, users []string) error {
		if err := s.resolve(cmd.Context()); err != nil {
			return err
		}
		if self := slices.Index(users, s.target.Security.User); self >= 0 {
			if err := confirm(cmd, fmt.Sprintf("%q is the login that this command uses", users[self])); err != nil {
				return err
			}
			users = append(slices.Delete(users, self, self+1), s.target.Security.User) // The others need it.
		}
		found := map[string]login{} // So that a second try does not miss what the first deleted.
		return changeEach(cmd, s, users, func(ctx context.Context, c *cluster, user string) (userOutcome, error) {
			if found[user] == nil {
				logins, err := c.logins(ctx, user)
				if found[user] = logins[user]; found[user] == nil {
					return userOutcome{}, cmp.Or(err, noSuchUser(user))
				}
			}
			return userOutcome{User: user, Status: "deleted"}, c.deleteCredentials(ctx, user, found[user].mechanisms())
		})
	}
	return cmd
}

func noSuchUser(user string) error {
	return userError(user, kerr.ResourceNotFound, "it has no login; make one with: "+display.Command("millrace", "user", "create", user))
}
