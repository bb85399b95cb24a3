// Command suite is "make bench", "make bench-groups", "make bench-cluster",
// "make bench-transactions", "make bench-tenants", "make bench-mirror", "make bench-streams" and
// "make bench-quick". docs/bench.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"

	"millrace/bench/machine"
	"millrace/bench/report"
	"millrace/bench/results"
	"millrace/bench/suite"
)

// gcPercent is that of "millrace bench".
const gcPercent = 400

func main() {
	c, err := parse(os.Args[1:])
	if err == nil {
		err = c.run()
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "suite:", err)
		os.Exit(1)
	}
}

func (c *command) run() error {
	if c.from != "" {
		run, err := results.Read(c.from)
		if err != nil {
			return err
		}
		return c.show(run, c.saved)
	}
	c.NoMounts = machine.IsolateMounts()
	debug.SetGCPercent(gcPercent)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A closed pager must not prevent the clean-up.

	next, base, err := suite.Run(ctx, c.Options)
	if next != nil && len(next.Samples) > 0 {
		fmt.Fprintln(os.Stderr, "The samples are in", c.Out)
	}
	if err != nil {
		return err
	}
	failed := len(next.Failed())
	if base == nil {
		base = c.saved
	} else {
		failed += len(base.Failed())
	}
	if err := c.show(next, base); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of the samples failed", failed)
}

func (c *command) show(run, base *results.Run) error {
	if c.report != "" {
		if err := report.Write(run, c.report, c.plots); err != nil {
			return err
		}
		if err := run.Save(filepath.Join(c.plots, run.Part.File())); err != nil {
			return err
		}
	}
	if base != nil {
		return report.Compare(os.Stdout, base, run)
	}
	return report.Summary(os.Stdout, run)
}
