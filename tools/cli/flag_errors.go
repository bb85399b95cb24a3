package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"millrace/coordinator/settings"
)

// mistakenFor holds what may be meant by a flag that belongs to another command, the likeliest first.
var mistakenFor = map[string][]string{
	"brokers":    {"source", "data-dir"},
	"config":     {"topic-config", "command-config", "source-config"},
	"count":      {"records"},
	"mechanisms": {"new-mechanism", "mechanism"},
	"node":       {"node-id"},
	"node-id":    {"node"},
	"partitions": {"show-partitions"},
	"rate":       {"throttle"},
	"records":    {"show-records", "count"},
	"replicas":   {"show-replicas", "replication-factor"},
	"set":        {"topic-config", "config"},
	"source":     {"source-dir"},
	"throttle":   {"rate"},
}

func explainFlagError(cmd *cobra.Command, err error) error {
	switch unknown, ok := errors.AsType[*pflag.NotExistError](err); {
	case !ok:
		err = explainNumber(err)
	case unknown.GetSpecifiedShortnames() != "": // The rest of the word may be a password.
		err = fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
	case unknown.GetSpecifiedName() == "password" && offers(cmd, "password-file"):
		err = errors.New("there is no --password, which would show in the list of processes; set MILLRACE_PASSWORD, or add --password-file")
	case cmd.HasSubCommands() && cmd.Flags().NArg() > 0:
		return unknownCommand(cmd, cmd.Flags().Arg(0)) // That is why the flag is unknown.
	default:
		if nearest := nearestFlag(cmd, unknown.GetSpecifiedName()); nearest != "" {
			err = fmt.Errorf("%w (the nearest is --%s)", err, nearest)
		}
	}
	return usageError(cmd, err)
}

func offers(cmd *cobra.Command, flag string) bool {
	f := cmd.Flag(flag)
	return f != nil && !f.Hidden
}

func nearestFlag(cmd *cobra.Command, name string) string {
	for _, meant := range mistakenFor[string(resolveAlias(nil, name))] {
		if offers(cmd, meant) {
			return meant
		}
	}
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			known = append(known, f.Name)
		}
	})
	return settings.Nearest(name, known)
}

// explainNumber says what a flag is for, in place of strconv's complaint about its value.
func explainNumber(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok || !errors.Is(err, strconv.ErrSyntax) || invalid.GetFlag().Value.Type() == "bool" {
		return err
	}
	_, usage := pflag.UnquoteUsage(invalid.GetFlag())
	return fmt.Errorf("--%s (%s) takes a plain number, not %q", invalid.GetFlag().Name, usage, invalid.GetValue())
}
