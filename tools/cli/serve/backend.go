package serve

import (
	"fmt"
	"log/slog"

	"millrace/netio"
	"millrace/netio/portable"
	"millrace/netio/uring"
)

// openBackend opens the backend that --io names. OpenRing's error says why there
// is no ring, and how to enable it.
func openBackend(name string, openRing func() (netio.System, error), logger *slog.Logger) (netio.System, error) {
	if name == "portable" {
		return portable.New(), nil
	}
	ring, err := openRing()
	switch {
	case err == nil:
		return ring, nil
	case name == "uring":
		return nil, fmt.Errorf("%w. Or run without it, more slowly, with --io portable", err)
	default:
		logger.Warn("using the portable IO backend, which is as durable but slower", "reason", err)
		return portable.New(), nil
	}
}

func openRing() (netio.System, error) {
	ring, err := uring.New(uring.Config{OwnProcessors: true})
	if err != nil {
		return nil, err
	}
	return ring, nil
}
