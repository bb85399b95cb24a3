package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by release builds, with -ldflags "-X millrace/tools/cli.version=...".
var version string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readVersion() versionInfo {
	var stamped string
	if build, ok := debug.ReadBuildInfo(); ok {
		stamped = build.Main.Version
	}
	return versionInfo{cmp.Or(version, stamped, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionInfo) String() string {
	return fmt.Sprintf("millrace %s %s %s", v.Version, v.Go, v.Platform)
}

func versionCommand() *cobra.Command {
	var s shared
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  millrace version --output json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := readVersion()
			return s.print(cmd, v, table{{v.String()}})
		},
	}
	s.declareOutput(cmd)
	return cmd
}
