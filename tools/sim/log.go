package sim

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
)

// openLog makes the one log that the brokers and the test share, in virtual time.
func (c *Cluster) openLog() {
	virtualTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(c.Elapsed())
		}
		return a
	}
	out, options := io.Writer(&c.log), &slog.HandlerOptions{ReplaceAttr: virtualTime}
	if c.verbose = c.trace != nil || os.Getenv("SIM_LOG") != ""; c.verbose {
		out, options.Level = io.MultiWriter(out, os.Stdout), slog.LevelDebug
	}
	c.logger = slog.New(slog.NewTextHandler(out, options))
}

// Notef puts a line of the test's own among the brokers'.
func (c *Cluster) Notef(format string, args ...any) {
	c.logger.Info("* " + fmt.Sprintf(format, args...))
}

// detailf prints a line under SIM_LOG. It must have no other effect, or the run would change.
func (c *Cluster) detailf(format string, args ...any) {
	if c.verbose {
		fmt.Printf("time=%v %s\n", c.Elapsed(), fmt.Sprintf(format, args...))
	}
}

// Logged reports whether any broker has logged the text.
func (c *Cluster) Logged(text string) bool { return bytes.Contains(c.log.Bytes(), []byte(text)) }

func (c *Cluster) end(seed uint64) {
	if c.t.Failed() {
		const tail = 8 << 10
		if log := c.log.Bytes(); !c.verbose {
			c.t.Logf("the brokers' log ends:\n%s", log[max(0, len(log)-tail):])
		}
		c.t.Logf("replay with: SIM_SEED=%d go test ./tools/sim -run '%s'", seed, c.t.Name())
	}
	c.Close()
}
