package inspect

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
)

// Command returns "millrace inspect".
func Command() *cobra.Command {
	var format display.Format
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Read, verify and salvage a node's files, offline",
		Long: "Read, verify and salvage a node's files, offline. Nothing here changes them.\n\n" +
			"By itself it lists the directories and their partitions, as a start would find them.",
		Example: "  millrace inspect --data-dir /var/lib/millrace\n" +
			"  millrace inspect verify --config /etc/millrace/millrace.yaml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runOverview(cmd, &format) },
	}
	serve.DeclareLocal(cmd)
	format.Declare(cmd.PersistentFlags())
	cmd.AddCommand(dumpCommand(&format), verifyCommand(&format), salvageCommand(&format))
	return cmd
}

// A selection is the flags that pick partitions.
type selection struct {
	topic     string
	partition int32
}

func (s *selection) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.topic, "topic", "", "only this `TOPIC`")
	cmd.Flags().Int32VarP(&s.partition, "partition", "p", -1, "only partition `N`")
}

func (s *selection) narrows() bool { return s.topic != "" || s.partition >= 0 }

func (s *selection) picks(topic string, partition int32) bool {
	return (s.topic == "" || s.topic == topic) && (s.partition < 0 || s.partition == partition)
}

var errNoMatch = errors.New(`no partition there matches --topic and --partition; "millrace inspect" lists them`)

func partitionName(l engine.LogSummary) string { return fmt.Sprintf("%s-%d", l.Topic, l.ID.Partition) }

// notef writes a line to stderr.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), display.Escape(fmt.Sprintf(format, args...)))
}

// unlessClosed counts it as no failure that a reader has all that it wants.
func unlessClosed(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
