package serve

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"millrace/broker"
	"millrace/coordinator/controller"
	"millrace/netio/portable"
)

// DeclareStopped gives cmd the flags that name a stopped node's files.
func DeclareStopped(cmd *cobra.Command) {
	cmd.Flags().StringArray("data-dir", nil, "`DIR` of the stopped node; repeat it for each that it has")
	cmd.Flags().String("config", "", "the node's YAML `FILE`, instead of --data-dir")
}

// Recover calls broker.Recover on the node that cmd's flags name. They are read as
// serve reads them, with the variables and the file.
func Recover(cmd *cobra.Command, apply bool) (controller.Recovery, error) {
	cfg, err := stoppedNode(cmd)
	if err != nil {
		return controller.Recovery{}, err
	}
	sys := portable.New()
	recovery, err := broker.Recover(sys, cfg, apply)
	return recovery, cmp.Or(err, sys.Close())
}

func stoppedNode(cmd *cobra.Command) (broker.Config, error) {
	vs, err := gather(cmd.Flags(), os.Getenv)
	if err != nil {
		return broker.Config{}, err
	}
	if vs["data-dir"][0].isDefault() {
		return broker.Config{}, errors.New("name the stopped node's directories with --data-dir DIR")
	}
	local, err := readLocal(cmd, vs)
	return local.Node, err
}
