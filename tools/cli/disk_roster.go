package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/tools/cli/serve"
)

const onStoppedNode = "\n\nRun it on the node's machine, as the node's user, while the node is stopped."

// A dirList is a node's data directories after a change.
type dirList struct {
	Dirs []string `json:"data_dirs"` // The first holds the metadata.
}

func diskAddCommand(s *shared) *cobra.Command {
	return rosterCommand(s, &cobra.Command{
		Use:     "add DIR",
		Short:   "Format an empty directory as one more of a stopped node's",
		Example: "  millrace disk add /mnt/c/millrace --config /etc/millrace/millrace.yaml\n  millrace disk add /mnt/b/millrace --data-dir /mnt/a/millrace",
	}, "", func(_ *cobra.Command, _ string, e *engine.RosterEditor) error { return e.Add() })
}

func diskRetireCommand(s *shared) *cobra.Command {
	cmd := rosterCommand(s, &cobra.Command{
		Use:     "retire DIR",
		Short:   "Take a drained or dead directory from a stopped node for good",
		Example: "  millrace disk retire /mnt/b/millrace --data-dir /mnt/a/millrace --yes",
	}, " No file is deleted. If the directory holds the metadata log, that is copied to the next one. "+
		"If it cannot be read, a member of a cluster gets the log from the others, and a node on its own needs it from a backup.", retire)
	cmd.Flags().Bool("abandon-replicas", false, "retire it even if it still holds replicas")
	declareYes(cmd)
	return cmd
}

func diskReplaceCommand(s *shared) *cobra.Command {
	cmd := rosterCommand(s, &cobra.Command{
		Use:     "replace DIR",
		Short:   "Retire a stopped node's dead directory, and format the new disk that is in its place",
		Example: "  millrace disk replace /mnt/b/millrace --data-dir /mnt/a/millrace --yes",
	}, "", func(cmd *cobra.Command, dir string, e *engine.RosterEditor) error {
		if err := e.CheckBlank(); err != nil {
			return err
		}
		if err := retire(cmd, dir, e); err != nil {
			return err
		}
		return e.Add()
	})
	declareYes(cmd)
	return cmd
}

func rosterCommand(s *shared, cmd *cobra.Command, more string, change func(*cobra.Command, string, *engine.RosterEditor) error) *cobra.Command {
	cmd.Long, cmd.Args = cmd.Short+"."+onStoppedNode+more, cobra.ExactArgs(1)
	serve.DeclareStopped(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usageError(cmd, errors.New("the directory's name is empty"))
		}
		return serve.EditDataDirs(cmd, args[0], func(e *engine.RosterEditor) error {
			if err := change(cmd, args[0], e); err != nil {
				return err
			}
			list, rows := dirList{e.Paths()}, table{{"DIRECTORY", "HOLDS"}, {e.Paths()[0], "replicas and metadata"}}
			for _, dir := range list.Dirs[1:] {
				rows = append(rows, []string{dir, "replicas"})
			}
			notef(cmd, "start the node with --data-dir %s", strings.Join(list.Dirs, " --data-dir "))
			return s.print(cmd, list, rows)
		})
	}
	return cmd
}

func retire(cmd *cobra.Command, dir string, e *engine.RosterEditor) error {
	plan, err := e.PlanRetirement()
	if err != nil {
		return err
	}
	if abandon, _ := cmd.Flags().GetBool("abandon-replicas"); plan.Readable && plan.Logs > 0 && !abandon {
		return fmt.Errorf("%s still holds %s. Start the node and run \"millrace disk drain\", or pass --abandon-replicas", dir, counted(plan.Logs, "replica"))
	}
	if losses := lossesOf(plan, dir); len(losses) > 0 {
		if err := confirm(cmd, losses...); err != nil {
			return err
		}
	}
	return e.Retire()
}

func lossesOf(plan engine.Retirement, dir string) (losses []string) {
	if !plan.Readable || plan.Logs > 0 {
		losses = append(losses, fmt.Sprintf("what %s held will never count again: its replicas are copied anew from other nodes, and a partition that had no other loses its records", dir))
	}
	if !plan.Readable && plan.MetadataTo != "" {
		losses = append(losses, fmt.Sprintf("the node's metadata log is lost with it: a member of a cluster copies it from the others, but a node on its own cannot start until %s/metadata is restored from a backup", plan.MetadataTo))
	}
	return losses
}
