package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/mirror/handover"
)

type mirrorCheck struct {
	handoverFlags
	wait timeout
}

func mirrorCheckCommand(m *mirrorFlags) *cobra.Command {
	c := &mirrorCheck{handoverFlags{mirrorFlags: m}, timeout{defaultTimeout}}
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Compare both sides' records, and fail unless the target has all that the source has now",
		Example: "  millrace mirror check --source east:9092 --target west:9092 --topics 'orders.*'",
	}
	c.declareTopics(cmd, ".*", defaultTimeout)
	c.declarePrefix(cmd)
	cmd.Flags().Var(&c.wait, "wait", "`TIME` to wait for the target to catch up")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withSites(cmd, true, func(ctx context.Context, sites handover.Sites) error { return c.compare(ctx, cmd, sites) })
	}
	return cmd
}

func (c *mirrorCheck) compare(ctx context.Context, cmd *cobra.Command, sites handover.Sites) error {
	progress := newProgress()
	check := &handover.Check{Sites: sites, Uncopied: cmd.Flags().Changed("topics"), Wait: c.wait.Duration, Progress: func(done, total int64) {
		progress.update(time.Now(), func() string {
			return fmt.Sprintf("compared %d%% of %s", 100*done/max(1, total), counted(total, "offset"))
		})
	}}
	all, err := check.Run(ctx)
	if progress.end(); err != nil {
		return err
	}
	rows := table{{"TOPIC", "PARTITION", "SOURCE END", "EQUAL RECORDS", "RESULT"}}
	for _, p := range all {
		rows = append(rows, []string{p.Topic, decimal(p.Partition), decimal(int64(p.SourceEnd)), decimal(p.Records), checkResult(p)})
	}
	return c.printThen(cmd, all, rows, checkVerdict(all))
}

func checkResult(p *handover.Checked) string {
	switch p.Result {
	case handover.Different:
		return fmt.Sprintf("different: %v", p.Difference)
	case handover.Behind:
		return fmt.Sprintf("behind: equal up to offset %d, where the target ends", p.TargetEnd)
	default:
		return p.Result
	}
}

// checkVerdict names the first difference, or else the first partition that is behind.
func checkVerdict(all []*handover.Checked) error {
	for _, result := range []string{handover.Different, handover.Behind} {
		if i := slices.IndexFunc(all, func(p *handover.Checked) bool { return p.Result == result }); i >= 0 {
			return fmt.Errorf("%v is %s", partitionKey{all[i].Topic, all[i].Partition}, checkResult(all[i]))
		}
	}
	return nil
}
