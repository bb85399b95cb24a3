package broker

import (
	"log/slog"
	"net/netip"
	"time"

	"millrace/netio"
)

// At most complaintBurst connections are complained of in each complaintWindow.
const (
	complaintBurst  = 10
	complaintWindow = 10 * time.Second
)

// complaints logs why connections were closed, without letting clients flood the log.
type complaints struct {
	loop   *netio.Loop
	logger *slog.Logger

	windowEnd  time.Duration
	logged     int
	suppressed int
	total      uint64
}

func (c *complaints) closed(client netip.AddrPort, cause error) {
	c.total++
	if now := c.loop.Elapsed(); now >= c.windowEnd {
		c.windowEnd, c.logged = now+complaintWindow, 0
	}
	if c.logged == complaintBurst {
		c.suppressed++
		return
	}
	logger := c.logger
	if c.suppressed > 0 {
		logger = logger.With("unlogged", c.suppressed)
	}
	logger.Warn("closing a connection", "client", client.String(), "cause", cause.Error())
	c.logged, c.suppressed = c.logged+1, 0
}
