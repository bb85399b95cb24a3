package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/mirror"
	"millrace/tools/mirror/handover"
)

func mirrorSubcommands(m *mirrorFlags) []*cobra.Command {
	return []*cobra.Command{mirrorStatusCommand(m), mirrorCheckCommand(m), mirrorPromoteCommand(m), mirrorFailbackCommand(m)}
}

// handoverFlags are those that mirror's subcommands have in common.
type handoverFlags struct {
	*mirrorFlags
	topics, prefix string
	patience       timeout
}

// declareTopics makes --topics required if it has no default.
func (h *handoverFlags) declareTopics(cmd *cobra.Command, topics string, patience time.Duration) {
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVar(&h.topics, "topics", topics, "the topics whose whole name at the source matches `REGEX`")
	if topics == "" {
		_ = cmd.MarkFlagRequired("topics") // It exists.
	}
	h.patience = timeout{patience}
	cmd.Flags().Var(&h.patience, "timeout", "`TIME` to wait for a broker that does not answer")
}

func (h *handoverFlags) declarePrefix(cmd *cobra.Command) {
	cmd.Flags().StringVar(&h.prefix, "prefix", "", "the `SITE` that the mirror puts before the topics' names")
}

// withSites runs work until a side turns it away.
func (h *handoverFlags) withSites(cmd *cobra.Command, withSource bool, work func(context.Context, handover.Sites) error) (err error) {
	sites := handover.Sites{Prefix: mirror.Prefix(h.prefix)}
	if sites.Topics, err = mirror.Pattern(h.topics); err != nil {
		return usageError(cmd, fmt.Errorf("--topics: %w", err))
	}
	if err := sites.Prefix.Check(); err != nil {
		return usageError(cmd, fmt.Errorf("--prefix: %w", err))
	}
	ctx, reject := context.WithCancelCause(cmd.Context())
	defer reject(nil)
	if withSource {
		source, err := h.source.open(ctx, reject)
		if err != nil {
			return err
		}
		defer source.Close()
		sites.Source = &handover.Site{Side: source, Patience: h.patience.Duration}
	}
	target, err := h.target.open(ctx, reject)
	if err != nil {
		return err
	}
	defer target.Close()
	sites.Target = &handover.Site{Side: target, Patience: h.patience.Duration}
	return work(ctx, sites)
}

// printThen prints a result, and fails with the verdict even if nobody reads it.
func (h *handoverFlags) printThen(cmd *cobra.Command, document any, rows table, verdict error) error {
	if err := h.print(cmd, document, rows); verdict == nil || !errors.Is(err, errOutputClosed) {
		return errors.Join(verdict, err)
	}
	return verdict
}

func instant(t *time.Time) string {
	if t == nil {
		return "-"
	}
	return t.Format("2006-01-02T15:04:05.000Z07:00")
}
