package cli

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completionWait is how long Tab may wait for the brokers.
const completionWait = 2 * time.Second

func completionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script that completes commands, flags, and the names of topics, groups, users and tenants",
		Example: "  millrace completion bash > ~/.local/share/bash-completion/completions/millrace\n" +
			"  millrace completion zsh > \"${fpath[1]}/_millrace\"\n" +
			"  millrace completion fish > ~/.config/fish/completions/millrace.fish",
		ValidArgs: []string{"bash", "zsh", "fish"},
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch root, out := cmd.Root(), cmd.OutOrStdout(); strings.Join(args, " ") {
		case "bash":
			return outputError(root.GenBashCompletionV2(out, true))
		case "zsh":
			return outputError(root.GenZshCompletion(out))
		case "fish":
			return outputError(root.GenFishCompletion(out, true))
		}
		return usageError(cmd, errors.New("name one shell: bash, zsh or fish"))
	}
	return cmd
}

// family returns a command and all that are below it.
func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, member := range cmd.Commands() {
		all = append(all, family(member)...)
	}
	return all
}

// flagWords holds the values of flags that are not a choice, by the end of their command's path and their name.
var flagWords = map[string][]string{
	"--output":           {"json", "table"},
	"--mechanism":        {"scram-sha-512", "scram-sha-256", "plain"},
	"--new-mechanism":    {"scram-sha-512", "scram-sha-256"},
	"--throttle":         {"none", "default"},
	"--from":             {"start", "end"},
	"--to":               {"start", "end"},
	"--show":             slices.Sorted(maps.Keys(recordColumns)),
	"--permission":       {"allow", "deny"},
	"--operation":        {"read", "write", "create", "delete", "alter", "describe", "describe-configs", "alter-configs", "cluster-action", "idempotent-write", "two-phase-commit", "all"},
	"--io":               {"auto", "uring", "portable"},
	"--log-level":        {"debug", "info", "warn", "error"},
	"--tls-client-auth":  {"required", "requested", "none"},
	"--http-client-auth": {"required", "requested", "none"},

	"group list --state":    groupStates,
	"group list --protocol": groupProtocols,
	"txn list --state":      txnStates,
	"salvage --metadata":    {"rebuild", "rejoin"},
	"bench --driver":        {"franz", "lean"},
	"bench --acks":          {"all", "1", "0"},
	"bench --compression":   {"none", "gzip", "snappy", "lz4", "zstd"},
	"bench --payload":       {"random", "json"},
	"bench --read":          {"live", "after"},
	"bench --check":         {"content", "crc", "offsets"},
}

var pathPlaceholder = regexp.MustCompile(`FILE|DIR|PATH`)

// offerWords completes all that needs no broker. Files are offered only where help asks for one.
func offerWords(root *cobra.Command) {
	for _, cmd := range family(root) {
		if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !pathPlaceholder.MatchString(strings.Split(cmd.Use, " --")[0]) {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		offer := func(f *pflag.Flag) {
			if placeholder, _ := pflag.UnquoteUsage(f); !pathPlaceholder.MatchString(placeholder) {
				// A flag that offerNames has seen keeps its names.
				_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(wordsOf(cmd, f), cobra.ShellCompDirectiveNoFileComp))
			}
		}
		cmd.Flags().VisitAll(offer)
		cmd.PersistentFlags().VisitAll(offer)
	}
}

func wordsOf(cmd *cobra.Command, f *pflag.Flag) []string {
	if c, ok := f.Value.(interface{ names() []string }); ok {
		return c.names()
	}
	for ending, words := range flagWords {
		if strings.HasSuffix(cmd.CommandPath()+" --"+f.Name, " "+ending) {
			return words
		}
	}
	return nil
}

// A lister asks the brokers for the names of one kind.
type lister func(context.Context, *cluster) ([]string, error)

var listers = map[string]lister{
	"topic": func(ctx context.Context, c *cluster) ([]string, error) {
		topics, err := c.admin.ListTopics(ctx)
		return topics.Names(), err
	},
	"group": func(ctx context.Context, c *cluster) ([]string, error) {
		groups, err := c.admin.ListGroups(ctx)
		return groups.Groups(), err
	},
	"txn": func(ctx context.Context, c *cluster) ([]string, error) {
		transactions, err := c.admin.ListTransactions(ctx, nil, nil)
		return transactions.TransactionalIDs(), err
	},
	"user": func(ctx context.Context, c *cluster) ([]string, error) {
		logins, err := c.logins(ctx)
		return slices.Sorted(maps.Keys(logins)), err
	},
	"tenant": func(ctx context.Context, c *cluster) (names []string, _ error) {
		tenants, err := c.tenants(ctx)
		for _, t := range tenants {
			names = append(names, t.Name)
		}
		return names, err
	},
}

// namingFlags holds the kind of name that each takes.
var namingFlags = map[string]string{
	"topic": "topic", "group": "group", "transactional-id": "txn", "for-user": "user", "add": "user", "remove": "user",
}

// offerNames completes the names that the brokers know, for top and the commands below it.
func (s *shared) offerNames(top *cobra.Command) {
	for _, cmd := range family(top) {
		if list := argumentLister(cmd); list != nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) > 0 && !strings.Contains(cmd.Use, "...") {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return s.complete(cmd.Context(), list, "", typed, args), cobra.ShellCompDirectiveNoFileComp
			}
		}
		for flag, kind := range namingFlags {
			// It fails for a flag that the command lacks.
			_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				earlier := typed[:strings.LastIndex(typed, ",")+1]
				return s.complete(cmd.Context(), listers[kind], earlier, typed, strings.Split(earlier, ",")), cobra.ShellCompDirectiveNoFileComp
			})
		}
	}
}

// argumentLister goes by the first placeholder of a command's Use line. NAME and ID stand for its parent's subject.
func argumentLister(cmd *cobra.Command) lister {
	words := strings.Fields(cmd.Use)
	if len(words) < 2 || cmd.Name() == "create" {
		return nil
	}
	kind := strings.ToLower(strings.Trim(words[1], "[(.)]"))
	if (kind == "name" || kind == "id") && cmd.HasParent() {
		kind = cmd.Parent().Name()
	}
	return listers[kind]
}

// plainName matches the names that mean nothing to any shell. Anyone who may
// join a group chooses its name, and the scripts insert what they are given.
var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_@%+=:./-]*$`)

// complete is silent about failures, since the shell would show them in the middle of a line.
func (s *shared) complete(ctx context.Context, list lister, earlier, typed string, taken []string) (offers []string) {
	s.dial.Unattended, s.timeout = true, timeout{completionWait}
	listed := make(chan []string, 1)
	go func() {
		names, _ := ask(ctx, s, list)
		listed <- names
	}()
	select {
	case <-time.After(completionWait): // Explaining a failure can take longer.
	case names := <-listed:
		for _, name := range names {
			if strings.HasPrefix(earlier+name, typed) && plainName.MatchString(name) && !slices.Contains(taken, name) {
				offers = append(offers, earlier+name)
			}
		}
	}
	return offers
}
