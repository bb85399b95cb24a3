package inspect

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

const (
	progressInterval = 2 * time.Second
	// progressStep is how many bytes pass between looks at the clock.
	progressStep = 1 << 20
)

// A progress tells stderr how far long work has come, and ends it on a signal.
type progress struct {
	cmd       *cobra.Command
	doing     string
	bytes     int64
	looked    int64
	lastNoted time.Time
}

func newProgress(cmd *cobra.Command) *progress { return &progress{cmd: cmd, lastNoted: time.Now()} }

func (p *progress) add(bytes int) error {
	if p.bytes += int64(bytes); p.bytes-p.looked < progressStep {
		return nil
	}
	if p.looked = p.bytes; time.Since(p.lastNoted) >= progressInterval {
		p.lastNoted = time.Now()
		notef(p.cmd, "%s: %s read in all", p.doing, display.Size(p.bytes))
	}
	return context.Cause(p.cmd.Context())
}
