package serve

import (
	"cmp"

	"github.com/spf13/cobra"

	"millrace/broker"
	"millrace/engine"
	"millrace/netio/portable"
)

// EditDataDirs lends edit the list of data directories of the stopped node that cmd's flags
// name, for a change that concerns the one at path.
func EditDataDirs(cmd *cobra.Command, path string, edit func(*engine.RosterEditor) error) error {
	cfg, err := stoppedNode(cmd)
	if err != nil {
		return err
	}
	sys := portable.New()
	editor, err := broker.EditDataDirs(sys, cfg, path)
	if err == nil {
		err = edit(editor)
		editor.Close()
	}
	return cmp.Or(err, sys.Close())
}
