package serve

import (
	"cmp"
	"log/slog"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"millrace/broker"
	"millrace/netio"
	"millrace/netio/portable"
	"millrace/tools/cli/machine"
)

// A Local is the node that serve would run here, as far as storage and limits go.
type Local struct {
	Node    broker.Config
	IO      string
	Machine machine.Resources
}

// DeclareLocal gives cmd and its subcommands the flags that name a node on this machine.
func DeclareLocal(cmd *cobra.Command) {
	cmd.PersistentFlags().StringArray("data-dir", []string{"./data"}, "`DIR` of the node; repeat it for each that it has")
	cmd.PersistentFlags().String("config", "", "the node's YAML `FILE`, instead of --data-dir")
}

// ReadLocal reads those flags as serve does, with the variables and the file.
func ReadLocal(cmd *cobra.Command) (Local, error) {
	vs, err := gather(cmd.Flags(), os.Getenv)
	if err != nil {
		return Local{}, err
	}
	return readLocal(cmd, vs)
}

func readLocal(cmd *cobra.Command, vs values) (Local, error) {
	have, err := machine.Measure()
	if err != nil {
		return Local{}, err
	}
	var p plan
	var errs [5]error
	p.node.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	p.node.DataDirs, errs[0] = parseDataDirs(vs["data-dir"])
	p.node.Settings, errs[1] = parseSettings(vs["set"])
	p.node.MaxFiles, errs[2] = machine.RaiseFileLimit()
	p.io, errs[3] = parseWord(vs["io"][0], "auto", "uring", "portable")
	errs[4] = p.size(vs, have)
	if _, ok := vs.one("peer-listen"); ok { // Peers take descriptors, wherever they are listened for.
		p.node.Peers.Listen = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	}
	return Local{p.node, p.io, have}, cmp.Or(errs[:]...)
}

// TryRing sets up a ring and closes it. Its error says why there is none, and how to enable it.
func TryRing() error {
	ring, err := openRing()
	if err != nil {
		return err
	}
	return ring.Close()
}

// Disk is this machine's filesystem, as a node writes to it.
func Disk() netio.FS { return portable.New().FS() }
