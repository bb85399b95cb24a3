package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"millrace/coordinator/settings"
	"millrace/tools/cli/dial"
	"millrace/tools/cli/display"
)

const defaultTimeout = 30 * time.Second

// shared holds the flags that the client commands have in common.
type shared struct {
	json    choice[bool]
	timeout timeout
	dial    dial.Flags
	// target is resolved for the first connection, so that a password is asked for once.
	target *dial.Target
}

// declare comes after the command has its members and their flags.
func (s *shared) declare(cmd *cobra.Command) {
	s.dial.Declare(cmd.PersistentFlags())
	s.declareOutput(cmd)
	s.offerNames(cmd)
}

func (s *shared) declareOutput(cmd *cobra.Command) {
	s.json = choice[bool]{"table", map[string]bool{"table": false, "json": true}}
	cmd.PersistentFlags().VarP(&s.json, "output", "o", "`FORMAT` of the output: table or json")
}

// declareWithTimeout is declare for the commands that give up on a silent broker.
func (s *shared) declareWithTimeout(cmd *cobra.Command) {
	s.declare(cmd)
	s.timeout = timeout{defaultTimeout}
	cmd.PersistentFlags().Var(&s.timeout, "timeout", "`TIME` to wait for a broker that does not answer")
	for _, member := range cmd.Commands() {
		if member.Flags().Lookup("data-dir") != nil {
			disinherit(member, cmd.PersistentFlags())
		}
	}
}

// disinherit hides the flags that reach a broker from a command that works on a stopped node's files.
func disinherit(cmd *cobra.Command, inherited *pflag.FlagSet) {
	refuse := func(string) error {
		return errors.New("this command asks no broker; name a stopped node's files with --data-dir or --config")
	}
	inherited.VisitAll(func(f *pflag.Flag) {
		if f.Name != "output" {
			cmd.Flags().FuncP(f.Name, f.Shorthand, "", refuse)
			own := cmd.Flags().Lookup(f.Name)
			own.Hidden, own.NoOptDefVal = true, f.NoOptDefVal
		}
	})
}

// resolve sets the target.
func (s *shared) resolve(ctx context.Context) (err error) {
	if s.target != nil {
		return nil
	}
	if s.target, err = s.dial.Resolve(ctx); err != nil || s.dial.Unattended {
		return err
	}
	for _, warning := range s.target.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", display.Escape(warning))
	}
	return nil
}

func (s *shared) wantsJSON() bool { return s.json.value() }

// aliases are the names that Kafka's tools have for our flags.
var aliases = map[string]string{
	"bootstrap-server": "brokers", "broker-list": "brokers",
	"consumer.config": "command-config", "producer.config": "command-config",
}

func resolveAlias(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(cmp.Or(aliases[name], name))
}

// A choice is a flag that names one of a few values.
type choice[T any] struct {
	name   string
	values map[string]T
}

func (c *choice[T]) value() T       { return c.values[c.name] }
func (c *choice[T]) String() string { return c.name }
func (c *choice[T]) Type() string   { return "choice" }

func (c *choice[T]) names() []string { return slices.Sorted(maps.Keys(c.values)) }

func (c *choice[T]) Set(name string) error {
	name = strings.ToLower(name)
	if _, ok := c.values[name]; !ok {
		return fmt.Errorf("choose one of %s", strings.Join(c.names(), ", "))
	}
	c.name = name
	return nil
}

// A timeout is a flag that holds a time as people write it.
type timeout struct{ time.Duration }

func (t *timeout) Type() string { return "time" }

func (t *timeout) Set(text string) (err error) {
	if t.Duration, err = settings.ParseDuration(text); err != nil {
		return err
	}
	if t.Duration < time.Second || t.Duration > 24*time.Hour {
		return errors.New("give a time from 1s to 24h, with its unit")
	}
	return nil
}

// atLeast refuses a number below least in a flag that was given.
func atLeast(cmd *cobra.Command, flag string, value, least int64) error {
	if cmd.Flags().Changed(flag) && value < least {
		return fmt.Errorf("--%s must be at least %d, not %d", flag, least, value)
	}
	return nil
}

// unescapeSeparator lets people type a tab as \t, which shells make hard.
func unescapeSeparator(text string) []byte {
	return []byte(strings.ReplaceAll(text, `\t`, "\t"))
}
