package inspect

import (
	"cmp"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/tools/cli/display"
)

// A dump is one run of "millrace inspect dump".
type dump struct {
	*stream
	picked      selection
	records     bool
	from, until int64
}

func dumpCommand(format *display.Format) *cobra.Command {
	var d dump
	cmd := &cobra.Command{
		Use:   "dump [FILE]",
		Short: "Print a partition's batches, or the contents of one file",
		Long: "Print a partition's batches, or the contents of one file.\n\n" +
			"A partition is shown as a start would recover it, with what is only in the journal. FILE is a segment,\n" +
			"an index, an aborts file, a journal, a checkpoint, an identity or metadata.log, and is shown as it is.",
		Example: "  millrace inspect dump --data-dir /var/lib/millrace --topic orders --partition 3 --show-records --from-offset 52100\n" +
			"  millrace inspect dump /var/lib/millrace/metadata/metadata.log --output json",
		Args: cobra.MaximumNArgs(1),
	}
	d.picked.declare(cmd)
	cmd.Flags().BoolVar(&d.records, "show-records", false, "also print each batch's records, aborted ones included")
	cmd.Flags().Int64Var(&d.from, "from-offset", 0, "begin at this `OFFSET`")
	cmd.Flags().Int64Var(&d.until, "until-offset", -1, "stop before this `OFFSET`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if d.stream = newStream(cmd, format); d.until < 0 {
			d.until = math.MaxInt64
		}
		err := d.run(cmd, args)
		if errors.Is(err, errEnough) {
			err = nil
		}
		if err := unlessClosed(cmp.Or(err, d.out.Flush())); err != nil || !d.damaged {
			return err
		}
		return errDamage
	}
	return cmd
}

var errEnough = errors.New("the last offset has been printed")

func (d *dump) run(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 1 && !d.picked.narrows():
		return d.file(cmd, args[0])
	case len(args) == 0 && d.picked.topic != "" && d.picked.partition >= 0:
		return d.partition(cmd)
	}
	return errors.New(`name either a file, or a partition with --topic and --partition; see "millrace inspect dump --help"`)
}

func (d *dump) partition(cmd *cobra.Command) error {
	dirs, err := openDirectories(cmd)
	if err != nil {
		return err
	}
	var batches *batchDump
	for _, dir := range dirs {
		err := dir.Logs(d.picked.picks, func(l *engine.InspectedLog) error {
			if batches == nil {
				batches = d.batches(l.Topic, l.ID.Partition)
			}
			if batches.from = max(engine.Offset(d.from), l.Start); problem(l) != "" {
				if err := d.finding(engine.Finding{Severity: engine.Damage, Path: l.Dir, Cause: problem(l)}); err != nil {
					return err
				}
			}
			return l.Sweep(engine.Offset(d.from), batches.visitor())
		})
		if err != nil {
			return err
		}
	}
	if batches == nil {
		return errNoMatch
	}
	return nil
}
