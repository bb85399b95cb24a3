package doctor

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
)

// A status says how much a finding matters.
type status string

const (
	ok status = "ok"
	// warn costs speed or headroom.
	warn status = "warn"
	// fail would stop a node, or endanger what it acknowledges.
	fail status = "fail"
)

// A finding is the outcome of one check. Unless it is ok, it has a fix.
type finding struct {
	Status status `json:"status"`
	Check  string `json:"check"`
	Dir    string `json:"dir,omitempty"`
	Found  string `json:"found"`
	Fix    string `json:"fix,omitempty"`
}

type report struct {
	Fit      bool      `json:"fit"`
	Findings []finding `json:"findings"`
}

// Command returns "millrace doctor".
func Command() *cobra.Command {
	var format display.Format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the kernel, the limits and the disks, and say how to fix what is amiss",
		Long: "Check the kernel, the limits and the disks, and say how to fix what is amiss.\n\n" +
			"Run it as the node's user, and in its container or unit, since limits differ. It fails only for what\n" +
			"would stop or endanger a node. In each directory it writes one small temporary file.",
		Example: "  millrace doctor --data-dir /disk1/millrace --data-dir /disk2/millrace\n" +
			"  sudo -u millrace millrace doctor --config /etc/millrace/millrace.yaml --output json",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd, &format) },
	}
	serve.DeclareLocal(cmd)
	format.Declare(cmd.Flags())
	return cmd
}

func run(cmd *cobra.Command, format *display.Format) error {
	local, err := serve.ReadLocal(cmd)
	if err != nil {
		return err
	}
	r := report{Findings: judgeHost(probeHost(local))}
	var disks []disk
	for _, dir := range local.Node.DataDirs {
		d := probeDisk(cmd.Context(), dir)
		d.needed = neededSpace(local.Node)
		r.Findings, disks = append(r.Findings, judgeDisk(d, disks)...), append(disks, d)
	}
	if err := cmd.Context().Err(); err != nil {
		return errors.New("interrupted")
	}
	r.Fit = !slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Status == fail })
	if err := format.Print(cmd.OutOrStdout(), r, r.rows()); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	if !r.Fit {
		return errors.New(`what is marked "fail" would stop or endanger a node`)
	}
	return nil
}

func (r report) rows() display.Table {
	rows, dir := display.Table{{"STATUS", "CHECK", "FOUND"}}, ""
	for _, f := range r.Findings {
		if f.Dir != dir {
			dir, rows = f.Dir, append(rows, nil, []string{f.Dir})
		}
		if rows = append(rows, []string{string(f.Status), f.Check, f.Found}); f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	return rows
}
