package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
	"millrace/tools/cli/password"
)

const shownOnce = "the password is shown only this once"

// A newPassword is one to be set, and the flags that say where it comes from.
type newPassword struct {
	file     string // "-" is stdin.
	generate bool
	text     string
}

func (p *newPassword) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.file, "new-password-file", "", "read the new password from `FILE`; - is stdin, or a prompt on a terminal")
	cmd.Flags().BoolVar(&p.generate, "generate", false, "make a password up, and show it once")
	cmd.MarkFlagsMutuallyExclusive("new-password-file", "generate")
}

func (p *newPassword) obtain(ctx context.Context, user string) (err error) {
	switch {
	case p.generate:
		p.text = password.Generate()
	case p.file != "" && p.file != "-":
		p.text, err = password.FromFile(p.file)
	case isTerminal(os.Stdin):
		p.text, err = password.PromptTwice(ctx, "New password of "+display.Escape(user)+": ")
	default:
		if p.text, err = readUnlessCancelled(ctx); err != nil && ctx.Err() == nil {
			err = fmt.Errorf("stdin: %w; give one there, in --new-password-file, or by --generate", err)
		}
	}
	if err != nil {
		return fmt.Errorf("the new password: %w", err)
	}
	return nil
}

// readUnlessCancelled leaves its reader behind, since a read of stdin cannot be cancelled.
func readUnlessCancelled(ctx context.Context) (string, error) {
	var text string
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = password.Read(os.Stdin)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-read:
		return text, err
	}
}

// shown is the password if nobody knows it yet.
func (p *newPassword) shown() string {
	if p.generate {
		return p.text
	}
	return ""
}

// store salts the password here, so that it never leaves this process.
func (p *newPassword) store(ctx context.Context, c *cluster, user string, credentials login) error {
	for _, m := range credentials.mechanisms() {
		upsertion := kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramMechanism(m), Iterations: credentials[m], Password: p.text}
		if err := c.alterLogin(ctx, user, nil, []kadm.UpsertSCRAM{upsertion}); err != nil {
			return err
		}
	}
	return nil
}

// A loginChange makes a login, or replaces its password.
type loginChange struct {
	*shared
	creates    bool
	password   newPassword
	names      []string
	iterations int32

	user       string
	mechanisms []access.Mechanism
}

func userCreateCommand(s *shared) *cobra.Command {
	l := &loginChange{shared: s, creates: true}
	return l.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a login",
		Long:  "Create a login. The password is asked for on a terminal, and otherwise read from stdin.",
		Example: "  millrace user create alice\n  millrace user create billing --generate\n" +
			"  millrace user create billing --new-password-file /run/secrets/billing",
	}, "both")
}

func userPasswordCommand(s *shared) *cobra.Command {
	l := &loginChange{shared: s}
	return l.command(&cobra.Command{
		Use:     "password NAME",
		Short:   "Replace a user's password",
		Long:    "Replace a user's password. The new one is asked for on a terminal, and otherwise read from stdin.",
		Example: "  millrace user password alice\n  millrace user password billing --generate",
	}, "those that it has")
}

func (l *loginChange) command(cmd *cobra.Command, mechanisms string) *cobra.Command {
	l.password.declare(cmd)
	cmd.Flags().StringSliceVar(&l.names, "new-mechanism", nil, "keep the new password for only these `MECHANISMS`: scram-sha-256, scram-sha-512 (default: "+mechanisms+")")
	cmd.Flags().Int32Var(&l.iterations, "iterations", 0, "hash it `N` times, from 4096 to 16384 (default: as before, or 4096)")
	cmd.Args = loginArgument("user")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l.user = args[0]
		if err := l.check(cmd); err != nil {
			return err
		}
		return l.connected(cmd, l.run)
	}
	return cmd
}

func (l *loginChange) check(cmd *cobra.Command) error {
	if given := cmd.Flags().Changed; given("mechanism") && !given("new-mechanism") {
		notef(cmd, "--mechanism is how this command logs in; --new-mechanism chooses those of the new password")
	}
	if cmd.Flags().Changed("iterations") && (l.iterations < access.MinIterations || l.iterations > access.MaxIterations) {
		return fmt.Errorf("--iterations must be from %d to %d, not %d", access.MinIterations, access.MaxIterations, l.iterations)
	}
	if err := allAmong("new-mechanism", l.names, mechanismNames(access.Mechanisms)); err != nil {
		return err
	}
	l.mechanisms = slices.DeleteFunc(slices.Clone(access.Mechanisms), func(m access.Mechanism) bool { return !among(m.String(), l.names) })
	if l.creates {
		return checkNewUserName(l.user)
	}
	return nil
}

func (l *loginChange) run(cmd *cobra.Command, c *cluster) error {
	ctx := cmd.Context()
	old, err := await(ctx, c, l.lookUp)
	if err != nil {
		return err
	}
	if err := l.password.obtain(ctx, l.user); err != nil {
		return err
	}
	if len(l.names) == 0 && !l.creates {
		l.mechanisms = old.mechanisms()
	}
	// The old password must not live on under a mechanism that is left out.
	credentials, dropped := login{}, slices.DeleteFunc(old.mechanisms(), func(m access.Mechanism) bool { return slices.Contains(l.mechanisms, m) })
	for _, m := range l.mechanisms {
		credentials[m] = cmp.Or(l.iterations, old[m], access.MinIterations)
	}
	err = awaitDone(ctx, c, func(ctx context.Context, c *cluster) error {
		if err := l.password.store(ctx, c, l.user, credentials); err != nil {
			return err
		}
		return c.deleteCredentials(ctx, l.user, dropped)
	})
	if _, answered := errors.AsType[*refusal](err); err != nil && !answered {
		return fmt.Errorf("%w; the password may be set in part, so set it again with \"millrace user password\"", err)
	}
	if err != nil {
		return err
	}
	return l.report(cmd)
}

func (l *loginChange) lookUp(ctx context.Context, c *cluster) (login, error) {
	logins, err := c.logins(ctx, l.user)
	switch old := logins[l.user]; {
	case err != nil:
		return nil, err
	case l.creates && old != nil:
		return nil, fmt.Errorf("user %q exists; to replace its password: %s", l.user, display.Command("millrace", "user", "password", l.user))
	case !l.creates && old == nil:
		return nil, noSuchUser(l.user)
	default:
		return old, nil
	}
}

func (l *loginChange) report(cmd *cobra.Command) error {
	o := userOutcome{l.user, "altered", mechanismNames(l.mechanisms), l.password.shown()}
	if l.creates {
		o.Status = "created"
	}
	if o.Password != "" {
		defer notef(cmd, shownOnce)
	}
	if !slices.Contains(l.mechanisms, access.SHA512) {
		notef(cmd, "this user logs in with --mechanism %s", strings.ToLower(o.Mechanisms[0]))
	}
	return l.print(cmd, o, o.rows())
}
