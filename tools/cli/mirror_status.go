package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/mirror/handover"
)

// statusPatience is short, since the status is most wanted when the source is down.
const statusPatience = 5 * time.Second

type mirrorStatus struct {
	handoverFlags
	partitions bool
}

func mirrorStatusCommand(m *mirrorFlags) *cobra.Command {
	s := &mirrorStatus{handoverFlags: handoverFlags{mirrorFlags: m}}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each mirrored topic's state and lag, and fail if one is stopped",
		Example: "  millrace mirror status --source east:9092 --target west:9092\n" +
			"  millrace mirror status --target west:9092 --topics orders --show-partitions",
	}
	s.declareTopics(cmd, ".*", statusPatience)
	s.declarePrefix(cmd)
	cmd.Flags().BoolVar(&s.partitions, "show-partitions", false, "show each partition too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		given := cmd.Flags().Changed
		withSource := given("source") || given("source-config") || os.Getenv("MILLRACE_SOURCE") != "" || os.Getenv("MILLRACE_SOURCE_CONFIG") != ""
		return s.withSites(cmd, withSource, func(ctx context.Context, sites handover.Sites) error { return s.show(ctx, cmd, sites) })
	}
	return cmd
}

func (s *mirrorStatus) show(ctx context.Context, cmd *cobra.Command, sites handover.Sites) error {
	status, err := sites.Status(ctx, cmd.Flags().Changed("topics"))
	if err != nil {
		return err
	}
	if status.SourceError != "" {
		notef(cmd, "the lag is unknown: %s", status.SourceError)
	}
	if len(status.Topics) == 0 {
		notef(cmd, "%v", handover.ErrNoCopies)
	}
	stopped := 0
	for _, t := range status.Topics {
		if t.State == handover.Stopped {
			stopped++
		}
	}
	if stopped > 0 {
		err = fmt.Errorf("the mirror has stopped copying %s", counted(stopped, "topic"))
	}
	return s.printThen(cmd, status, s.rows(status), err)
}

func (s *mirrorStatus) rows(status handover.Status) table {
	rows := table{{"TOPIC", "STATE", "LAG", "SECONDS", "FAULT"}}
	details := table{{}, {"TOPIC", "PARTITION", "SOURCE END", "TARGET END", "LAG", "SECONDS"}}
	for _, t := range status.Topics {
		fault := t.Fault
		if t.Cause != "" {
			fault = t.Cause + ": " + fault
		} else if fault == "" {
			fault = "-"
		}
		rows = append(rows, []string{t.Topic, t.State, optional(t.Records), lagSeconds(t.Lag), fault})
		for _, p := range t.Partitions {
			details = append(details, []string{
				t.Topic, decimal(p.Partition), optional((*int64)(p.SourceEnd)), decimal(int64(p.TargetEnd)), optional(p.Records), lagSeconds(p.Lag),
			})
		}
	}
	if s.partitions {
		return append(rows, details...)
	}
	return rows
}

func lagSeconds(lag handover.Lag) string {
	if lag.Seconds == nil {
		return "-"
	}
	return strconv.FormatFloat(*lag.Seconds, 'f', 1, 64)
}
