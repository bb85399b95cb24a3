package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
	"millrace/tools/doctor"
	"millrace/tools/inspect"
)

// signalEcho is how soon a repeated signal still counts as the first: timeout(1)
// sends one to its child, and again to its process group.
const signalEcho = 100 * time.Millisecond

var errInterrupted = errors.New("interrupted")

// Main runs the command that args name, and returns the process's exit status.
func Main(args []string) int {
	// A closed pipe becomes an error from Write, so it cannot kill a broker.
	signal.Ignore(syscall.SIGPIPE)
	root := newRoot()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(interruptible())
	if err == nil || errors.Is(err, errOutputClosed) {
		return 0
	}
	fmt.Fprintln(os.Stderr, "millrace:", display.EscapeLines(err.Error()+denialHint(cmd, err)))
	return 1
}

// interruptible returns a context that the first SIGINT or SIGTERM cancels. The
// second ends the process at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		first := <-signals
		cancel(errInterrupted)
		number, _ := nextSignal(signals, first, time.Now().Add(signalEcho)).(syscall.Signal)
		os.Exit(128 + int(number))
	}()
	return ctx
}

// nextSignal passes over one echo of the first signal.
func nextSignal(signals <-chan os.Signal, first os.Signal, echoEnds time.Time) os.Signal {
	if next := <-signals; next != first || time.Now().After(echoEnds) {
		return next
	}
	return <-signals
}

func newRoot() *cobra.Command {
	root := commandGroup("millrace", "A Kafka-compatible log broker: every acknowledged record is on disk",
		serve.Command(), topicCommand(), groupCommand(), txnCommand(), clusterCommand(), diskCommand(),
		userCommand(), aclCommand(), quotaCommand(), tenantCommand(),
		produceCommand(), consumeCommand(), mirrorCommand(), benchCommand(), inspect.Command(), doctor.Command(),
		versionCommand(), completionCommand())
	root.Example = "  millrace serve\n  millrace topic create orders --partitions 3\n" +
		"  echo hello | millrace produce orders\n  millrace consume orders --from start"
	root.Version = readVersion().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlagError)
	root.SetGlobalNormalizationFunc(resolveAlias)
	offerWords(root)
	hideEmptyDefaults(root)
	return root
}

// hideEmptyDefaults keeps "(default [])" out of the help.
func hideEmptyDefaults(root *cobra.Command) {
	for _, cmd := range family(root) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.DefValue == "[]" && strings.HasPrefix(f.Value.Type(), "int") {
				f.DefValue = ""
			}
		})
	}
}

func benchCommand() *cobra.Command {
	s := shared{timeout: timeout{defaultTimeout}}
	var cmd *cobra.Command
	cmd = bench.Command(func() (bench.Target, error) { return s.benchTarget(cmd.Context()) }, s.wantsJSON)
	s.declare(cmd)
	return cmd
}

// benchTarget knocks first, so that bench is turned away in the same words as any command.
// Other failures are left to bench, which has a timeout of its own.
func (s *shared) benchTarget(ctx context.Context) (bench.Target, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return bench.Target{}, err
	}
	defer c.close()
	if seed, err := c.at(c.seeds[0]); err == nil {
		_, _ = within(ctx, c.patience(), seed, (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith)
	}
	return bench.Target{Brokers: c.seeds, TLS: c.security.TLS, SASL: c.security.SASL}, c.gate.rejection()
}

// commandGroup makes a command that only holds others, and fails on a word that
// names none of them.
func commandGroup(name, short string, members ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return unknownCommand(cmd, args[0])
	}
	group.AddCommand(members...)
	var examples []string
	for _, member := range members {
		first, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, first)
	}
	group.Example = strings.Join(examples, "\n")
	return group
}

func unknownCommand(group *cobra.Command, name string) error {
	if near := group.SuggestionsFor(name); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", name, near[0])
	}
	return usageError(group, fmt.Errorf("unknown command %q", name))
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
}

var (
	topicArguments = nameArguments("topic", checkTopicName)
	groupArguments = nameArguments("group", checkGroupName)
	txnArguments   = nameArguments("transactional id", func(id string) error { return checkFreeName("a transactional id", id) })
)

// nameArguments accepts the names that a command's Use line asks for.
func nameArguments(noun string, check func(string) error) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError(cmd, fmt.Errorf("name a %s", noun))
		}
		if len(args) > 1 && !strings.Contains(cmd.Use, "...") {
			return usageError(cmd, fmt.Errorf("name one %s, not %q", noun, args))
		}
		for _, name := range args {
			if err := check(name); err != nil {
				return err
			}
		}
		return nil
	}
}
