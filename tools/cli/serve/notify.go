package serve

import (
	"log/slog"
	"net"
	"os"
	"time"

	"millrace/tools/cli/display"
)

// startPatience is how long systemd is kept waiting for a node that is not ready. A
// longer wait may be for other nodes, and must hold up neither a boot nor an upgrade.
const startPatience = 10 * time.Second

// A lifetime is what systemd hears of a node.
type lifetime interface {
	Ready() error
	Started() <-chan struct{}
	Done() <-chan struct{}
}

// notifySystemd speaks sd_notify(3), if systemd listens, until the node has stopped.
func notifySystemd(node lifetime, log *slog.Logger) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		log.Warn("cannot tell systemd when the node is ready", "cause", err)
		return
	}
	defer conn.Close()
	ticker := time.NewTicker(waitNoteInterval)
	defer ticker.Stop()
	reportLifetime(node, ticker.C, time.After(startPatience), func(message string) error {
		_, err := conn.Write([]byte(message))
		return err
	})
}

// reportLifetime sends the node's state whenever that changes, and again after a failure.
func reportLifetime(node lifetime, ticks, patience <-chan time.Time, send func(message string) error) {
	started, ready, sent := node.Started(), "", ""
	for {
		select {
		case <-started:
			started, ready = nil, "READY=1\n"
		case <-patience:
			ready = "READY=1\n"
		case <-ticks:
		case <-node.Done():
			return
		}
		status := "Serving"
		if cause := node.Ready(); cause != nil {
			status = "Not ready: " + display.Escape(cause.Error())
		}
		if message := ready + "STATUS=" + status; message != sent && send(message) == nil {
			sent = message
		}
	}
}
