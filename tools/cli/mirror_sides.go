package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/dial"
	"millrace/tools/cli/display"
	"millrace/tools/mirror"
)

// mirrorFlags are those that mirror shares with its subcommands.
type mirrorFlags struct {
	shared         // For its output alone.
	source, target sideFlags
}

func (m *mirrorFlags) declare(cmd *cobra.Command) {
	m.source.name, m.target.name = "source", "target"
	for _, side := range []*sideFlags{&m.source, &m.target} {
		side.dial.DeclareSide(cmd.PersistentFlags(), side.name)
	}
	m.declareOutput(cmd)
}

// sideFlags say how to reach one of a mirror's clusters.
type sideFlags struct {
	name string
	dial dial.Flags
}

// open calls rejected, on any goroutine, whenever a broker turns the side away for a reason that no retry would mend.
func (f *sideFlags) open(ctx context.Context, rejected func(error)) (*mirror.Side, error) {
	target, err := f.dial.Resolve(ctx)
	if err != nil {
		return nil, f.respell(err)
	}
	for _, warning := range target.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", display.Escape(f.dial.Respell(warning)))
	}
	watch := &dial.Watch{Security: target.Security, Rejected: func(cause error) { rejected(f.respell(cause)) }}
	endpoint := mirror.Endpoint{Seeds: target.Seeds, ClientID: target.ClientID, TLS: target.Security.TLS, SASL: target.Security.SASL}
	return mirror.Open(f.name, endpoint, kgo.WithHooks(watch))
}

func (f *sideFlags) respell(err error) error {
	return errors.New("the " + f.name + ": " + f.dial.Respell(err.Error()))
}
