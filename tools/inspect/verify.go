package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/tools/cli/display"
)

var errDamage = errors.New(`found damage; "millrace inspect salvage" saves what is left into a new directory`)

// A verdict is the result of reading everything.
type verdict struct {
	Damaged    bool      `json:"damaged"`
	InUse      bool      `json:"in_use"`
	Partitions int       `json:"partitions"`
	Batches    int64     `json:"batches"`
	Bytes      int64     `json:"bytes"`
	Findings   []finding `json:"findings"`
}

func verifyCommand(format *display.Format) *cobra.Command {
	var picked selection
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every batch, index, journal and checkpoint, and the metadata",
		Long: "Check every batch, index, journal and checkpoint, and the metadata.\n\n" +
			"Damage makes it fail. A write that a crash left unfinished does not: nobody was told of it.",
		Example: "  millrace inspect verify --data-dir /var/lib/millrace\n" +
			"  millrace inspect verify --data-dir /var/lib/millrace --topic orders --partition 3 --output json",
		Args: cobra.NoArgs,
	}
	picked.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v, err := verify(cmd, &picked)
		if err != nil {
			return err
		}
		if err := unlessClosed(format.Print(cmd.OutOrStdout(), v, v.rows())); err != nil || !v.Damaged {
			return err
		}
		return errDamage
	}
	return cmd
}

func verify(cmd *cobra.Command, picked *selection) (*verdict, error) {
	dirs, err := openDirectories(cmd)
	if err != nil {
		return nil, err
	}
	v, progress := &verdict{Findings: []finding{}}, newProgress(cmd)
	for _, d := range dirs {
		if err := d.Logs(picked.picks, func(l *engine.InspectedLog) error { return v.check(l, progress) }); err != nil {
			return nil, err
		}
		v.InUse, v.Findings = v.InUse || d.inUse, append(v.Findings, d.findings()...)
	}
	if v.Damaged = slices.ContainsFunc(v.Findings, finding.isDamage); v.Partitions == 0 && picked.narrows() && !v.Damaged {
		return nil, errNoMatch
	}
	return v, nil
}

func (v *verdict) check(l *engine.InspectedLog, progress *progress) error {
	v.Partitions++
	progress.doing = "verifying " + partitionName(l.LogSummary)
	found := l.CheckAborts()
	err := l.Sweep(0, engine.Visitor{
		Batch: func(b engine.Swept) error {
			v.Batches, v.Bytes = v.Batches+1, v.Bytes+int64(len(b.Batch))
			return progress.add(len(b.Batch))
		},
		Finding: func(f engine.Finding) error {
			found = append(found, f)
			return nil
		},
	})
	explained := slices.ContainsFunc(found, func(f engine.Finding) bool { return f.Severity == engine.Damage })
	if l.EndInDoubt || l.Offline != nil && !explained {
		found = append(found, engine.Finding{Severity: engine.Damage, Path: l.Dir, Cause: cmp.Or(doubt(l), problem(l))})
	}
	for _, f := range found {
		v.Findings = append(v.Findings, newFinding(f, &l.LogSummary))
	}
	return err
}

func (v *verdict) rows() display.Table {
	var lost int64
	for _, f := range v.Findings {
		lost += f.Lost.count()
	}
	var outcome string
	if v.Damaged {
		outcome = fmt.Sprintf("DAMAGED, with %s known to be lost", counted(lost, "offset", "offsets"))
	}
	return append(findingRows(v.Findings), []string{fmt.Sprintf("%s: %s (%s) found sound, in %s",
		cmp.Or(outcome, "no damage"), counted(v.Batches, "batch", "batches"), display.Size(v.Bytes), counted(v.Partitions, "partition", "partitions"))})
}
