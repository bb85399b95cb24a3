package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"millrace/tools/mirror"
	"millrace/tools/mirror/handover"
)

type mirrorFailback struct {
	handoverFlags
	discard bool
	saveIn  string
}

func mirrorFailbackCommand(m *mirrorFlags) *cobra.Command {
	f := &mirrorFailback{handoverFlags: handoverFlags{mirrorFlags: m}}
	cmd := &cobra.Command{
		Use:   "failback",
		Short: "Make the old primary, as --target, follow the promoted cluster, as --source",
		Example: "  millrace mirror failback --source west:9092 --target east:9092 --topics 'orders.*'\n" +
			"  millrace mirror failback --source west:9092 --target east:9092 --topics 'orders.*' --discard --save /var/tmp",
	}
	f.declareTopics(cmd, "", defaultTimeout)
	cmd.Flags().BoolVar(&f.discard, "discard", false, "save the records that only the target has, and remove them from it")
	cmd.Flags().StringVar(&f.saveIn, "save", ".", "save them in a new directory within `DIR`")
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return f.withSites(cmd, true, func(ctx context.Context, sites handover.Sites) error { return f.run(ctx, cmd, sites) })
	}
	return cmd
}

func (f *mirrorFailback) run(ctx context.Context, cmd *cobra.Command, sites handover.Sites) error {
	failback := &handover.Failback{Sites: sites, SaveIn: f.saveIn, Saved: func(dir string) {
		notef(cmd, "saved the diverged records in %s; \"millrace produce TOPIC --input json\" reads each file", dir)
	}}
	if f.discard {
		failback.Confirm = func(all []*handover.Forked) error {
			var records int64
			for _, p := range all {
				records += p.Records
			}
			return f.confirmShown(cmd, all, forkedRows(all), "this saves "+counted(records, "record")+" that only the target has, removes them from it, and refuses its producers")
		}
	}
	all, err := failback.Run(ctx)
	switch {
	case errors.Is(err, mirror.ErrNotMillrace):
		err = errors.New("the old primary is not Millrace, so it cannot be a mirror's target, and nothing was changed; save what has diverged with \"millrace consume\"")
	case err == nil:
		notef(cmd, "the target follows the source; run \"millrace mirror\" with the same --source, --target and --topics")
	case !errors.Is(err, handover.ErrDiverged):
		return err
	}
	return f.printThen(cmd, all, forkedRows(all), err)
}

func forkedRows(all []*handover.Forked) table {
	rows := table{{"TOPIC", "PARTITION", "END", "DIVERGES AT", "REWIND TO", "RECORDS", "UNCOMMITTED", "LAST TIMESTAMP"}}
	for _, p := range all {
		fork, rewind := "-", "-"
		if p.Diverged() {
			fork, rewind = decimal(int64(p.Fork)), decimal(int64(p.RewindTo))
		}
		rows = append(rows, []string{p.Topic, decimal(p.Partition), decimal(int64(p.End)), fork, rewind, decimal(p.Records), decimal(p.Uncommitted), instant(p.LastTimestamp)})
	}
	return rows
}
