package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/mirror"
	"millrace/tools/mirror/handover"
)

const (
	defaultQuiet = time.Second
	defaultDrain = time.Minute
)

type mirrorPromote struct {
	handoverFlags
	groups      string
	sourceGone  bool
	quiet, wait timeout
}

func mirrorPromoteCommand(m *mirrorFlags) *cobra.Command {
	p := &mirrorPromote{handoverFlags: handoverFlags{mirrorFlags: m}, quiet: timeout{defaultQuiet}, wait: timeout{defaultDrain}}
	cmd := &cobra.Command{
		Use:   "promote",
		Short: "Make the target's topics writable, after copying the last records if the source lives",
		Example: "  millrace mirror promote --source east:9092 --target west:9092 --topics 'orders.*'\n" +
			"  millrace mirror promote --source-gone --target west:9092 --topics 'orders.*' --yes",
		RunE: p.run,
	}
	p.declareTopics(cmd, "", defaultTimeout)
	p.declarePrefix(cmd)
	flags := cmd.Flags()
	flags.StringVar(&p.groups, "groups", ".*", "copy the last offsets of the groups that match `REGEX`; with --prefix, none unless it is given")
	flags.BoolVar(&p.sourceGone, "source-gone", false, "promote at once, without the source, and without whatever was not copied")
	flags.Var(&p.wait, "wait", "`TIME` after which to give up the drain, and change nothing")
	flags.Var(&p.quiet, "still", "`TIME` for which nothing must be written to the source")
	declareYes(cmd)
	return cmd
}

func (p *mirrorPromote) run(cmd *cobra.Command, _ []string) error {
	groups, err := mirror.Pattern(p.groups)
	if err != nil {
		return usageError(cmd, fmt.Errorf("--groups: %w", err))
	}
	if p.groups == "" || p.prefix != "" && !cmd.Flags().Changed("groups") {
		groups = nil // Each active site has groups of its own, often of the same names.
	}
	if p.wait.Duration <= p.quiet.Duration {
		return usageError(cmd, errors.New("--wait must be longer than --still"))
	}
	return p.withSites(cmd, !p.sourceGone, func(ctx context.Context, sites handover.Sites) error {
		progress := newProgress()
		promotion := &handover.Promotion{
			Sites: sites, Groups: groups, Quiet: p.quiet.Duration, Timeout: p.wait.Duration,
			Progress: func(text string) { progress.update(time.Now(), func() string { return text }) },
			Warn:     func(text string) { notef(cmd, "warning: %s", text) },
			Confirm: func(all []*handover.Handed) error {
				progress.end()
				return p.confirmShown(cmd, all, handedRows(all), p.losses(all)...)
			},
		}
		all, err := promotion.Run(ctx)
		if progress.end(); err != nil {
			return err
		}
		return p.report(cmd, all)
	})
}

func (p *mirrorPromote) report(cmd *cobra.Command, all []*handover.Handed) error {
	if len(all) == 0 {
		notef(cmd, "the topics are promoted already")
		return p.print(cmd, all, nil)
	}
	for _, loss := range p.losses(all) {
		notef(cmd, "%s", loss)
	}
	notef(cmd, "promoted %s; point producers and consumers at the target", counted(len(all), "partition"))
	return p.print(cmd, all, handedRows(all))
}

func (p *mirrorPromote) losses(all []*handover.Handed) (losses []string) {
	var missing, aborted, torn int64
	for _, h := range all {
		if h.Missing != nil {
			missing += *h.Missing
		}
		for _, t := range h.Aborted {
			aborted++
			torn += int64(min(1, len(t.CommittedIn)))
		}
	}
	if p.sourceGone {
		losses = append(losses, "whatever the source took after each partition's end is missing, and groups may repeat what they last read")
	}
	if missing > 0 {
		losses = append(losses, "the promotion leaves out "+counted(missing, "record")+" written to the source after the seal")
	}
	if aborted > 0 {
		losses = append(losses, "the promotion aborts "+counted(aborted, "open transaction")+", which may yet commit at the source")
	}
	if torn > 0 {
		losses = append(losses, fmt.Sprintf("%d of them may be torn: committed in one partition, and aborted in another", torn))
	}
	return losses
}

func handedRows(all []*handover.Handed) table {
	rows := table{{"TOPIC", "PARTITION", "END", "LAST TIMESTAMP", "MISSING"}}
	var aborted table
	for _, h := range all {
		missing := "unknown"
		if h.Missing != nil {
			missing = decimal(*h.Missing)
		}
		rows = append(rows, []string{h.Topic, decimal(h.Partition), decimal(int64(h.End)), instant(h.LastTimestamp), missing})
		for _, t := range h.Aborted {
			committed := "-"
			if len(t.CommittedIn) > 0 {
				committed = clipped(strings.Join(t.CommittedIn, ","))
			}
			aborted = append(aborted, []string{partitionKey{h.Topic, h.Partition}.String(), decimal(int64(t.FirstOffset)), decimal(t.ProducerID), committed})
		}
	}
	if len(aborted) > 0 {
		rows = append(append(rows, nil, []string{"ABORTED IN", "FROM", "PRODUCER", "COMMITTED IN"}), aborted...)
	}
	return rows
}
